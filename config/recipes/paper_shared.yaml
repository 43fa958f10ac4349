# Table VII: one CNN serves both cameras.
base: paper
architecture.shared: true
