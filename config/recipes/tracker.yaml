# Trains the tracking network. Its values are the defaults, which `rgbt-tracker train --help` lists.
network: tracker
