"""How well the default predicts held-out data on real tables, beside one conjugate prior and the raw estimates.

    python benchmarks/held_out.py [NAME ...]

The loss is the mean binomial or Poisson deviance of the later outcomes. For means it is the squared error, weighted by
the later size up to 20. Every method is told the later overall level, since a change in it would reward a bias.
Coverage is that of 90% predictive intervals, which allow for noise but not for drift in a unit's true value.
Exits with 1 if the default's loss is more than 1.03 times the conjugate prior's on any table.
"""

import sys

import numpy as np
from real_tables import TABLES
from scipy import optimize, special

import shrinkwise as sw

WORST_RATIO = 1.03
LARGEST_WEIGHT = 20  # so that a few large units do not decide the loss
DRAWS = 499


class Binomial:
    """Later successes out of later trials. The overall level moves by a shift in logit."""

    def __init__(self, table, scored):
        self.later = table.later[scored]
        self.trials = table.later_size[scored]

    def relevel(self, values, estimates):
        def surplus(shift):
            return self.trials @ special.expit(special.logit(estimates) + shift) - self.later.sum()

        if surplus(-30) * surplus(30) > 0:  # estimates of exactly 0 or 1 do not move
            return values
        return special.expit(special.logit(values) + optimize.brentq(surplus, -30, 30))

    def loss(self, chance):
        successes = special.kl_div(self.later, self.trials * chance)
        failures = special.kl_div(self.trials - self.later, self.trials * (1 - chance))
        return 2 * (successes + failures).mean()

    def draw(self, chance, rng):
        return rng.binomial(self.trials.astype(int), chance)


class Poisson:
    """Later events in a later exposure. The overall level moves by a factor."""

    def __init__(self, table, scored):
        self.later = table.later[scored]
        self.exposure = table.later_size[scored]

    def relevel(self, values, estimates):
        return values * self.later.sum() / (self.exposure @ estimates)

    def loss(self, rate):
        return 2 * special.kl_div(self.later, self.exposure * rate).mean()

    def draw(self, rate, rng):
        return rng.poisson(self.exposure * rate)


class Normal:
    """Later means with their standard errors. The overall level moves by a shift."""

    def __init__(self, table, scored):
        self.later = table.later[scored]
        self.se = table.later_se[scored]
        self.weights = np.minimum(table.later_size[scored], LARGEST_WEIGHT)

    def relevel(self, values, estimates):
        return values + np.average(self.later - estimates, weights=self.weights)

    def loss(self, mean):
        return np.average((self.later - mean) ** 2, weights=self.weights)

    def draw(self, mean, rng):
        return rng.normal(mean, self.se)


NOISES = {sw.Proportions: Binomial, sw.Counts: Poisson, sw.Estimates: Normal, sw.Ratings: Normal}


def held_out(table):
    """Which units have later data, and the noise model of those data."""
    scored = table.later_size > 0
    return scored, NOISES[type(table.observations)](table, scored)


def loss(table, estimates):
    """The loss of one estimate for each fitted unit, after all are moved to the later overall level."""
    scored, noise = held_out(table)
    estimates = np.asarray(estimates, dtype=float)[scored]
    return float(noise.loss(noise.relevel(estimates, estimates)))


def coverage(table, posterior, level=0.9):
    """The share of later outcomes within their predictive intervals.

    Each outcome is ranked among its predictive draws, with ties broken at random. Under a true model this randomised
    probability integral transform is uniform, even for counts.
    """
    scored, noise = held_out(table)
    rng = np.random.default_rng(0)
    truths = posterior[scored].sample(DRAWS, rng=rng)
    draws = noise.draw(noise.relevel(truths, posterior.mean()[scored]), rng)
    below = (draws < noise.later).sum(axis=0)
    tied = (draws == noise.later).sum(axis=0)
    transform = (below + rng.random(len(below)) * (tied + 1)) / (DRAWS + 1)
    return float(np.mean(np.abs(transform - 0.5) <= level / 2))


def study(name):
    """Print one table's row, and return whether the default missed."""
    table = TABLES[name]()
    default = sw.shrink(table.observations).posterior
    conjugate = sw.shrink(table.observations, "conjugate", size_trend=False).posterior
    losses = [loss(table, estimates) for estimates in (default.mean(), conjugate.mean(), table.raw)]
    ratio = losses[0] / losses[1]
    missed = not ratio <= WORST_RATIO
    figures = [f"{each:#.4g}" if each < 1000 else f"{each:,.0f}" for each in losses]
    cells = [
        name,
        type(table.observations).__name__,
        f"{len(table.raw):,}",
        f"{np.count_nonzero(table.later_size):,}",
        table.truth,
        *figures[:2],
        f"{ratio:.3f}" + " **missed**" * missed,
        figures[2] if np.isfinite(losses[2]) else "",
        *(f"{coverage(table, posterior):.0%}" for posterior in (default, conjugate)),
    ]
    print("|", " | ".join(cells), "|", flush=True)
    return missed


def main(*names):
    if unknown := sorted(set(names) - set(TABLES)):
        sys.exit(f"No table {', '.join(unknown)}. The tables are {', '.join(TABLES)}.")
    print("| Table | Kind | Units | Scored | Truth | Default | Conjugate | Ratio | Raw | Coverage | Conjugate's |")
    print("|" + "---|" * 11)
    misses = [study(name) for name in names or TABLES]
    sys.exit(int(any(misses)))


if __name__ == "__main__":
    main(*sys.argv[1:])
