"""Neyman's construction for any model with one parameter."""

import math
from collections.abc import Callable, Iterator
from itertools import chain, zip_longest

import numpy as np
from scipy import optimize

from shrinkwise.common.errors import InputError
from shrinkwise.frequentist.interval import Interval

FIRST_STEP = 2.0**-10
MOST_STEPS = 200
TOLERANCE = 1e-12
CLEAR_CHANGE = 0.1  # in a chance

Tail = Callable[[float], float]


def invert(at_most: Tail, at_least: Tail, observed: float, bounds: tuple[float, float], level: float) -> Interval:
    """The parameters under which a statistic as extreme as the observed one is not rare, on either side.

    The two tails give P(statistic <= observed) and P(statistic >= observed), and must be monotone in the parameter.
    Where no parameter makes a tail small enough, the limit is the bound itself.
    """
    at_most, at_least = _checked(at_most), _checked(at_least)
    start = _start(observed, bounds)
    rising, falling = (at_least, at_most) if _grows(at_most, at_least, start, bounds) else (at_most, at_least)
    low, high = bounds
    rare = (1 - level) / 2
    return Interval(_limit(rising, rare, start, low, high), _limit(falling, rare, start, high, low))


def _limit(tail: Tail, rare: float, start: float, outer: float, inner: float) -> float:
    """Where a tail that shrinks toward the `outer` bound equals `rare`."""
    plausible = tail(start) > rare
    bound, last = outer if plausible else inner, start
    for point in _walk(start, bound):
        if (tail(point) > rare) != plausible:
            close = TOLERANCE * abs(point - last)
            return optimize.brentq(lambda t: tail(t) - rare, last, point, xtol=close, maxiter=500)
        last = point
    return bound


def _grows(at_most: Tail, at_least: Tail, start: float, bounds: tuple[float, float]) -> bool:
    """Whether the statistic grows with the parameter. Looks outward until the change is too big to be noise."""
    first, change, side = at_least(start) - at_most(start), 0.0, 0.0
    for point in chain.from_iterable(zip_longest(*(_walk(start, bound) for bound in bounds), fillvalue=start)):
        if abs(here := at_least(point) - at_most(point) - first) > abs(change):
            change, side = here, point - start
        if abs(change) > CLEAR_CHANGE:
            break
    if change == 0:
        raise InputError("The statistic's distribution does not change with the parameter. Are the arguments swapped?")
    return (change > 0) == (side > 0)


def _walk(start: float, bound: float) -> Iterator[float]:
    """Points toward a bound, by steps that double but never cover more than half of what is left."""
    point, step = start, FIRST_STEP * (abs(start) or 1)
    for _ in range(MOST_STEPS):
        point, last = point + math.copysign(min(step, abs(bound - point) / 2), bound - start), point
        if point in (bound, last):
            return
        yield point
        step *= 2


def _start(observed: float, bounds: tuple[float, float]) -> float:
    low, high = bounds
    if not low < high:
        raise InputError(f"'bounds' must be (lowest, highest), not {bounds}.")
    candidates = observed, (low + high) / 2, low + abs(low) + 1, high - abs(high) - 1
    return next(point for point in candidates if low < point < high)


def _checked(tail: Tail) -> Tail:
    def checked(parameter: float) -> float:
        try:
            with np.errstate(all="ignore"):
                chance = float(tail(parameter))
        except InputError:
            raise
        except ValueError as error:
            raise InputError(
                f"The model failed at parameter {parameter:g} ({error}). Give the parameter's 'bounds'."
            ) from error
        if not -TOLERANCE <= chance <= 1 + TOLERANCE:
            raise InputError(
                f"The model gave a chance of {chance:g} at parameter {parameter:g}. Give the parameter's 'bounds'."
            )
        return chance

    return checked
