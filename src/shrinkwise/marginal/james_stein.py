"""James and Stein's estimator, with equal or unequal errors."""

from numbers import Real
from typing import Literal

import numpy as np

from shrinkwise.common.arrays import Array, ArrayLike
from shrinkwise.common.errors import InputError
from shrinkwise.observations.estimates import Estimates

_MOST_STEPS = 200


def james_stein(
    value: ArrayLike, se: ArrayLike, *, toward: Literal["mean", "zero"] | float = "mean", positive_part: bool = True
) -> Array:
    """One estimate a row, shrunk toward the weighted mean, zero, or any other number.

    Row i moves the share se_i^2 / (se_i^2 + A) of the way. A makes sum((value - centre)^2 / (se^2 + A)) equal to
    the number of rows less 3, or less 2 for a fixed centre; with equal errors that is the classical rule. With
    fewer rows than that nothing moves. The positive part stops the rows at the centre.

    A row with an se of 0 keeps its value. One with no value or no finite se gets the centre. Neither moves the others.
    """
    if toward not in ("mean", "zero") and not (isinstance(toward, Real) and np.isfinite(toward)):
        raise InputError(f"""'toward' must be "mean", "zero" or a number, not {toward!r}.""")
    fixed = None if toward == "mean" else 0.0 if toward == "zero" else float(toward)
    estimates = Estimates(value, se)
    known = estimates.likelihoods.precision > 0
    noisy = known & (estimates.se > 0)
    value, variance = estimates.value[noisy], estimates.se[noisy] ** 2
    if not noisy.any():
        return np.where(known, estimates.value, np.nan if fixed is None else fixed)
    centre, shares = _shrinkage(value, variance, fixed)
    result = np.where(known, estimates.value, centre)
    result[noisy] = centre + (1 - (np.minimum(shares, 1) if positive_part else shares)) * (value - centre)
    return result


def _shrinkage(value: Array, variance: Array, fixed: float | None) -> tuple[float, Array | float]:
    """The centre, and how far toward it each row moves. Newton's method on 1 / sum is exact for equal errors."""
    target, spread = len(value) - (3 if fixed is None else 2), 0.0
    for _ in range(_MOST_STEPS):
        weights = 1 / (variance + spread)
        centre = weights @ value / weights.sum() if fixed is None else fixed
        squares = weights * (value - centre) ** 2
        total = squares.sum()
        if target <= 0 or total == 0:
            return centre, 0.0
        if total <= target * (1 + 1e-12):
            break
        spread += (total / target - 1) * total / (weights @ squares)
    return centre, variance * weights * target / total
