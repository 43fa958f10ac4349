# The control for the default recipe: its network as initialised.
schedule.epochs: 0
