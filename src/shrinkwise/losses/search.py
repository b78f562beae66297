"""The lowest point of one curve for each unit: a scan of candidates, then a polish of every promising dip."""

from collections.abc import Callable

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
    return int(np.clip(_SCAN // max(units * max(cost // 8, 1), 1), FEWEST, MOST))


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
            unit = np.flatnonzero((y[end, units] == least) & (least < _WALL))
            rows = np.stack([inner[unit], end[unit]])
            brackets.append(_follow(height, unit, x[rows, unit], y[rows, unit]))
    unit, points, heights = (np.concatenate(parts, axis=-1) for parts in zip(*brackets, strict=True))
    found, value = _brent(height, unit, points, heights)
    better = np.flatnonzero(value < least[unit] - _FLAT * np.abs(least[unit]))
    better = better[np.argsort(-value[better])]  # so that each unit's lowest is written last
    best[unit[better]], least[unit[better]] = found[better], value[better]
    best[unit[np.isnan(found)]] = np.nan
    return np.where(np.abs(least) < _WALL, best, np.nan)


def _dips(x: Array, y: Array) -> Brackets:
    """Each local minimum that could, between its neighbours, be the lowest of all."""
    row, unit = np.nonzero((y[1:-1] < y[:-2]) & (y[1:-1] <= y[2:]) & (y[2:] < np.inf))
    rows = row + np.arange(3)[:, None]
    for side, step in ((0, -1), (2, 1)):  # look past a neighbour so near that only rounding tells it apart
        gaps, further = np.abs(x[rows, unit] - x[rows[1], unit]), np.clip(rows[side] + step, 0, len(x) - 1)
        passed = (gaps[side] < _NEAR * gaps.max(axis=0)) & (y[further, unit] < np.inf)
        rows[side] = np.where(passed & (y[further, unit] >= y[rows[1], unit]), further, rows[side])
    points, heights = x[rows, unit], y[rows, unit]
    gaps, rises = np.diff(points, axis=0), heights[::2] - heights[1]
    possible_fall = (rises * np.maximum(gaps[::-1] / gaps, 1)).max(axis=0)
    promising = heights[1] - possible_fall <= y.min(axis=0)[unit]
    return unit[promising], points[:, promising], heights[:, promising]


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
