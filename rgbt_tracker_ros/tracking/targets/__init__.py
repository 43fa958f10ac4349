"""What the host keeps of each target: its state, its motion, and the search for it when it is lost."""
