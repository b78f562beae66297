"""A/B tests: their arms, lifts, totals and report."""
