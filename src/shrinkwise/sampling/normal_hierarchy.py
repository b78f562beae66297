"""value ~ N(truth, se^2) and truth ~ N(centre, spread^2), with flat priors on the centre and the spread.

Drawing the spread given the truths would stall near zero, where each holds the other in place. So the spread is
drawn with the truths and the centre integrated out, the centre given the spread, and the truths last.
"""

import math

import numpy as np

from shrinkwise.common.arrays import Array
from shrinkwise.common.errors import InputError
from shrinkwise.observations.estimates import Estimates
from shrinkwise.sampling.model import Conditional, GibbsModel, State, idle_rows_note
from shrinkwise.sampling.slices import slice_step

LEAST_ROWS = 3


def normal_hierarchy(estimates: Estimates) -> GibbsModel:
    """Samples "spread", "centre" and "truth". Student-t noise is normal noise whose variance is sampled too."""
    used = estimates.likelihoods.precision > 0
    value, variance = estimates.value[used], estimates.se[used] ** 2
    _check_proper(value, variance)
    unit = math.sqrt(value.var() + np.median(variance))

    def start(rng: np.random.Generator) -> State:
        return {"spread": unit * rng.lognormal(), "_variance": variance}

    def spread(state: State, rng: np.random.Generator) -> float:
        def log_density(log_spread: float) -> float:
            return log_spread + _log_marginal(value, state["_variance"] + (unit * math.exp(log_spread)) ** 2)

        return unit * math.exp(slice_step(log_density, math.log(state["spread"] / unit), rng))

    def centre(state: State, rng: np.random.Generator) -> float:
        precision = 1 / (state["_variance"] + state["spread"] ** 2)
        return rng.normal(precision @ value / precision.sum(), precision.sum() ** -0.5)

    def truth(state: State, rng: np.random.Generator) -> Array:
        pull = state["_variance"] / (state["_variance"] + state["spread"] ** 2)
        mean, sd = np.full(len(used), state["centre"]), np.full(len(used), state["spread"])
        mean[used] = value + pull * (state["centre"] - value)
        sd[used] *= np.sqrt(pull)
        return mean + sd * rng.standard_normal(len(used))

    conditionals: dict[str, Conditional] = {"spread": spread, "centre": centre, "truth": truth}
    notes = idle_rows_note(used)
    if estimates.scale.log:
        notes += ("The values are ratios, so the draws are of their logs.",)
    if estimates.df is None:
        return GibbsModel(start, conditionals, derived=("truth",), notes=notes)
    return GibbsModel(
        start, conditionals | {"_variance": _student_variance(estimates, estimates.df, used)}, notes=notes
    )


def _log_marginal(value: Array, variance: Array) -> float:
    """The log likelihood of values with one unknown centre, which is integrated out, up to a constant."""
    precision = 1 / variance
    total = precision.sum()
    residual = value - precision @ value / total
    return 0.5 * (np.log(precision).sum() - math.log(total) - precision @ (residual * residual))


def _student_variance(estimates: Estimates, df: Array, used: Array) -> Conditional:
    heavy = used & np.isfinite(df)
    value, df, stated = estimates.value[heavy], df[heavy], estimates.se**2

    def draw(state: State, rng: np.random.Generator) -> Array:
        variance = stated.copy()
        variance[heavy] = (df * stated[heavy] + (value - state["truth"][heavy]) ** 2) / rng.chisquare(df + 1)
        return variance[used]

    return draw


def _check_proper(value: Array, variance: Array) -> None:
    if len(value) < LEAST_ROWS:
        raise InputError(
            f"A flat prior on the spread needs at least {LEAST_ROWS} rows with data, and there are {len(value)}. "
            "shrink() works with fewer."
        )
    exact = value[variance == 0]
    if len(exact) > 1 and np.ptp(exact) == 0:
        raise InputError(
            f"{len(exact)} rows have 'se' 0 and the same value, which forces the spread to 0. Are they missing cells?"
        )
