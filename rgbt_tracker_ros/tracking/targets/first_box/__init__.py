"""Noticing, soon after the start, that the first box was not quite the target."""
