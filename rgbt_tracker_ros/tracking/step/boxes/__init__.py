"""The box network, and the evidence that it is given."""
