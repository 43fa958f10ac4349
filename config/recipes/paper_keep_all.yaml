# Table IV: no sample is dropped.
base: paper
loss.drop_noisy: 0.0
loss.drop_background: 0.0
