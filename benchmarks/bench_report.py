"""A report and the plots on a million rows, beside the same on a thousand. The fit is done first, and is not timed."""

import tempfile
from dataclasses import replace
from functools import partial
from pathlib import Path

import harness
import numpy as np
from matplotlib.figure import Figure

import shrinkwise as sw

MOST_BYTES = 3e6


def estimates(rows, rng):
    se = rng.lognormal(0, 0.5, rows)
    truth = 1.5 * rng.standard_t(5, rows) * (rng.random(rows) > 0.8)
    return sw.Estimates(rng.normal(truth, se), se)


def proportions(rows, rng):
    trials = np.ceil(rng.lognormal(4, 1.2, rows)).astype(int)
    truth = np.where(rng.random(rows) < 0.7, rng.beta(4, 40, rows), rng.beta(20, 30, rows))
    return sw.Proportions(rng.binomial(trials, truth), trials)


def ratings(rows, rng):
    votes = np.ceil(rng.lognormal(3, 1.8, rows))
    truth = 1 + 9 * rng.beta(7, 5, rows)
    return sw.Ratings(np.clip(rng.normal(truth, 2 / np.sqrt(votes)), 1, 10), votes, vote_sd=2)


def report(fit, labels, path):
    """On a fresh copy, so that every row's estimate and rank is worked out each time."""
    replace(fit).report(path, labels=labels)
    return path.stat().st_size


def plots(fit):
    fresh = replace(fit)
    for kind in ("shrinkage", "funnel", "prior", "forest", "check"):
        figure = Figure()
        fresh.plot(kind, figure.subplots())
        figure.draw_without_rendering()


def run():
    with tempfile.TemporaryDirectory() as folder:
        for make in (estimates, proportions, ratings):
            fits = [sw.shrink(make(rows, np.random.default_rng(0))) for rows in (1000, 10**6)]
            labels = [[f"item number {row}" for row in range(len(fit.observations))] for fit in fits]
            (few, _), (many, size) = (
                harness.timed(partial(report, *pair, Path(folder, "report.html")))
                for pair in zip(fits, labels, strict=True)
            )
            verdict = f"{size / 1e6:.2f} MB" + " **over 3 MB**" * (size > MOST_BYTES)
            yield harness.Result(f"Report on 1,000,000 {make.__name__}", many, "on 1,000", few, 1 / 3, verdict)
        few, many = (harness.timed(partial(plots, fit))[0] for fit in fits)
        yield harness.Result("Five plots of 1,000,000 ratings", many, "of 1,000", few)


if __name__ == "__main__":
    harness.main(run)
