"""Trackers: arrays in, results out. No ROS and no files."""
