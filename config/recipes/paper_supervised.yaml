# Table I, a baseline: true boxes. They come from generated scenes, so the figure is not comparable.
base: paper
data: generated
views.shift: 0.3
loss.consistency: 0.0
loss.known_motion: 1.0
loss.drop_noisy: 0.0
loss.drop_background: 0.0
