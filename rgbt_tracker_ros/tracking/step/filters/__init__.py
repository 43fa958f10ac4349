"""The correlation filters: their features, responses and solvers."""
