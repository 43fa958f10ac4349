"""Training the tracking network: its scenes, their sampler, and the loss."""
