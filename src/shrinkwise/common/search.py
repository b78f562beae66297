"""A one-dimensional search that runs for many units at once."""

from collections.abc import Callable

import numpy as np

from shrinkwise.common.arrays import Array

_GOLDEN = (np.sqrt(5) - 1) / 2


def golden_minimum(f: Callable[[Array], Array], low: Array, high: Array, *, steps: int = 40) -> Array:
    """A local minimum of `f` in each bracket. Every step keeps 62% of the bracket."""
    inner = high - _GOLDEN * (high - low)
    least = f(inner)
    near, far = low, high
    for _ in range(steps):
        trial = near + _GOLDEN * (far - near)
        value = f(trial)
        better = value < least
        near, far = np.where(better, inner, trial), np.where(better, far, near)
        inner, least = np.where(better, trial, inner), np.where(better, value, least)
    return inner
