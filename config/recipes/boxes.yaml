# The recipe of the shipped box network. Its values are the defaults, which `rgbt-tracker train --help` lists.
network: boxes
