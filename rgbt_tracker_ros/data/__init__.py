"""Benchmark folders, videos, bags and the generated demo scene."""
