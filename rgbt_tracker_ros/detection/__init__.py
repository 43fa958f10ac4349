"""Sources of boxes: warm or moving things, or a model from the hub."""
