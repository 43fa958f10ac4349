"""Labels for a recording, from one box and a segmentation model."""
