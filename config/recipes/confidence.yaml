# Fits the confidence model, on folders of pictures and on unlabelled recordings. Its values are the defaults.
network: confidence
