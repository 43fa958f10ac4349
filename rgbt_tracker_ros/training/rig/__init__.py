"""Adapting the box network to a rig, from its own recordings."""
