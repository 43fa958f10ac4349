"""Whole videos in which the truth is known, and much goes wrong."""
