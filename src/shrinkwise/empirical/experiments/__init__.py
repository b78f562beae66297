"""A history of A/B tests: contrasts between arms, their posteriors as lifts, and the total gain of the winners."""
