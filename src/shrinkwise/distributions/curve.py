"""The continuous part of the distributions of a block of units, tabulated for integration."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.polynomial import chebyshev

from shrinkwise.common.arrays import Array
from shrinkwise.common.search import first_true, golden_minimum
from shrinkwise.distributions.density import Density
from shrinkwise.distributions.pieces import TO_INTEGRAL, TO_SERIES, Pieces, nodes_between, refine

_BOUNDED = 1e3  # a function within this factor of its average size at the end of a tail is not growing
_RESOLVING, _NEGLIGIBLE = 3, 1e-7  # halvings, of the pieces with more than this share of the mass
_MUCH, _SOME = 0.02, 1e-4  # of the mass of a unit's heaviest piece
_NEWTON_STEPS = 60


@dataclass(frozen=True, eq=False)
class Curve:
    """A density and its pieces, in order of unit and then of x. Methods take flat arrays, with each point's unit."""

    density: Density
    pieces: Pieces

    @cached_property
    def first(self) -> Array:
        """The position of each unit's first piece, and last of all the number of pieces."""
        return np.searchsorted(self.pieces.owner, np.arange(len(self.density.log_scale) + 1))

    @cached_property
    def masses(self) -> Array:
        return self.pieces.integrate(self.pieces.density)[0]

    @cached_property
    def mass(self) -> Array:
        """Each unit's whole mass."""
        return np.add.reduceat(self.masses, self.first[:-1]) + sum(tail.integral() for tail in self.density.tails)

    def average(self, f: Callable[[Array, Array], Array], units: Array, given: Array) -> Array:
        """The integral of f(theta, given) times the density.

        A kink or a step costs nothing where theta equals `given`, or its first row.
        """

        def integrand(pieces: Pieces) -> Array:
            values = f(pieces.t, given[..., pieces.owner]) * pieces.density
            return values if np.isfinite(values.sum()) else np.where(pieces.density > 0, values, 0)

        total, size = np.zeros((2, len(units)))
        start, noise = self._cut_at(units, np.atleast_2d(given)[0]), self.density.noise[units]
        for pieces, integrals, final in refine(start, integrand, lambda p: self.density.halve(p, units), noise):
            total += np.bincount(pieces.owner, np.where(final, integrals, 0), len(units))
            size += np.bincount(pieces.owner, np.where(final, np.abs(integrals), 0), len(units))
        for whole in self.density.tails:
            if whole.height[0].any():
                tail = whole.take(units)
                values = f(tail.t, given)
                beyond = tail.integral(values)
                wavering = ~np.isfinite(beyond) & (np.abs(values[0]) <= _BOUNDED * size)  # such as a sine
                total += np.where(wavering, tail.integral() * values[0], beyond)
        return total

    def resolved(self) -> "Curve":
        """With more pieces, so that the density can be interpolated nearly wherever it has mass."""
        units, done, pieces = np.arange(len(self.mass)), [], self.pieces
        for _ in range(_RESOLVING):
            matters = pieces.integrate(pieces.density)[0] > _NEGLIGIBLE * self.mass[pieces.owner]
            rough = matters & self.density.is_rough(pieces, units)
            if not rough.any():
                break
            done.append(pieces.take(np.flatnonzero(~rough)))
            pieces = self.density.halve(pieces.take(np.flatnonzero(rough)), units)
        return Curve(self.density, Pieces.join([*done, pieces]).in_order())

    def _cut_at(self, units: Array, t: Array) -> Pieces:
        """The pieces of each of `units`, owned by its position, with a new edge at t."""
        counts = np.diff(self.first)[units]
        owner = np.repeat(np.arange(len(units)), counts)
        index = np.arange(len(owner)) + (self.first[units] - (counts.cumsum() - counts))[owner]
        x = self.density.change.take(units).locate(t)[owner]
        holds = np.flatnonzero((self.pieces.start[index] < x) & (x < self.pieces.end[index]))
        pieces = replace(self.pieces.take(np.hstack([index, index[holds]])), owner=np.hstack([owner, owner[holds]]))
        if holds.size:
            halves = self.density.cut(pieces.take(holds), units, x[holds])
            places = np.hstack([holds, np.arange(len(index), len(pieces))])
            pieces.start[places], pieces.end[places] = halves.start, halves.end
            pieces.t[:, places], pieces.density[:, places] = halves.t, halves.density
        return pieces

    def mass_beside(self, t: Array, units: Array, side: int) -> Array:
        """The mass below t for side 0, and above it for side 1."""
        change = self.density.change.take(units)
        x = change.locate(np.clip(t, change.low, change.high))
        piece = self._search(self.pieces.end, x, units)
        start, end = self.pieces.start[piece], self.pieces.end[piece]
        x = np.clip(x, start, end)
        part = self.density.pieces(units, *((x, end) if side else (start, x)))
        near, far = (self.density.tails[which].take(units) for which in (side, 1 - side))
        within = self._running[side][piece] - self.masses[piece] + part.integrate(part.density)[0]
        return np.maximum(within, 0) + near.beyond(t) + (far.integral() - far.beyond(t))

    def reaching(self, mass: Array, units: Array) -> Array:
        """The point with this mass below it."""
        lower, upper = (tail.take(units) for tail in self.density.tails)
        inner, rest = mass - lower.integral(), self.mass[units] - mass
        piece = self._search(self._running[0], inner, units)
        start, half = self.pieces.start[piece], (self.pieces.end[piece] - self.pieces.start[piece]) / 2
        wanted = np.clip(inner - (self._running[0] - self.masses)[piece], 0, self.masses[piece])
        position = _solve(self.pieces.density[:, piece] * half, wanted, self.masses[piece])
        t = self.density.change.take(units).place(start + half * (position + 1))
        return np.where(inner <= 0, lower.leaving(mass), np.where(rest <= upper.integral(), upper.leaving(rest), t))

    @cached_property
    def _running(self) -> tuple[Array, Array]:
        """The mass of each piece with those below it, and with those above it."""
        place = np.arange(len(self.pieces)) - self.first[self.pieces.owner], self.pieces.owner
        table = np.zeros((np.diff(self.first).max(), len(self.first) - 1))
        table[place] = self.masses
        return table.cumsum(axis=0)[place], table[::-1].cumsum(axis=0)[::-1][place]

    def _search(self, rising: Array, value: Array, units: Array) -> Array:
        """The unit's first piece at which `rising` reaches the value, or else its last."""
        return first_true(lambda piece: rising[piece] >= value, self.first[units], self.first[units + 1] - 1)

    def detail(self) -> Array:
        """Half the length in theta of the shortest piece that holds much of the mass."""
        lengths = np.where(self.masses > _MUCH * self._heaviest, self.pieces.t[-1] - self.pieces.t[0], np.inf)
        return np.minimum.reduceat(lengths, self.first[:-1]) / 2

    @property
    def _heaviest(self) -> Array:
        """For each piece, the greatest mass of a piece of its unit."""
        return np.maximum.reduceat(self.masses, self.first[:-1])[self.pieces.owner]

    def landmarks(self, count: int) -> Array:
        """Points that give each piece with some mass an equal share, since pieces crowd where there is detail."""
        pieces = self.pieces
        kept = np.flatnonzero(self.masses >= _SOME * self._heaviest)
        counts = np.bincount(pieces.owner[kept])
        wanted = np.maximum(count, 2 * counts)
        steps = np.minimum((np.arange(wanted.max())[:, None] + 0.5) / wanted, 1 - 0.5 / wanted) * counts
        piece = kept[counts.cumsum() - counts + steps.astype(int)]
        return self.density.change.place(pieces.start[piece] + steps % 1 * (pieces.end - pieces.start)[piece])

    def peak(self) -> Array:
        """The point of highest density in theta: the best node, polished between its neighbours."""
        pieces, change, kernel = self.pieces, self.density.change, self.density.kernel
        x, units = nodes_between(pieces.start, pieces.end), np.arange(len(self.mass))
        heights = np.nan_to_num(pieces.density / change.take(pieces.owner).slope(x, pieces.t))
        piece = np.lexsort([-heights.max(axis=0), pieces.owner])[self.first[:-1]]
        best, reach = x[heights[:, piece].argmax(axis=0), piece], (pieces.end - pieces.start)[piece] / 8
        polished = golden_minimum(lambda x: -kernel.log_height(change.place(x), units), best - reach, best + reach)
        found = change.place(polished)
        lower, upper = (tail.t[0] for tail in self.density.tails)
        tried = np.stack([lower, upper, found, change.place(best)])
        winner = (kernel.log_height(tried, units) + np.array([[1e-12], [1e-12], [0], [0]])).argmax(axis=0)
        return np.choose(winner, [change.low, change.high, found, tried[-1]])


def _solve(density: Array, wanted: Array, mass: Array) -> Array:
    """Where in [-1, 1] the integral of a polynomial, given at the nodes, reaches `wanted`: safeguarded Newton."""
    series, integral = TO_SERIES @ density, TO_INTEGRAL @ density
    low, high, position = -np.ones(len(wanted)), np.ones(len(wanted)), np.nan_to_num(2 * wanted / mass - 1)
    for _ in range(_NEWTON_STEPS):
        gap = chebyshev.chebval(position, integral, tensor=False) - wanted
        done = ~(np.abs(gap) > 1e-13 * mass)
        if done.all():
            break
        low, high = np.where(gap < 0, position, low), np.where(gap < 0, high, position)
        step = position - gap / chebyshev.chebval(position, series, tensor=False)
        position = np.where(done, position, np.where((step > low) & (step < high), step, (low + high) / 2))
    return position
