"""A coordinate x in which a density is easy to integrate, whatever its place, width and tails."""

from dataclasses import dataclass

import numpy as np

from shrinkwise.common.arrays import Array


@dataclass(frozen=True, eq=False)
class ChangeOfVariable:
    """link(theta) = link(centre) + scale * sinh(x), with one value of each field for each unit.

    The link is the identity on the line, a logarithm on a half line and a logit on an interval. An end is finite
    for all the units or for none. Distances are taken from the nearest of the centre and the ends, to keep digits.
    """

    low: Array
    high: Array
    centre: Array
    scale: Array

    @property
    def is_line(self) -> bool:
        return bool(np.isinf(self.low[:1]).all() and np.isinf(self.high[:1]).all())

    def take(self, units: Array) -> "ChangeOfVariable":
        return ChangeOfVariable(self.low[units], self.high[units], self.centre[units], self.scale[units])

    def place(self, x: Array) -> Array:
        """The theta at x."""
        offset = self.scale * np.sinh(x)
        if self.is_line:
            return self.centre + offset
        below, above = 1 / (self.centre - self.low), 1 / (self.high - self.centre)
        growth = np.exp(offset)
        shrink = 1 / (below + above * growth)
        step = np.expm1(offset) * shrink
        t = self.centre + step
        t = np.where(step * below < -0.5, self.low + (1 + above / below) * growth * shrink, t)
        return np.where(step * above > 0.5, self.high - (1 + below / above) * shrink, t)

    def locate(self, t: Array) -> Array:
        """The x of a theta within the support."""
        return np.arcsinh(self.offset(t) / self.scale)

    def offset(self, t: Array) -> Array:
        """link(t) - link(centre)."""
        if self.is_line:
            return t - self.centre
        return self._log_distance(t, self.low) - self._log_distance(t, self.high)

    def slope(self, x: Array, t: Array) -> Array:
        """d theta / dx."""
        return self.scale * np.cosh(x) * stretch(t, self.low, self.high)

    def _log_distance(self, t: Array, end: Array) -> Array:
        """The log of t's distance from an end, over the centre's."""
        if np.isinf(end).all():
            return np.zeros(1)
        change = (t - self.centre) / (self.centre - end)
        return np.where(change > -0.5, np.log1p(change), np.log((t - end) / (self.centre - end)))


def stretch(t: Array, low: Array, high: Array) -> Array:
    """d theta / d link."""
    if np.isinf(low).all() and np.isinf(high).all():
        return np.ones(np.shape(t)[-1:])
    return 1 / (1 / (t - low) + 1 / (high - t))
