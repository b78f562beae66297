"""A pair of limits, and how to print it."""

import math
from typing import Any, NamedTuple

LEAST_DIGITS, MOST_DIGITS = 3, 15


class Interval(NamedTuple):
    """A lower and an upper limit: numbers, or arrays with one for each unit."""

    low: Any
    high: Any


def digits_for(interval: Interval) -> int:
    """Enough significant digits to show the interval's width to two or three."""
    width, size = interval.high - interval.low, max(map(abs, interval))
    if not 0 < width < math.inf:
        return LEAST_DIGITS + 1
    return min(LEAST_DIGITS + max(0, round(math.log10(size / width))), MOST_DIGITS)
