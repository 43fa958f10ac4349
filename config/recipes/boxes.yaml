# Trains the box network, on folders of pictures. Its values are the defaults, which `rgbt-tracker train --help` lists.
network: boxes
