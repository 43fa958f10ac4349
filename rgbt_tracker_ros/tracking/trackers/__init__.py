"""The trackers, one to a file."""
