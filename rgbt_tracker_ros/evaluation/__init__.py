"""Metrics, runs and reports."""
