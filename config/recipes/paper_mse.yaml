# Table III: squared error in place of L1.
base: paper
loss.distance: mse
