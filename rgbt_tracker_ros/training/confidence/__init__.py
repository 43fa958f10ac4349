"""Fitting the confidence model to runs of the tracker."""
