# Adapts the shipped weights to a rig, in a third of the default recipe's time.
start: rgbt.safetensors
schedule:
  epochs: 5
  learning_rate: 1.0e-3
