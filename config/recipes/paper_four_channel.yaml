# Table II: a third CNN, on RGB and thermal stacked, must agree with RGB-T.
base: paper
loss.first_input: four_channel
