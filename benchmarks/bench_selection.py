"""Local fdr, Tweedie's formula, the g-model, and ranks."""

import harness
import numpy as np
from harness import Result, run_r, timed

import shrinkwise as sw

MILLION = 1_000_000


def sparse_truth(rows, rng):
    return (rng.random(rows) < 0.2) * 1.5 * rng.standard_t(5, rows)


def proportions(rows, rng):
    truth = np.where(rng.random(rows) < 0.7, rng.beta(4, 16, rows), rng.beta(12, 8, rows))
    trials = np.ceil(rng.lognormal(3, 1, rows)).astype(int)
    return truth, rng.binomial(trials, truth), trials


def marginal(rng):
    truth = (rng.random(MILLION) < 0.1) * rng.normal(0, 2.5, MILLION)
    z = truth + rng.normal(size=MILLION)
    peer = run_r("locfdr.R", {"z": z})
    # The exact rates and means, since the prior is known.
    null, other = 0.9 * np.exp(-(z**2) / 2), 0.1 * np.exp(-(z**2) / 14.5) / np.sqrt(7.25)
    exact = null / (null + other)
    seconds, found = timed(lambda: sw.local_fdr(z))
    counts = (found.fdr < 0.2).sum(), int(peer["theoretical"][3]), (exact < 0.2).sum()
    accuracy = "fdr under 0.2: {:,} rows; locfdr {:,}; known prior {:,}".format(*counts)
    yield Result("`local_fdr`, a million values", seconds, "locfdr", peer["seconds"], 3, accuracy)
    seconds, estimates = timed(lambda: sw.tweedie(z))
    errors = (np.mean((each - truth) ** 2) for each in (estimates, (1 - exact) * z * 6.25 / 7.25))
    accuracy = "squared error {:.3f}; known prior {:.3f}".format(*errors)
    yield Result("`tweedie`, a million values", seconds, "locfdr", peer["seconds"], 3, accuracy)


def g_model(rng):
    truth, successes, trials = proportions(100_000, rng)
    peer, grid = run_r("deconvolver.R", {"successes": successes, "trials": trials}), np.arange(1, 100) / 100
    true_cdf = np.searchsorted(np.sort(truth), grid + 0.005) / len(truth)
    for name, family in {"": "log_spline", ", its grid": sw.families.LogSpline(grid=grid)}.items():
        seconds, fit = timed(lambda family=family: sw.shrink(sw.Proportions(successes, trials), family))
        cdfs = fit.prior.cdf(grid[:, None] + 0.005).ravel(), np.cumsum(peer["weights"])
        accuracy = "largest error in the prior's cdf {:.3f}; deconvolveR {:.3f}".format(*np.abs(cdfs - true_cdf).max(1))
        yield Result(
            f'`"log_spline"`, 100,000 proportions{name}', seconds, "deconvolveR", peer["seconds"], 50, accuracy
        )


def ranks(rng):
    se, effects = rng.lognormal(0, 0.5, MILLION), sparse_truth(MILLION, rng)
    rates, successes, trials = proportions(MILLION, rng)
    tables = {
        "estimates": (sw.Estimates(effects + se * rng.normal(size=MILLION), se), effects),
        "proportions": (sw.Proportions(successes, trials), rates),
    }
    for kind, (observations, truth) in tables.items():

        def with_means(observations=observations):
            fit = sw.shrink(observations)
            return fit, fit.posterior.mean()

        floor, (fit, _) = timed(with_means)
        seconds, _ = timed(lambda: with_means()[0].ranks().expected())
        true_ranks = 1 + np.argsort(np.lexsort((rng.random(MILLION), -truth)))
        best, worst = fit.ranks().interval(0.9)
        accuracy = f"90% intervals cover {np.mean((best <= true_ranks) & (true_ranks <= worst)):.1%}"
        work = f"Fit, means and expected ranks, a million {kind}"
        yield Result(work, seconds, "the fit and means alone", floor, 1 / 3, accuracy)


def run():
    for benchmark in (marginal, g_model, ranks):
        yield from benchmark(np.random.default_rng(5))


if __name__ == "__main__":
    harness.main(run)
