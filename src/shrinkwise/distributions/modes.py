"""Finding where a density has its mass: scan some points, then zoom in on every local maximum among them."""

from dataclasses import dataclass

import numpy as np

from shrinkwise.common.arrays import Array, ArrayLike, numbers
from shrinkwise.common.errors import InputError
from shrinkwise.distributions.change_of_variable import stretch
from shrinkwise.distributions.kernel import Kernel

_LADDER = np.geomspace(1e-8, 1e10, 18 * 20 + 1)  # distances from 0 and from the ends: 20 for each power of ten
_EVEN = 401  # points spread evenly over an interval, and over -20 to 20
_BEYOND = np.array([[0.3], [10]])  # distances past the landmarks toward an infinite end, in units of their range
_NEAR = np.array([[1e-9], [1e-5], [1e-2]])  # distances from a finite end, likewise
_EXTREMES = np.geomspace(1e-100, 1e100, 101)[:, None]  # tried only if the density still rises at the last point
_ZOOM = np.linspace(0, 1, 5)[1:-1, None]  # new points on each side of a maximum
_MOST_ZOOMS = 60
_WIDENINGS = 160  # fourfold steps from the edge of a cliff, in search of its width
_FLAT = 2.0  # the fall in log density within which a hump has been resolved
_NEGLIGIBLE = 100.0  # the fall in log mass beyond which a hump is ignored


@dataclass(frozen=True, eq=False)
class Modes:
    """Any number for each unit. `width` is about an sd, and `log_mass` is rough."""

    unit: Array
    centre: Array
    width: Array
    log_mass: Array

    def take(self, index: Array) -> "Modes":
        return Modes(self.unit[index], self.centre[index], self.width[index], self.log_mass[index])

    def heaviest(self, units: int) -> "Modes":
        """One for each unit."""
        most, chosen = np.full(units, -np.inf), np.zeros(units, int)
        np.maximum.at(most, self.unit, self.log_mass)
        winners = np.flatnonzero(self.log_mass == most[self.unit])
        chosen[self.unit[winners]] = winners
        return self.take(chosen)


class NoPosteriorError(Exception):
    """The density of one unit of a block cannot be normalised."""

    def __init__(self, unit: int, reason: str) -> None:
        self.unit, self.reason = unit, reason


def wide_search(low: float, high: float, extra: ArrayLike | None) -> Array:
    """The column of points at which a function with no known shape is scanned."""
    origins = [origin for origin in {0.0, low, high} if np.isfinite(origin)]
    parts = [origin + side * _LADDER for origin in origins for side in (-1, 1)] + [np.linspace(-20, 20, _EVEN)]
    if np.isfinite(high - low):
        parts.append(np.linspace(low, high, _EVEN))
    if extra is not None:
        parts.append(numbers(extra, "search"))
    points = np.unique(np.concatenate(parts))
    return points[(points > low) & (points < high), None]


def check_support(support: ArrayLike) -> tuple[float, float]:
    """The two ends of an interval, in order. None stands for no end."""
    if np.shape(support) == (2,):
        low, high = (far if end is None else float(end) for end, far in zip(support, (-np.inf, np.inf), strict=True))
        if low < high:
            return low, high
    raise InputError(f"'support' must be (low, high) with low below high, such as (0, numpy.inf), not {support!r}.")


def find_modes(kernel: Kernel) -> Modes:
    """The humps of the density on the link scale, where a pole at an end is a hump like any other."""
    units = np.arange(len(kernel))
    t, y = _scan(kernel, _around_landmarks(kernel))
    if further := _further(kernel, t, y):
        t, y = _scan(kernel, np.vstack([t, *further]))
    if (empty := y.max(axis=0) == -np.inf).any():
        raise NoPosteriorError(
            int(empty.argmax()),
            "the likelihood times the prior is 0 or undefined at every point tried. Do the prior and the data "
            "contradict each other? If a function takes the log of a density that underflows, write it in logs, "
            "or give points near its peak as 'search'",
        )
    # An end of the scan may be a hump too. If it is a divergence instead, the tails will show it.
    last = np.maximum((~np.isnan(t)).sum(axis=0) - 1, 0)
    padded = np.pad(y, ((1, 1), (0, 0)), constant_values=-np.inf)
    row, unit = np.nonzero((y > padded[:-2]) & (y >= padded[2:]))
    rows = np.stack([np.maximum(row - 1, 0), row, np.minimum(row + 1, last[unit])])
    modes = _zoom(kernel, unit, t[rows, unit], y[rows, unit])
    return modes.take(np.flatnonzero(modes.log_mass >= modes.heaviest(len(units)).log_mass[unit] - _NEGLIGIBLE))


def _around_landmarks(kernel: Kernel) -> Array:
    """The landmarks, and points that run from them toward each end."""
    marks = np.vstack(kernel.landmarks)
    marks = np.where(np.isfinite(marks), np.clip(marks, kernel.low, kernel.high), np.nan)
    first, last = np.fmin.reduce(marks), np.fmax.reduce(marks)
    span = np.where(last > first, last - first, np.minimum(np.abs(last) + 1, kernel.high - kernel.low))
    below = first - span * _BEYOND if np.isinf(kernel.low).all() else kernel.low + span * _NEAR
    above = last + span * _BEYOND if np.isinf(kernel.high).all() else kernel.high - span * _NEAR
    return np.vstack([marks, below, above])


