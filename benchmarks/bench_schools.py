"""The bootstrap beside SciPy and R's boot, with 9,999 resamples each, and the Gibbs sampler beside JAGS."""

from functools import partial

import harness
import numpy as np
from harness import Result, run_r, timed
from scipy import stats

import shrinkwise as sw
from shrinkwise.sampling.chains import effective_size

SCIPY_BATCH_VALUES = 10**6


def skewed_pairs(rows):
    return np.random.default_rng(rows).exponential(size=(rows, 2)).cumsum(axis=1).T.copy()


def correlation(x, y, axis):
    x, y = x - x.mean(axis, keepdims=True), y - y.mean(axis, keepdims=True)
    return np.vecdot(x, y) / np.sqrt(np.vecdot(x, x) * np.vecdot(y, y))


def variation(x):
    return x.std() / x.mean()


def gap(result, limits):
    return f"limits within {np.abs(np.subtract(result.interval(), limits)).max() / result.se:.2f} se"


def beside_scipy(work, columns, ours, theirs, target):
    rows = len(columns[0])
    our_time, result = timed(partial(sw.bootstrap, columns, ours, paired=True))
    options = {"paired": len(columns) > 1, "batch": SCIPY_BATCH_VALUES // rows, "rng": 0}
    their_time, peer = timed(partial(stats.bootstrap, columns, theirs, **options))
    accuracy = gap(result, peer.confidence_interval)
    return Result(f"BCa of {work}, {rows:,} rows", our_time, "scipy.stats.bootstrap", their_time, target, accuracy)


def beside_boot(rows):
    x, y = skewed_pairs(rows)
    seconds, result = timed(partial(sw.bootstrap, (x, y), "correlation"))
    peer = run_r("boot_correlation.R", {"x": x, "y": y})
    work = f"BCa of a correlation, {rows:,} rows"
    return Result(work, seconds, "R boot", peer["seconds"], accuracy=gap(result, peer["limits"]))


def beside_jags(spread, groups=1000):
    """Both run 4 chains of 500 + 2,500 sweeps, and one formula counts the effective draws of both."""
    rng = np.random.default_rng(0)
    se = rng.uniform(0.5, 1.5, groups)
    value = rng.normal(0, np.hypot(spread, se))
    seconds, chains = timed(partial(sw.gibbs, sw.Estimates(value, se)))
    peer = run_r("jags_hierarchy.R", {"value": value, "se": se})
    theirs = np.reshape(peer["spread"], (4, -1))
    return Result(
        f"Gibbs, 1,000 effective draws of the spread, {groups:,} groups with spread {spread}",
        1000 * seconds / chains.ess("spread"),
        "JAGS",
        1000 * peer["seconds"] / effective_size(theirs),
        5,
        f"median spread {np.median(chains['spread']):.3f} and {np.median(theirs):.3f}",
    )


def run():
    for rows, target in [(10_000, 3), (50_000, 8)]:
        yield beside_scipy("a mean", (skewed_pairs(rows)[0],), "mean", np.mean, target)
    yield beside_scipy("a correlation", tuple(skewed_pairs(10_000)), "correlation", correlation, 5)
    yield beside_scipy("a median", (skewed_pairs(2000)[0],), "median", np.median, None)
    for rows in (30, 1000, 10_000):
        yield beside_scipy("a plain function", (skewed_pairs(rows)[0],), variation, variation, 1)
    yield beside_boot(1000)
    for spread in (0.1, 0.5, 2):
        yield beside_jags(spread)


if __name__ == "__main__":
    harness.main(run)
