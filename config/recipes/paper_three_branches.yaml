# RGB, thermal and RGB-T must all agree.
base: paper
loss.first_input: each
