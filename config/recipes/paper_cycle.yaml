# Table IX, a baseline: tracking forwards and then back must return to the start.
base: paper
loss.consistency: 0.0
loss.cycle: 1.0
