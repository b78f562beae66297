"""The default prior: a Bayesian average over shapes, size trends and their parameters."""
