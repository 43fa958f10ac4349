"""Ground truth: reading it from files, and matching it to frames."""
