"""How well the default predicts held-out data on real tables, beside one conjugate prior and the raw estimates.

    python benchmarks/held_out.py [NAME ...]

The loss is the mean binomial or Poisson deviance of the later outcomes. For means it is the squared error, weighted by
the later size up to 20. Every method is told the later overall level, since a change in it would reward a bias.
Coverage is that of 90% predictive intervals, which allow for noise but not for drift in a unit's true value.
The ratio of the losses comes with its standard error over the units. Exits with 1 if it is over 1.03 on any table.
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

    def losses(self, chance):
        successes = special.kl_div(self.later, self.trials * chance)
        failures = special.kl_div(self.trials - self.later, self.trials * (1 - chance))
        return 2 * (successes + failures)

    def draw(self, chance, rng):
        return rng.binomial(self.trials.astype(int), chance)


class Poisson:
    """Later events in a later exposure. The overall level moves by a factor."""

    def __init__(self, table, scored):
        self.later = table.later[scored]
        self.exposure = table.later_size[scored]

    def relevel(self, values, estimates):
        return values * self.later.sum() / (self.exposure @ estimates)

    def losses(self, rate):
        return 2 * special.kl_div(self.later, self.exposure * rate)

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

    def losses(self, mean):
        return (self.later - mean) ** 2 * self.weights / self.weights.mean()

    def draw(self, mean, rng):
        return rng.normal(mean, self.se)


NOISES = {sw.Proportions: Binomial, sw.Counts: Poisson, sw.Estimates: Normal, sw.Ratings: Normal}


def held_out(table):
    """Which units have later data, and the noise model of those data."""
    scored = table.later_size > 0
    return scored, NOISES[type(table.observations)](table, scored)


def losses(table, estimates):
    """Each scored unit's loss, from one estimate for each fitted unit, all moved to the later overall level."""
    scored, noise = held_out(table)
    estimates = np.asarray(estimates, dtype=float)[scored]
    return noise.losses(noise.relevel(estimates, estimates))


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
    ours, theirs, raw = (losses(table, each) for each in (default.mean(), conjugate.mean(), table.raw))
    ratio = ours.mean() / theirs.mean()
    se = np.std(ours - ratio * theirs) / np.sqrt(len(ours)) / theirs.mean()
    missed = not ratio <= WORST_RATIO
    figures = [f"{each:#.4g}" if each < 1000 else f"{each:,.0f}" for each in map(np.mean, (ours, theirs, raw))]
    cells = [
        name,
        type(table.observations).__name__,
        f"{len(table.raw):,}",
        f"{np.count_nonzero(table.later_size):,}",
        table.truth,
        *figures[:2],
        f"{ratio:.3f} ± {se:.3f}" + " **missed**" * missed,
        figures[2] if np.isfinite(raw).all() else "",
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
