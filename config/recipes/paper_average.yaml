# Table VI: the cameras' features are averaged.
base: paper
architecture.fusion: average
