# The control for the paper's recipes: its network as initialised.
base: paper
schedule.epochs: 0
