"""From unlabelled recordings to examples with known motion."""
