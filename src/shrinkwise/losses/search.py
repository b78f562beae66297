"""The lowest point of one curve for each unit: a scan of candidates, then a polish of every promising dip."""

from collections.abc import Callable

import numpy as np

from shrinkwise.common.arrays import Array

Curves = Callable[[Array, Array], Array]
"""(units, x) -> the height of the curve of units[i] at x[i]."""

FEWEST, MOST = 12, 512  # candidates for each unit
_SCAN = 2**14  # candidates for all the units together, between those limits
_WALL = 1e150  # stands for a height that is infinite or undefined
_FARTHEST = 40  # steps outward, each 8 times the last


def candidates_for(units: int) -> int:
    """How many candidates each unit gets: a few units can afford a fine scan."""
    return int(np.clip(_SCAN // max(units, 1), FEWEST, MOST))


def lowest(curves: Curves, candidates: Array, *, outward: bool = False) -> Array:
    """Where each curve is lowest, from candidates of shape (candidates, units).

    With `outward`, a curve that still falls at its last candidate is followed. The result is NaN for a curve
    that falls without end, or is nowhere finite.
    """

    def height(units: Array, x: Array) -> Array:
        return np.nan_to_num(curves(units, x), nan=_WALL, posinf=_WALL, neginf=-_WALL)

    x = np.sort(candidates, axis=0)
    units = np.arange(x.shape[1])
    fresh = np.diff(x, axis=0, prepend=np.nan) != 0
    y = np.full(x.shape, np.inf)
    y[fresh] = height(np.nonzero(fresh)[1], x[fresh])
    order = np.argsort(~fresh, axis=0, kind="stable")  # repeats go last, where they bound no dip
    x, y = np.take_along_axis(x, order, axis=0), np.take_along_axis(y, order, axis=0)
    best, least = x[y.argmin(axis=0), units], y.min(axis=0)
    brackets = [_dips(x, y)]
    if outward:
        last = fresh.sum(axis=0) - 1
        for end, inner in ((0 * last, np.minimum(last, 1)), (last, np.maximum(last - 1, 0))):
            falling = np.flatnonzero((y[end, units] == least) & (least < _WALL))
            start = x[end, units][falling]
            step = np.where(last[falling] > 0, start - x[inner, units][falling], np.abs(start) + 1)
            brackets.append(_follow(height, falling, start, step, least[falling]))
    unit, left, middle, right = (np.concatenate(parts) for parts in zip(*brackets, strict=True))
    found, value = _polish(height, unit, left, middle, right)
    better = np.flatnonzero(value < least[unit] - 1e-14 * np.abs(least[unit]))
    better = better[np.argsort(-value[better])]  # so that each unit's lowest is written last
    best[unit[better]], least[unit[better]] = found[better], value[better]
    best[unit[np.isnan(middle)]] = np.nan
    return np.where(np.abs(least) < _WALL, best, np.nan)


def _dips(x: Array, y: Array) -> tuple[Array, Array, Array, Array]:
    """The unit and three points of each local minimum that could, between its neighbours, be the lowest of all."""
    before, here, after = y[:-2], y[1:-1], y[2:]
    with np.errstate(all="ignore"):
        ratio = (x[2:] - x[1:-1]) / (x[1:-1] - x[:-2])
        possible_fall = np.maximum((before - here) * np.maximum(ratio, 1), (after - here) * np.maximum(1 / ratio, 1))
        promising = here - possible_fall <= y.min(axis=0)
    row, unit = np.nonzero((here < before) & (here <= after) & (after < np.inf) & promising)
    return unit, x[row, unit], x[row + 1, unit], x[row + 2, unit]


def _follow(height: Curves, units: Array, start: Array, step: Array, y: Array) -> tuple[Array, Array, Array, Array]:
    """Step away from `start` until the curve stops falling. The middle point is NaN if it never does."""
    behind, here, ahead = start - step, start.copy(), start + step
    going = np.arange(len(units))
    for _ in range(_FARTHEST):
        if not going.size:
            break
        further = height(units[going], ahead[going])
        going, y = going[further < y], further[further < y]
        behind[going], here[going], ahead[going] = here[going], ahead[going], 9 * ahead[going] - 8 * here[going]
    here[going] = np.nan
    return units, np.minimum(behind, ahead), here, np.maximum(behind, ahead)


def _polish(height: Curves, units: Array, left: Array, middle: Array, right: Array) -> tuple[Array, Array]:
    """The minimum in each bracket, and its height."""
    from scipy.optimize.elementwise import find_minimum

    if not units.size:
        return middle, middle
    width = right - left

    def scaled(z: Array, which: Array) -> Array:
        return height(units[which], np.nan_to_num(middle[which]) + z * width[which])

    bracket = (left - middle) / width, np.zeros(len(units)), (right - middle) / width
    found = find_minimum(scaled, bracket, args=(np.arange(len(units)),), tolerances={"xatol": 1e-7, "frtol": 1e-14})
    return middle + found.x * width, found.f_x
