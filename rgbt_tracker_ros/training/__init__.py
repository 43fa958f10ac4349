"""Training without labels: sampling, losses and the loop."""
