# Table V: a fifth of the data.
base: paper
data_share: 0.2
