"""A density after a change of variable, and how to divide its pieces.

Beyond the last point that is integrated, a density is taken to fall as a power of the distance.
The power tells whether an integral exists, and accounts for the mass at a pole that floats cannot reach.
"""

from dataclasses import dataclass, fields, replace
from functools import cached_property

import numpy as np
from numpy.polynomial import chebyshev

from shrinkwise.common.arrays import Array
from shrinkwise.distributions.change_of_variable import ChangeOfVariable
from shrinkwise.distributions.kernel import Kernel
from shrinkwise.distributions.pieces import TO_HALVES, TO_SERIES, Pieces, nodes_between

_POLYNOMIAL = 1e-7  # the relative error below which a piece's density is interpolated instead of evaluated

_SPACING = 16.0 ** np.arange(3)[:, None]  # the ratios of the distances from which a power is read
_NEAREST = 1e-60  # to a finite end, as a share of the centre's distance
_SLOWEST = 1e-6  # a lower power cannot be told from a divergence
_SLOW, _DRIFT = 0.1, 5e-3  # nor can a slow one that changes by more than this share, as that of 1 / (t log t) does


@dataclass(frozen=True, eq=False)
class Tail:
    """One tail of each unit. Distances are from `origin`: the end of the support if finite, or else the centre.

    `t` holds the last point and two further in, and `height` the density times the distance: shape (3, units).
    """

    origin: Array
    t: Array
    height: Array

    @staticmethod
    def points(end: Array, centre: Array, reach: Array) -> tuple[Array, Array]:
        """The origin and the points of the tail toward `end`. An infinite one starts `reach` from the centre."""
        if np.isinf(end).all():
            return centre, centre + np.sign(end) * reach / _SPACING
        nearest = np.maximum(_NEAREST * np.abs(centre - end), 2 * np.abs(np.spacing(end)))
        return end, end + np.sign(centre - end) * nearest * _SPACING

    def holding(self, mass: Array) -> "Tail":
        """With the power that gives it a mass that is known."""
        steps = np.abs(np.log((self.t - self.origin) / (self.t[0] - self.origin)))
        height = self.height[0] * np.exp(steps * self.height[0] / mass)
        return replace(self, height=np.where((mass > 1e-100) & np.isfinite(height).all(axis=0), height, self.height))

    def take(self, units: Array) -> "Tail":
        return Tail(*(getattr(self, field.name)[..., units] for field in fields(self)))

    @property
    def log_spacing(self) -> Array:
        """Positive for a tail that runs to infinity."""
        return np.log((self.t[0] - self.origin) / (self.t[1] - self.origin))

    def power(self) -> Array:
        """How fast the height falls with the log of the distance."""
        return self._powers(self.height)[0]

    def _powers(self, heights: Array) -> Array:
        spacings = np.abs(np.diff(np.log(np.abs(self.t - self.origin)), axis=0))
        return np.where(heights[0] != 0, np.log(np.abs(heights[1:] / heights[:-1])) / spacings, np.inf)

    def integral(self, factor: Array | float = 1.0) -> Array:
        """Over the tail, of the density times a function with the values `factor` at `t`. Infinite if it diverges."""
        heights = np.where(self.height > 0, self.height * factor, 0)
        power, inner = self._powers(heights)
        converges = (power > _SLOW) | ((power > _SLOWEST) & (np.abs(inner - power) < _DRIFT * power))
        return np.where(converges, heights[0] / power, heights[0] * np.inf)

    def beyond(self, t: Array) -> Array:
        """The mass further out than t, or all of the tail's for a t further in."""
        steps = np.log(np.maximum((t - self.origin) / (self.t[0] - self.origin), 0)) * np.sign(self.log_spacing)
        return self.integral() * np.where(steps > 0, np.exp(-self.power() * steps), 1)

    def leaving(self, mass: Array) -> Array:
        """The point that has `mass` beyond it."""
        steps = np.where(mass > 0, np.log(self.integral() / mass) / self.power(), np.inf)
        return self.origin + (self.t[0] - self.origin) * np.exp(steps * np.sign(self.log_spacing))


@dataclass(frozen=True, eq=False)
class Density:
    """exp(log kernel - log_scale), as a density in the x of `change`."""

    kernel: Kernel
    change: ChangeOfVariable
    log_scale: Array
    tails: tuple[Tail, Tail]

    @cached_property
    def noise(self) -> Array:
        """The relative rounding error that the size of the log density implies."""
        return 8 * np.finfo(float).eps * np.abs(self.log_scale)

    @cached_property
    def _poles(self) -> list[Array] | None:
        """The power of each tail, if mass lies so near an end other than 0 that theta is too coarse for it."""
        coarse = [(tail.log_spacing < 0) & (tail.origin != 0) & (tail.power() < 1.5) for tail in self.tails]
        powers = [np.where(near, tail.power(), 0) for near, tail in zip(coarse, self.tails, strict=True)]
        return powers if np.any(coarse) else None

    def at(self, x: Array, units: Array) -> tuple[Array, Array]:
        """Theta and the density."""
        change = self.change.take(units)
        t = change.place(x)
        log_density = self.kernel.log_height(t, units) - self.log_scale[units]
        if self._poles is not None:  # slide along the power law, from where t was rounded to
            rounding = change.scale * np.sinh(x) - change.offset(t)
            log_density += rounding * np.where(x < 0, self._poles[0][units], -self._poles[1][units])
        return t, np.exp(log_density) * change.slope(x, t)

    def pieces(self, units: Array, start: Array, end: Array) -> Pieces:
        return Pieces(units, start, end, *self.at(nodes_between(start, end), units))

    def halve(self, pieces: Pieces, units: Array) -> Pieces:
        """`units` gives the unit of each owner."""
        halves = np.hstack([matrix @ pieces.density for matrix in TO_HALVES])
        return self._divide(pieces, units, (pieces.start + pieces.end) / 2, halves)

    def cut(self, pieces: Pieces, units: Array, x: Array) -> Pieces:
        """Divide each piece at a point of its own."""
        at, series = 2 * (x - pieces.start) / (pieces.end - pieces.start) - 1, TO_SERIES @ pieces.density
        sides = nodes_between(-np.ones_like(at), at), nodes_between(at, np.ones_like(at))
        return self._divide(pieces, units, x, np.hstack([chebyshev.chebval(s, series, tensor=False) for s in sides]))

    def is_rough(self, pieces: Pieces, units: Array) -> Array:
        """Whether a piece's density must be evaluated afresh, for want of a polynomial that is true to it."""
        mass, error = pieces.integrate(pieces.density)
        return error > np.maximum(_POLYNOMIAL, self.noise)[units[pieces.owner]] * mass

    def _divide(self, pieces: Pieces, units: Array, at: Array, interpolated: Array) -> Pieces:
        owner, start, end = np.tile(pieces.owner, 2), np.hstack([pieces.start, at]), np.hstack([at, pieces.end])
        x, unit = nodes_between(start, end), units[owner]
        rough = np.flatnonzero(np.tile(self.is_rough(pieces, units), 2))
        if rough.size:
            interpolated[:, rough] = self.at(x[:, rough], unit[rough])[1]
        return Pieces(owner, start, end, self.change.take(unit).place(x), interpolated)
