# Table II: thermal alone must agree with RGB-T.
base: paper
loss.first_input: thermal
