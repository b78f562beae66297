"""Densities as polynomial pieces, and adaptive Clenshaw-Curtis quadrature on many of them at once.

The rule includes both ends of a piece, so that a step or a kink cannot hide between two pieces.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, fields

import numpy as np
from numpy.polynomial import chebyshev

from shrinkwise.common.arrays import Array

DEGREE = 16
# The ends are set in by a hair, so that a step exactly between two pieces disturbs neither.
NODES = -np.cos(np.linspace(0, np.pi, DEGREE + 1)) * (1 - 1e-12)
TO_SERIES = np.linalg.inv(chebyshev.chebvander(NODES, DEGREE))
TO_INTEGRAL = chebyshev.chebint(TO_SERIES, lbnd=-1)
WEIGHTS = TO_INTEGRAL.sum(axis=0)
TO_HALVES = [chebyshev.chebvander((NODES + side) / 2, DEGREE) @ TO_SERIES for side in (-1, 1)]
_SUMMARY = np.vstack([WEIGHTS, TO_SERIES[-3:]])

_TOLERANCE = 1e-8  # on the last terms of a piece's series, as a share of the whole; the integral is far more accurate
_STRICTEST = 1e-13  # which that falls to as pieces are halved, since there the integrand is not smooth
_DEEPEST = 80  # halvings
_MOST_OPEN = 512  # unfinished pieces of one integral, beyond which what remains is taken to be noise
_ROUNDING = 4 * np.finfo(float).eps


@dataclass(frozen=True, eq=False)
class Pieces:
    """Intervals of x, each of one `owner`, with theta and the density in x at their nodes: shape (nodes, pieces)."""

    owner: Array
    start: Array
    end: Array
    t: Array
    density: Array

    def __len__(self) -> int:
        return len(self.owner)

    def take(self, index: Array) -> "Pieces":
        return Pieces(*(getattr(self, field.name).take(index, axis=-1) for field in fields(self)))

    def in_order(self) -> "Pieces":
        return self.take(np.lexsort([self.start, self.owner]))

    @staticmethod
    def join(parts: list["Pieces"]) -> "Pieces":
        return Pieces(*(np.concatenate([getattr(part, f.name) for part in parts], axis=-1) for f in fields(Pieces)))

    def integrate(self, values: Array) -> tuple[Array, Array]:
        """The integral over each piece of a function with these values at the nodes, and a bound on its error."""
        summary, half = _SUMMARY @ values, (self.end - self.start) / 2
        return summary[0] * half, np.abs(summary[1:]).sum(axis=0) * half


def nodes_between(start: Array, end: Array) -> Array:
    return (start + end) / 2 + NODES[:, None] * ((end - start) / 2)


def refine(
    pieces: Pieces, integrand: Callable[[Pieces], Array], halve: Callable[[Pieces], Pieces], noise: Array
) -> Iterator[tuple[Pieces, Array, Array]]:
    """Halve pieces until `integrand` is resolved. Each round gives its pieces, their integrals, and which are final.

    `noise` is the relative rounding error of each owner's density.
    """
    owners, settled = len(noise), np.zeros(len(noise))
    for depth in range(_DEEPEST + 1):
        values = integrand(pieces)
        integrals, errors = pieces.integrate(values)
        sizes = np.abs(integrals)
        whole = settled + np.bincount(pieces.owner, sizes, owners)
        tolerance = np.maximum(max(_TOLERANCE / 2**depth, _STRICTEST), noise)
        rough = np.flatnonzero(errors > (tolerance * whole)[pieces.owner])
        rough = rough[errors[rough] > _rounding_error(pieces, values, rough)]
        crowded = np.bincount(pieces.owner[rough], minlength=owners) > (_MOST_OPEN if depth < _DEEPEST else 0)
        rough = rough[~crowded[pieces.owner[rough]]]
        final = np.ones(len(pieces), bool)
        final[rough] = False
        yield pieces, integrals, final
        if not rough.size:
            return
        settled += np.bincount(pieces.owner, sizes * final, owners)
        pieces = halve(pieces.take(rough))


def _rounding_error(pieces: Pieces, values: Array, which: Array) -> Array:
    """The error that comes from rounding the nodes, which no halving removes."""
    first, last, start, end = pieces.t[0, which], pieces.t[-1, which], pieces.start[which], pieces.end[which]
    coarseness = np.maximum(np.minimum(np.abs(first), np.abs(last)) / (last - first), np.abs(end) / (end - start))
    return _ROUNDING * np.minimum(coarseness, 1e15) * np.ptp(values[:, which], axis=0) * (end - start)
