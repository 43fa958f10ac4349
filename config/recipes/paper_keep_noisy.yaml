# Table IV: only background samples are dropped.
base: paper
loss.drop_noisy: 0.0
