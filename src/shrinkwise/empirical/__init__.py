"""Learning a prior from a table."""
