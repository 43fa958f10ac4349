"""Estimating a calibration from a recording, with no board."""
