"""How likely a box is to be on the target that was given, and which cameras can see it."""
