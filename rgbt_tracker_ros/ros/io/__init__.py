"""The node's topics, in and out."""
