# Table V: half of the data.
base: paper
data_share: 0.5
