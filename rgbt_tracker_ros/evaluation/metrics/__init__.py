"""From boxes and labels to figures."""
