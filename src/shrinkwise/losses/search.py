"""The lowest point of one curve for each unit: a scan of candidates, then a polish of every promising dip."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from shrinkwise.common.arrays import Array

Curves = Callable[[Array, Array], Array]
"""(units, x) -> the height of the curve of units[i] at x[i]."""
Brackets = tuple[Array, Array, Array]
"""The unit of each bracket, and its three points and their heights, of shape (3, brackets)."""

FEWEST, MOST = 12, 512  # candidates for each unit
_SCAN = 2**14  # candidates for all the units together, between those limits
_WALL = 1e150  # stands for a height that is infinite or undefined
_FARTHEST = 40  # steps outward, each 8 times the last
_CLOSE = 3e-6  # to the minimum, as a share of the gap between candidates
_NEAR = 1e-4  # likewise, for two candidates that are as good as one
_FLAT = 1e-14  # a relative difference in height that may be rounding
_GOLDEN = (3 - np.sqrt(5)) / 2
_MOST_STEPS = 200


def candidates_for(units: int, cost: int = 1) -> int:
    """How many candidates each unit gets: a few units whose curves cost little can afford a fine scan."""
    return int(np.clip(_SCAN // max(units * np.clip(cost // 8, 1, 24), 1), FEWEST, MOST))


@dataclass(frozen=True, eq=False)
class Scan:
    """Points (x, y) on the curve of each unit, in order of unit and then of x. Every unit has one or more."""

    unit: Array
    x: Array
    y: Array

    @classmethod
    def of(cls, curves: Curves, candidates: Array) -> "Scan":
        """At candidates of shape (candidates, units)."""
        unit, x = distinct(candidates)
        return cls(unit, x, _walled(curves(unit, x)))

    @classmethod
    def merged(cls, parts: list[tuple[Array, Array, Array]]) -> "Scan":
        unit, x, y = (np.concatenate(each) for each in zip(*parts, strict=True))
        order = np.lexsort([x, unit])
        order = order[np.append(True, (np.diff(unit[order]) != 0) | (np.diff(x[order]) != 0))]
        return cls(unit[order], x[order], _walled(y[order]))

    @cached_property
    def ends(self) -> tuple[Array, Array]:
        """The position of each unit's first point, and of its last."""
        first = np.flatnonzero(np.diff(self.unit, prepend=-1))
        return first, np.append(first[1:], len(self.unit)) - 1

    @cached_property
    def least(self) -> Array:
        return np.minimum.reduceat(self.y, self.ends[0])

    def filled(self, curves: Curves, spacing: Array, most: int) -> "Scan":
        """With evenly spaced points added to each curve that is not convex, and so may dip between its points."""
        slopes, inner = np.diff(self.y) / np.diff(self.x), self.unit[2:] == self.unit[:-2]
        bends = inner & (slopes[1:] < slopes[:-1] - 1e-4 * np.abs(slopes[:-1]))
        start, span = self.x[self.ends[0]], self.x[self.ends[1]] - self.x[self.ends[0]]
        counts = np.minimum(span / spacing, most) * (np.bincount(self.unit[2:][bends], minlength=len(span)) > 0)
        step, unit = np.nonzero(np.arange(1, most + 1)[:, None] < counts)
        x = start[unit] + span[unit] * (step + 1) / counts[unit]
        return Scan.merged([(self.unit, self.x, self.y), (unit, x, curves(unit, x))]) if unit.size else self


def distinct(candidates: Array) -> tuple[Array, Array]:
    """The unit and the value of each distinct candidate, in order."""
    x = np.sort(candidates, axis=0).T
    fresh = np.diff(x, axis=1, prepend=np.nan) != 0
    return np.nonzero(fresh)[0], x[fresh]


def lowest(curves: Curves, scan: Scan, *, outward: bool = False) -> Array:
    """Where each curve is lowest.

    With `outward`, a curve that still falls at the end of its scan is followed. The result is NaN for a curve
    that falls without end, or is nowhere finite.
    """

    def height(units: Array, x: Array) -> Array:
        return _walled(curves(units, x))

    (first, last), least, brackets = scan.ends, scan.least.copy(), [_dips(scan)]
    best, winners = np.empty(len(least)), np.flatnonzero(scan.y == least[scan.unit])[::-1]
    best[scan.unit[winners]] = scan.x[winners]
    if outward:
        for end, inner in ((first, np.minimum(first + 1, last)), (last, np.maximum(last - 1, first))):
            unit = np.flatnonzero((scan.y[end] == least) & (least < _WALL))
            rows = np.stack([inner[unit], end[unit]])
            brackets.append(_follow(height, unit, scan.x[rows], scan.y[rows]))
    unit, points, heights = (np.concatenate(parts, axis=-1) for parts in zip(*brackets, strict=True))
    found, value = _brent(height, unit, points, heights)
    better = np.flatnonzero(value < least[unit] - _FLAT * np.abs(least[unit]))
    better = better[np.argsort(-value[better])]  # so that each unit's lowest is written last
    best[unit[better]], least[unit[better]] = found[better], value[better]
    best[unit[np.isnan(found)]] = np.nan
    return np.where(np.abs(least) < _WALL, best, np.nan)


