# Table VI: the cameras' features are mixed by learnt weights for each channel.
base: paper
architecture.fusion: dff
