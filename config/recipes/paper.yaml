# Zhang and Demiris, "Self-Supervised RGB-T Tracking with Cross-Input Consistency", as published.
architecture:
  backbone: dcfnet
  width: 32
  channels: 32
clips:
  choice: centre
  gap: 1
views:
  pixels: 125
  region: 3.0
  shift: 0.0
  pose: 0.0
  look: 0.0
  paste: 0.0
  degrade: 0.0
loss:
  filter: paper
  known_motion: 0.0
  distinction: 0.0
  consistency: 1.0
  drop_noisy: 0.1
  drop_background: 0.25
schedule:
  epochs: 30
  batch: 32
  optimiser: adam  # The paper names none.
  learning_rate: 1.0e-4
  final_rate_share: 0.01
  decay: exponential
  weight_decay: 5.0e-5
checks:
  keep: last
  collapse: 0.0  # This loss fades the thermal features; the run goes on, so that the effect can be measured.
