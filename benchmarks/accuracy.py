"""How close the default comes to the best possible answer, beside the usual methods.

    python benchmarks/accuracy.py [SEED]

The best possible answer is the posterior mean under the true prior. A method's *excess* is its squared error beyond
that answer's, as a share of it. The usual methods are maximum-likelihood fits, here by the named families.
"""

import sys
from concurrent.futures import ProcessPoolExecutor
from itertools import product

import numpy as np
import simulate
from scipy import special, stats

import shrinkwise as sw

TABLES = {20: 40, 200: 10, 5000: 1}
LEVELS = (np.arange(500) + 0.5) / 500  # a true prior is 500 equally likely points
NORMAL = stats.norm.ppf(LEVELS)
SHAPES = {  # from standardised log sizes, as a column, to each row's possible effects
    "normal": lambda z: NORMAL + 0 * z,
    "flat": lambda z: 4 * LEVELS - 2 + 0 * z,
    "long left tail": lambda z: 1 - stats.lognorm.ppf(LEVELS, 0.8) + 0 * z,
    "spike and slab": lambda z: np.append(np.zeros(350), stats.norm.ppf((np.arange(150) + 0.5) / 150, 1, 2)) + 0 * z,
    "three humps": lambda z: np.resize([-2.5, 0, 0, 3], 500) + 0.4 * NORMAL + 0 * z,
    "bent trend": lambda z: 1.2 * np.tanh(z) + 0.7 * NORMAL,
    "large vary more": lambda z: np.exp(0.3 * z) * NORMAL,
}
METHODS = {
    "default": {},
    "conjugate": {"family": "conjugate"},
    "conjugate with trend": {"family": "conjugate", "size_trend": True},
    "scale mixture": {"family": "scale_mixture"},
    "NPMLE": {"family": "npmle"},
}


def log_likelihood(kind, observed, size, truth):
    if kind == "estimates":
        return stats.norm.logpdf(observed, truth, size)
    if kind == "counts":
        return stats.poisson.logpmf(observed, truth * size)
    if kind == "proportions":
        return stats.binom.logpmf(observed, size, truth)
    return stats.binom.logpmf(np.rint((observed - 1) * size), 4 * size, (truth - 1) / 4)


def study(kind, shape, rows, seed):
    """For each method: its excess, and how often its 90% intervals cover, in all and among its top 5%."""
    rng, totals = np.random.default_rng([seed, rows, list(SHAPES).index(shape)]), []
    for _ in range(TABLES[rows]):
        z = rng.standard_normal(rows)
        points = simulate.truth_of(kind, SHAPES[shape](z[:, None]))
        observed, size = simulate.measure(kind, points[np.arange(rows), rng.integers(500, size=rows)], z, rng)
        chances = special.softmax(log_likelihood(kind, observed[:, None], size[:, None], points), axis=1)
        best = (chances * points).sum(axis=1)
        least_error = (chances * (points - best[:, None]) ** 2).sum()
        for options in METHODS.values():
            posterior = sw.shrink(simulate.observations(kind, observed, size), **options).posterior
            mean, (low, high) = posterior.mean(), posterior.interval(0.9)
            covered = (chances * ((low[:, None] <= points) & (points <= high[:, None]))).sum(axis=1)
            totals.append(
                [
                    ((mean - best) ** 2).sum(),
                    least_error,
                    covered.mean(),
                    covered[np.argsort(-mean)[: rows // 20]].mean(),
                ]
            )
    excess, least, covered, top = np.reshape(totals, (-1, len(METHODS), 4)).mean(axis=0).T
    return np.array([excess / least, covered, top])


def main(seed=0):
    cases = list(product(simulate.KINDS, SHAPES, TABLES))
    with ProcessPoolExecutor() as pool:
        results = dict(zip(cases, pool.map(study, *zip(*cases, strict=True), [seed] * len(cases)), strict=True))
    print(
        "| Data | Rows | Excess | Best other | Its excess | Least coverage | Its least | Least in the top 5% |\n|"
        + "---|" * 8
    )
    names, lost = list(METHODS), []
    for kind, rows in product(simulate.KINDS, TABLES):
        excess, covered, top = np.array([results[kind, shape, rows] for shape in SHAPES]).transpose(1, 2, 0)
        rival = 1 + excess[1:].mean(axis=1).argmin()
        figures = f"{excess[0].mean():.3f} | {names[rival]} | {excess[rival].mean():.3f}"
        least = " | ".join(f"{shares.min():.0%}" for shares in (covered[0], covered[rival], top[0]))
        print(f"| {kind} | {rows:,} | {figures} | {least} |")
        lost += [
            f"| {kind} | {rows:,} | {shape} | {each[0]:.3f} | {names[each.argmin()]} | {each.min():.3f} |"
            for shape, each in zip(SHAPES, excess.T, strict=True)
            if each[0] > 1.25 * each.min() + 0.005
        ]
    print("\n| Data | Rows | Shape | Excess | Winner | Its excess |\n|" + "---|" * 6, *lost, sep="\n")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
