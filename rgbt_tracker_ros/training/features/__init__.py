"""Training the filter's features, without labels."""
