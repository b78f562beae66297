"""The beta-binomial and gamma-Poisson hierarchies.

Each population has a `centre`, its mean, and a `weight`, its worth in trials or in events. Both are drawn with the
truths integrated out, so the chains mix even where the units hardly differ. The prior on the weight is uniform in
1 / sqrt(1 + weight), which for a beta is its sd as a share of the largest possible. It keeps every posterior proper.
"""

import math
from collections.abc import Callable

import numpy as np
from scipy import special

from shrinkwise.common.arrays import Array
from shrinkwise.common.errors import InputError
from shrinkwise.observations.counts import Counts
from shrinkwise.observations.proportions import Proportions
from shrinkwise.sampling.model import Conditional, GibbsModel, State, idle_rows_note
from shrinkwise.sampling.slices import slice_step


def beta_binomial(proportions: Proportions) -> GibbsModel:
    """successes ~ Binomial(trials, truth) and truth ~ Beta(weight centre, weight (1 - centre)).

    The prior on the centre is uniform.
    """
    used, successes, trials = _with_data(proportions.successes, proportions.trials)
    failures = trials - successes
    of_successes, of_failures, of_trials = _rising_sum(successes), _rising_sum(failures), _rising_sum(trials)

    def shapes(logit: float, weight: float) -> tuple[float, float]:
        return weight / (1 + math.exp(-logit)), weight / (1 + math.exp(logit))

    def log_likelihood(logit: float, weight: float) -> float:
        a, b = shapes(logit, weight)
        return of_successes(a) + of_failures(b) - of_trials(weight)

    def truth(state: State, rng: np.random.Generator) -> Array:
        a, b = shapes(state["_location"], state["weight"])
        return rng.beta(a + successes, b + failures)

    pooled = math.log((successes.sum() + 0.5) / (failures.sum() + 0.5))
    return _hierarchy(log_likelihood, special.expit, truth, pooled, used)


def gamma_poisson(counts: Counts) -> GibbsModel:
    """events ~ Poisson(truth exposure / per) and truth ~ Gamma(shape weight, rate weight / centre).

    The prior on the centre is uniform in centre / (centre + pooled rate), which is wide and free of units.
    """
    used, events, exposure = _with_data(counts.events, counts.exposure / counts.per)
    total = events.sum()
    pooled = (total + 0.5) / exposure.sum()
    of_events = _rising_sum(events)
    expected, place, repeats = np.unique(pooled * exposure, return_inverse=True, return_counts=True)
    observed = np.bincount(place, events)

    def log_likelihood(log_ratio: float, weight: float) -> float:
        scale = math.exp(log_ratio) / weight
        return of_events(weight) + total * math.log(scale) - (observed + weight * repeats) @ np.log1p(expected * scale)

    def truth(state: State, rng: np.random.Generator) -> Array:
        return rng.standard_gamma(state["weight"] + events) / (state["weight"] / state["centre"] + exposure)

    return _hierarchy(log_likelihood, lambda log_ratio: pooled * math.exp(log_ratio), truth, 0.0, used)


def _hierarchy(
    log_likelihood: Callable[[float, float], float],
    to_centre: Callable[[float], float],
    truth: Conditional,
    first_location: float,
    used: Array,
) -> GibbsModel:
    """The location is the centre on an unbounded scale, where its prior is logistic."""

    def start(rng: np.random.Generator) -> State:
        return {"_location": rng.normal(first_location), "weight": rng.lognormal(2, 2)}

    def location(state: State, rng: np.random.Generator) -> float:
        def log_density(point: float) -> float:
            return point - 2 * math.log1p(math.exp(point)) + log_likelihood(point, state["weight"])

        return slice_step(log_density, state["_location"], rng)

    def weight(state: State, rng: np.random.Generator) -> float:
        def log_density(point: float) -> float:
            return point - 1.5 * math.log1p(math.exp(point)) + log_likelihood(state["_location"], math.exp(point))

        return math.exp(slice_step(log_density, math.log(state["weight"]), rng))

    conditionals: dict[str, Conditional] = {
        "_location": location,
        "centre": lambda state, rng: to_centre(state["_location"]),
        "weight": weight,
        "truth": truth,
    }
    return GibbsModel(start, conditionals, derived=("truth",), notes=idle_rows_note(used))


def _with_data(counts: Array, sizes: Array) -> tuple[Array, Array, Array]:
    """Which rows hold information, and both columns with zeros in the rows that do not."""
    used = np.isfinite(counts) & (sizes > 0)
    if not used.any():
        raise InputError("No row has any data: every count is missing, or has no trials or exposure.")
    return used, np.where(used, counts, 0), np.where(used, sizes, 0)


def _rising_sum(counts: Array) -> Callable[[float], float]:
    """The function a -> sum of log(Gamma(a + count) / Gamma(a)), up to a constant, exact even for huge a."""
    distinct, repeats = np.unique(counts[counts > 0], return_counts=True)
    return lambda a: -(special.betaln(a, distinct) @ repeats)
