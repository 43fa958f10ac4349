# Table VIII: the responses must agree after two steps.
base: paper
views.frames: 3
