"""The parametric bootstrap: replicates from a fitted model, and the acceleration that goes with them."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from scipy import special

from shrinkwise.common.arrays import Array
from shrinkwise.frequentist.bca import flat_value
from shrinkwise.frequentist.normal_theory import NEGLIGIBLE_SHARE_OF_SE, normal_acceleration, true_value
from shrinkwise.frequentist.parametric_models import ParametricModel, as_model
from shrinkwise.frequentist.samples import Samples
from shrinkwise.frequentist.statistic import POPULATION_ROWS, Generator, Statistic
from shrinkwise.sampling.normal_moments import Moments, fit_normal
from shrinkwise.sampling.streams import draw_in_blocks

SETTLED_SHARE_OF_SE = 0.25
POPULATION_PER_ROW = 16
REFITTED_VALUES = 8000
LEAST_REFITS, MOST_REFITS = 30, 300
REPLICATES_PER_REFIT = 64
CENTRAL_SCORES = 2.0
HARMLESS_FLAT_SHARE = 0.05


@dataclass(frozen=True)
class Simulation:
    """`acceleration()` gives the value and its Monte Carlo error. It can be costly, and percentiles do not need it.

    `truth` is the statistic's value in the fitted model, if that is known and differs from the estimate.
    """

    replicates: Array
    acceleration: Callable[[], tuple[float, float]]
    truth: float | None = None


def simulate(samples: Samples, statistic: Statistic, model: Any, count: int, rng: Generator) -> Simulation:
    """Replicates of the statistic under the model, fitted to the samples."""
    if isinstance(model, str) and model == "normal":
        return _under_normal(samples, statistic, count, rng)
    return _under_model(samples, statistic, as_model(model, samples), count, rng)


def settled_value(value_at: Callable[[int], float], rows: int, replicates: Array) -> float | None:
    """A statistic's value in a whole population, or None if it keeps changing with the rows, as a sum does."""
    size = max(POPULATION_ROWS, POPULATION_PER_ROW * rows)
    coarse, fine = value_at(size // 4), value_at(size)
    return fine if abs(fine - coarse) <= SETTLED_SHARE_OF_SE * spread(replicates) else None


def spread(replicates: Array) -> float:
    """A standard deviation that ignores the tails."""
    finite = replicates[np.isfinite(replicates)]
    return float(np.ptp(np.quantile(finite, [0.16, 0.84])) / 2) if len(finite) else np.nan


def _under_normal(samples: Samples, statistic: Statistic, count: int, rng: Generator) -> Simulation:
    rows = [len(table) for table in samples.tables]
    fits = zip(map(fit_normal, samples.tables), rows, strict=True)
    normals = [Moments(mean, covariance * n / (n - statistic.ddof)) for (mean, covariance), n in fits]
    replicates = statistic.simulated(normals, rows, count, rng)
    truth = settled_value(partial(true_value, statistic, normals), max(rows), replicates)
    truth = _if_distinct(truth, statistic.of(samples.tables), replicates)
    return Simulation(replicates, lambda: (normal_acceleration(statistic, normals, rows, spread(replicates)), 0), truth)


def _under_model(
    samples: Samples, statistic: Statistic, model: ParametricModel, count: int, rng: Generator
) -> Simulation:
    def replicates_at(parameters: Any, count: int, rng: Generator) -> Array:
        def draw(size: int, rng: Generator) -> Array:
            return statistic.of_batch(model.simulate(parameters, size, rng))

        return draw_in_blocks(draw, count, samples.size, rng, statistic.threads)

    def acceleration() -> tuple[float, float]:
        if (flat := flat_value(replicates)) is not None and np.mean(replicates == flat) > HARMLESS_FLAT_SHARE:
            return 0.0, 0.0  # the spread shrinks toward a flat part, which would pass for acceleration
        refits = int(np.clip(REFITTED_VALUES // samples.size, LEAST_REFITS, MOST_REFITS))
        data_sets = [tuple(table[0] for table in model.simulate(fitted, 1, rng)) for _ in range(refits)]
        each = max(count // refits, REPLICATES_PER_REFIT)
        again = [replicates_at(model.fit(data), each, rng) for data in data_sets]
        growth, error = _growth_of_spread(_normal_scores(np.array(again), replicates))
        return growth, math.hypot(error, math.sqrt(6 / count) / 3)  # the scale errs by a third of its chance skewness

    fitted = model.fit(samples.tables)
    replicates, truth = replicates_at(fitted, count, rng), None
    if population := model.population:
        longest = max(map(len, samples.tables))
        truth = settled_value(lambda rows: statistic.of(population(fitted, rows)), longest, replicates)
    return Simulation(replicates, acceleration, _if_distinct(truth, statistic.of(samples.tables), replicates))


def _if_distinct(truth: float | None, estimate: float, replicates: Array) -> float | None:
    return None if truth is None or abs(estimate - truth) <= NEGLIGIBLE_SHARE_OF_SE * spread(replicates) else truth


def _normal_scores(values: Array, replicates: Array) -> Array:
    """Values on the scale that makes the replicates standard normal."""
    distinct, counts = np.unique(replicates[np.isfinite(replicates)], return_counts=True)
    return np.interp(values, distinct, special.ndtri((counts.cumsum() - counts / 2) / counts.sum()))


def _growth_of_spread(scores: Array) -> tuple[float, float]:
    """The acceleration by its definition: how fast the spread of replicates grows with their centre.

    `scores` has a row of replicates for each refit. The outer ones are not used, since the scale ends there.
    """
    known = np.ma.masked_invalid(scores)
    centre, sd = known.mean(axis=1).filled(np.inf), known.std(axis=1).filled(0)
    central = np.abs(centre) < CENTRAL_SCORES
    if len(np.unique(centre[central])) < 4 or not sd[central].any():
        return 0.0, 0.0
    (slope, intercept), covariance = np.polyfit(centre[central], sd[central], 1, cov=True)
    return float(slope / intercept), float(np.sqrt(covariance[0, 0]) / intercept)
