"""The stages joined, from images to results."""
