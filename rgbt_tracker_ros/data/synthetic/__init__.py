"""A generated RGB-T scene with a known target."""
