"""Gibbs sampling for the effect of coaching in eight schools.

Data from Rubin, "Estimation in parallel randomized experiments" (1981).
"""

import shrinkwise as sw

effect = [28, 8, -3, 7, -1, 1, 18, 12]
se = [15, 10, 16, 11, 9, 11, 10, 18]

chains = sw.gibbs(sw.Estimates(effect, se))
print(chains, end="\n\n")

truth = chains.posterior("truth")
cautious = truth.decide(sw.losses.Linear(too_low=1, too_high=3))
chance_best = (chains["truth"] == chains["truth"].max(axis=-1, keepdims=True)).mean(axis=(0, 1))
print("school  seen  posterior mean  cautious claim  chance of being best")
for row in zip("ABCDEFGH", effect, truth.mean(), cautious, chance_best, strict=True):
    print("{:6}  {:4}  {:14.1f}  {:14.1f}  {:20.0%}".format(*row))