def _walled(heights: Array) -> Array:
    return np.nan_to_num(heights, nan=_WALL, posinf=_WALL, neginf=-_WALL)


def _dips(scan: Scan) -> Brackets:
    """Each local minimum that could, between its neighbours, be the lowest of all."""
    x, y = scan.x, scan.y
    rows = np.flatnonzero((y[1:-1] < y[:-2]) & (y[1:-1] <= y[2:]) & (scan.unit[2:] == scan.unit[:-2]))
    unit, rows = scan.unit[rows], rows + np.arange(3)[:, None]
    for side, step in ((0, -1), (2, 1)):  # look past a neighbour so near that only rounding tells it apart
        gaps, further = np.abs(x[rows] - x[rows[1]]), np.clip(rows[side] + step, *(end[unit] for end in scan.ends))
        passed = (gaps[side] < _NEAR * gaps.max(axis=0)) & (y[further] >= y[rows[1]])
        rows[side] = np.where(passed, further, rows[side])
    gaps, rises = np.diff(x[rows], axis=0), y[rows[::2]] - y[rows[1]]
    possible_fall = (rises * np.maximum(gaps[::-1] / gaps, 1)).max(axis=0)
    promising = y[rows[1]] - possible_fall <= scan.least[unit]
    return unit[promising], x[rows[:, promising]], y[rows[:, promising]]


def _follow(height: Curves, unit: Array, x: Array, y: Array) -> Brackets:
    """Go on from the first of two points through the second until the curve stops falling, or else give NaN."""
    step = np.where(x[1] != x[0], x[1] - x[0], np.abs(x[1]) + 1)
    x, y = np.vstack([x[1] - step, x[1], x[1] + step]), np.vstack([y, y[1]])
    going = np.arange(len(unit))
    for _ in range(_FARTHEST):
        if not going.size:
            break
        y[2, going] = height(unit[going], x[2, going])
        going = going[y[2, going] < y[1, going]]
        x[:, going] = x[1, going], x[2, going], 9 * x[2, going] - 8 * x[1, going]
        y[:2, going] = y[1:, going]
    x[1, going] = np.nan
    return unit, np.where(step > 0, x, x[::-1]), np.where(step > 0, y, y[::-1])


def _brent(height: Curves, unit: Array, x: Array, y: Array) -> tuple[Array, Array]:
    """The minimum in each bracket and its height: by parabolas, and by golden sections where those do not converge."""
    found, value = x[1].copy(), y[1].copy()
    close = _CLOSE * np.diff(x, axis=0).min(axis=0) + 4 * np.abs(np.spacing(found))
    going, ends, end_heights = np.arange(len(unit)), x[::2], y[::2]
    steps = np.stack([ends[1] - ends[0]] * 2)  # the last, and the one before
    for _ in range(_MOST_STEPS):
        order = y.argsort(axis=0, kind="stable")[:3]  # the three lowest points so far
        x, y = np.take_along_axis(x, order, axis=0), np.take_along_axis(y, order, axis=0)
        x[0], y[0] = found[going], value[going]
        room = ends - x[0]
        is_open = (np.abs(room).max(axis=0) > 2.5 * close[going]) & (end_heights.max(0) - y[0] > _FLAT * np.abs(y[0]))
        going, x, y, ends, end_heights, steps, room = (
            part[..., is_open] for part in (going, x, y, ends, end_heights, steps, room)
        )
        if not going.size:
            break
        steps = _next_steps(x, y, room, steps, close[going])
        trial = x[0] + steps[0]
        level = height(unit[going], trial)
        better, columns = level < y[0], np.arange(len(going))
        side = ((steps[0] > 0) != better).astype(int)  # the end that moves in
        ends[side, columns], end_heights[side, columns] = np.where(better, x[0], trial), np.where(better, y[0], level)
        found[going], value[going] = np.where(better, trial, x[0]), np.minimum(level, y[0])
        x, y = np.vstack([x, trial]), np.vstack([y, level])
    return found, value


def _next_steps(x: Array, y: Array, room: Array, steps: Array, close: Array) -> Array:
    """The step from the lowest point, and the length that the one after must beat."""
    slopes = (y[1:] - y[0]) / (x[1:] - x[0])
    curvature = (slopes[1] - slopes[0]) / (x[2] - x[1])
    step = (x[1] - x[0] - slopes[0] / curvature) / 2
    wider = np.where(room[1] > -room[0], room[1], room[0])
    trusted = (curvature > 0) & (step > room[0] - close) & (step < room[1] + close)
    trusted &= np.abs(step) < np.maximum(np.abs(steps[1]) / 2, close * (np.abs(steps[1]) > close))
    cramped = (np.abs(step) < close) | (np.abs(room - step).min(axis=0) < close)
    step = np.where(cramped, np.sign(wider) * close, step)
    return np.where(trusted, [step, steps[0]], [_GOLDEN * wider, wider])
