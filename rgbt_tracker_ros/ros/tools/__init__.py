"""Clients of the node, for the demo, replay and measurements."""
