# Not in the paper: its recipe plus a known shift of the search crop, which stops the collapse.
base: paper
views.shift: 0.5
loss.known_motion: 1.0
loss.consistency: 0.05
checks.collapse: 1.0e-3
