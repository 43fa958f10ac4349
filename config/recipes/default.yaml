# The recipe of the shipped weights. Its values are the defaults, which `rgbt-tracker train --help` lists.
