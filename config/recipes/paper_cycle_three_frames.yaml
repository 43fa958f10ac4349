# Table IX, a baseline: cycle consistency over three frames.
base: paper
views.frames: 3
loss.consistency: 0.0
loss.cycle: 1.0
