"""Slice sampling (Neal 2003): a step for a conditional that cannot be drawn from directly. It needs no tuning."""

from collections.abc import Callable

import numpy as np

WIDTH = 2.0
REACH = 60.0


def slice_step(log_density: Callable[[float], float], current: float, rng: np.random.Generator) -> float:
    """Move one number so that its density is left unchanged.

    The number is a log or a logit, measured from a natural unit. It stays within `REACH` of zero, where
    exponentials neither overflow nor vanish.
    """
    height = log_density(current) - rng.exponential()

    def inside(point: float) -> bool:
        return abs(point) < REACH and log_density(point) >= height

    low = current - WIDTH * rng.random()
    high = low + WIDTH
    while inside(low):
        low -= WIDTH
    while inside(high):
        high += WIDTH
    while (point := low + (high - low) * rng.random()) != current and not inside(point):
        low, high = (point, high) if point < current else (low, point)
    return point
