"""Short scenes with a known target, drawn from labelled pictures."""
