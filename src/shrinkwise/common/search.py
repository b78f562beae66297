"""One-dimensional searches that run for many units at once."""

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


def first_true(test: Callable[[Array], Array], low: Array, high: Array) -> Array:
    """The first position from `low` to `high` that passes a test which all later ones pass too, or else `high`."""
    while (low < high).any():
        middle = (low + high) // 2
        passed = test(middle)
        low, high = np.where(passed, low, np.minimum(middle + 1, high)), np.where(passed, middle, high)
    return low
