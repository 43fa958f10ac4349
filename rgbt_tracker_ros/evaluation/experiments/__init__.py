"""Ablations, stress tests and timings."""