def _scan(kernel: Kernel, points: Array) -> tuple[Array, Array]:
    """The distinct points within the support, in order and followed by NaN, and the heights there."""
    t = np.sort(np.where((points > kernel.low) & (points < kernel.high), points, np.nan), axis=0)
    t[1:][t[1:] == t[:-1]] = np.nan
    t.sort(axis=0)
    y = np.full(t.shape, -np.inf)
    row, unit = np.nonzero(~np.isnan(t))
    y[row, unit] = _height(kernel, t[row, unit], unit)
    return t, y


def _height(kernel: Kernel, t: Array, units: Array) -> Array:
    return kernel.log_height(t, units) + np.log(stretch(t, kernel.low[units], kernel.high[units]))


def _further(kernel: Kernel, t: Array, y: Array) -> list[Array]:
    """More points for the units whose density is highest at an end of the scan. Formulas may fail so far out."""
    units, points = np.arange(len(kernel)), []
    for end, row, side in ((kernel.low, 0, -1), (kernel.high, (~np.isnan(t)).sum(axis=0) - 1, 1)):
        if (rising := y[row, units] >= y.max(axis=0)).any():
            outermost = np.nan_to_num(t[row, units])
            ladder = np.where(np.isinf(end), outermost + side * _EXTREMES, end - side * _EXTREMES)
            points.append(np.where(rising & (side * ladder > side * outermost), ladder, np.nan))
    return points


def _zoom(kernel: Kernel, unit: Array, t: Array, y: Array) -> Modes:
    """Narrow brackets of shape (3, humps) until the density is nearly flat across them."""
    going = np.arange(len(unit))
    for _ in range(_MOST_ZOOMS):
        steep = y[1, going] - y[::2, going].min(axis=0) > _FLAT
        going = going[steep & (t[2, going] - t[0, going] > 8 * np.abs(np.spacing(t[1, going])))]
        if not going.size:
            break
        left, middle, right = t[:, going]
        fresh = np.vstack([left + (middle - left) * _ZOOM, middle + (right - middle) * _ZOOM])
        points, heights = _interleave(t[:, going], fresh), _interleave(y[:, going], _height(kernel, fresh, unit[going]))
        heights[len(points) // 2] = np.nextafter(y[1, going], np.inf)  # a tie keeps the middle
        rows = heights[1:-1].argmax(axis=0) + np.arange(3)[:, None]
        t[:, going], y[:, going] = np.take_along_axis(points, rows, axis=0), np.take_along_axis(heights, rows, axis=0)
    width = _width(kernel, unit, t, y)
    return Modes(unit, t[1], width, y[1] + np.log(width / stretch(t[1], kernel.low[unit], kernel.high[unit])))


def _interleave(bracket: Array, fresh: Array) -> Array:
    return np.vstack([bracket[0], fresh[: len(_ZOOM)], bracket[1], fresh[len(_ZOOM) :], bracket[2]])


def _width(kernel: Kernel, unit: Array, t: Array, y: Array) -> Array:
    """The sd that the curvature implies. A hump that ends in a cliff takes its width from the other side."""
    gaps, falls = np.abs(t[::2] - t[1]), y[1] - y[::2]
    width = np.sqrt(gaps.sum(axis=0) / (2 * (falls / gaps).sum(axis=0)))
    width = np.minimum(width, 30 * gaps.max(axis=0))
    odd = np.flatnonzero(~(falls.max(axis=0) <= _FLAT) | ~(width > 0))
    if odd.size:
        least = np.maximum(gaps[:, odd].max(axis=0), np.abs(np.spacing(t[1, odd])))
        distances = least * 4.0 ** np.arange(_WIDENINGS)[:, None]
        beside = np.stack([t[1, odd] - distances, t[1, odd] + distances])
        inside = (beside > kernel.low[unit[odd]]) & (beside < kernel.high[unit[odd]])
        heights = np.where(inside, _height(kernel, np.where(inside, beside, t[1, odd]), unit[odd]), -np.inf).max(axis=0)
        _refuse_poles(unit[odd], t[1, odd], heights - y[1, odd])
        width[odd] = least * 4.0 ** np.maximum((heights < y[1, odd] - _FLAT).argmax(axis=0) - 1, 0)
    return width


def _refuse_poles(unit: Array, centre: Array, heights: Array) -> None:
    """Refuse a density that falls like 1 / distance or a low power of it, given log heights at fourfold steps."""
    power = (heights[4] - heights[12]) / (8 * np.log(4))
    diverges = (power > 0.99) & (power < 10) & (heights[0] > -50)  # else it is a peak too narrow for floats
    if diverges.any():
        first = int(diverges.argmax())
        raise NoPosteriorError(
            int(unit[first]), f"it is improper, with infinite mass near {round(centre[first], 12) + 0:g}"
        )
