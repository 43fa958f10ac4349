"""Training the box network on still pictures, set in motion."""
