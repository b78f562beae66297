"""Accuracy with nested and crossed groups, in simulation, beside the best possible answer.

    python benchmarks/groups.py [KIND ...]

Each table has 5,000 rows, or 15,000 with 5,000 groups; one covariate; and two factors, the finer with 5 to 5,000
levels. The best answer knows the slope, the spreads and the shape of the units, and is found by Metropolis sampling.
Coverage is that of 90% intervals, pooled over the tables of a line.
"""

import sys
from itertools import product

import numpy as np
from scipy import special, stats

import shrinkwise as sw

LEVELS = {5: 12, 50: 4, 500: 2, 5000: 1}  # of the finer factor: tables drawn
SLOPE, SPREADS, UNIT_SD = 0.2, (0.4, 0.3), 0.4
_U = (np.arange(100) + 0.5) / 100
SHAPES = {
    "normal": stats.norm.ppf(_U),
    "heavy": stats.t.ppf(_U, 3),
    "two humps": np.append(stats.norm.ppf(_U[::2], -1, 0.4), stats.norm.ppf(_U[1::2], 1, 0.4)),
}
UNLINK = {"estimates": lambda x: x, "ratings": lambda x: 5 + x, "proportions": special.expit, "counts": np.exp}
GRID = np.linspace(-3.5, 3.5, 71)


def log_likelihood(kind, observed, size, truth):
    if kind == "proportions":
        return observed * np.log(truth) + (size - observed) * np.log1p(-truth)
    if kind == "counts":
        return observed * np.log(truth) - size * truth
    return -0.5 * (observed - truth) ** 2 * size / 2


def observe(kind, truth, rng):
    """The observations, and their two columns. At the median size, noise is about as large as the units' spread."""
    size = np.ceil(rng.lognormal({"proportions": 3.2, "counts": 1.7}.get(kind, 2.5), 0.8, len(truth)))
    if kind == "proportions":
        return sw.Proportions(observed := rng.binomial(size.astype(int), truth), size), observed, size
    if kind == "counts":
        return sw.Counts(observed := rng.poisson(truth * size), size), observed, size
    observed = rng.normal(truth, np.sqrt(2 / size))
    if kind == "ratings":
        return sw.Ratings(observed, size, bounds=(-3, 13), vote_sd=np.sqrt(2)), observed, size
    return sw.Estimates(observed, np.sqrt(2 / size)), observed, size


def best_possible(kind, observed, size, fixed, factors, effects, atoms, rng):
    """Posterior means under the true model, by a chain that starts at the true effects."""
    marginal, mean = np.empty((2, len(GRID), len(size)))
    for at, shared in enumerate(GRID):
        truths = UNLINK[kind](fixed + shared + atoms[:, None])
        logs = log_likelihood(kind, observed, size, truths)
        weights = np.exp(logs - (top := logs.max(axis=0)))
        marginal[at], mean[at] = top + np.log(weights.sum(axis=0)), np.average(truths, axis=0, weights=weights)
    rows = np.arange(len(size))

    def look_up(table, shared):
        at = np.clip((shared - GRID[0]) / (GRID[1] - GRID[0]), 1, len(GRID) - 2)
        near, step = np.rint(at).astype(int), at - np.rint(at)
        low, middle, high = (table[near + side, rows] for side in (-1, 0, 1))
        return middle + step * (high - low) / 2 + step**2 * (high + low - 2 * middle) / 2

    effects, total, sweeps = [each.copy() for each in effects], 0, 400
    shared = sum(each[codes] for each, codes in zip(effects, factors, strict=True))
    for _ in range(sweeps):
        for each, codes, sd in zip(effects, factors, SPREADS, strict=True):
            step = rng.normal(0, 2 / np.sqrt(3 * np.bincount(codes, minlength=len(each)) + 1 / sd**2))
            gain = np.bincount(codes, look_up(marginal, shared + step[codes]) - look_up(marginal, shared), len(each))
            step *= gain - ((each + step) ** 2 - each**2) / (2 * sd**2) > np.log(rng.random(len(each)))
            each += step
            shared = shared + step[codes]
        total = total + look_up(mean, shared)
    return total / sweeps


def one_table(kind, crossed, levels, shape, rng):
    """Our squared error, the least possible, and whether each unit, group effect and slope is covered."""
    rows, coarse = max(5000, 3 * levels), max(levels // 10, 5)
    levels = levels if crossed or levels > 5 else 15
    fine = np.arange(rows) % levels
    factors = [rng.integers(coarse, size=rows) if crossed else fine % coarse, fine]
    effects = [rng.normal(0, sd, count) for sd, count in zip(SPREADS, (coarse, levels), strict=True)]
    x, atoms = rng.normal(size=rows) + rng.normal(size=levels)[fine], UNIT_SD * SHAPES[shape] / SHAPES[shape].std()
    fixed = SLOPE * x - (kind == "proportions")
    truth = UNLINK[kind](fixed + effects[0][factors[0]] + effects[1][fine] + rng.choice(atoms, rows))
    observations, observed, size = observe(kind, truth, rng)

    fit = sw.shrink(observations, covariates={"x": x}, groups={"coarse": factors[0], "fine": fine})
    (low, high), summary = fit.posterior.interval(0.9), fit.summary(0.9)
    best = best_possible(kind, observed, size, fixed, factors, effects, atoms, rng)

    def covers(term, true):
        found = summary.filter(term=term)
        return (found["low"].to_numpy() <= true) & (true <= found["high"].to_numpy())

    errors = [np.mean((answer - truth) ** 2) for answer in (fit.posterior.mean(), best)]
    groups = np.append(covers("coarse", effects[0]), covers("fine", effects[1]))
    return errors[0] / errors[1], (low <= truth) & (truth <= high), groups, covers("x", SLOPE)


def main(*kinds):
    print("| Data | Design | Groups | Error: " + ", ".join(SHAPES) + " | Units: the same | Group effects |")
    print("|---" * 6 + "|")
    for kind in kinds or UNLINK:
        slopes = []
        for crossed, levels in product((False, True), LEVELS):
            rng = np.random.default_rng([levels, crossed])
            found = [[one_table(kind, crossed, levels, shape, rng) for _ in range(LEVELS[levels])] for shape in SHAPES]
            errors = ", ".join(f"{np.mean([table[0] for table in tables]):.3f}" for tables in found)
            units = ", ".join(f"{np.mean([table[1] for table in tables]):.0%}" for tables in found)
            groups = np.mean([table[2] for tables in found for table in tables])
            slopes += [table[3] for tables in found for table in tables]
            design = "crossed" if crossed else "nested"
            print(f"| {kind} | {design} | {levels:,} | {errors} | {units} | {groups:.0%} |", flush=True)
        print(f"| {kind} | slopes of {len(slopes)} tables | | | | {np.mean(slopes):.0%} |", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
