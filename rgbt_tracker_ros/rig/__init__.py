"""From cameras to Frames: pairing, decoding and calibration."""
