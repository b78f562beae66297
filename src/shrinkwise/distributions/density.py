"""A density in the coordinate of a chart, and how to divide its pieces."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.polynomial import chebyshev

from shrinkwise.common.arrays import Array
from shrinkwise.distributions.change_of_variable import ChangeOfVariable
from shrinkwise.distributions.kernel import Kernel
from shrinkwise.distributions.pieces import TO_HALVES, TO_SERIES, Pieces, nodes_between
from shrinkwise.distributions.tails import Tail

_POLYNOMIAL = 1e-7  # the relative error below which a piece's density is interpolated instead of evaluated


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
