"""Grids of components that cover a table, as finely as its rows can tell them apart."""

from dataclasses import dataclass

import numpy as np

from shrinkwise.common.arrays import Array
from shrinkwise.empirical.cells import moved
from shrinkwise.empirical.finite import Problem
from shrinkwise.empirical.mixing import MixingDistribution
from shrinkwise.observations.row_likelihoods import Likelihoods

_MOST_POINTS, _FEW_CELLS = 700, 600
_CROWD = 120  # where points must be saved, a cell shares them with 1 / _CROWD of all the cells


@dataclass(frozen=True, eq=False)
class Grid:
    """Sorted `points` on the scale where noise is constant, each with its `spacing` and its component's `width`.

    A width of 0 is a point mass. Point masses would pull rows that are far more precise than the spacing onto
    the grid, so near such rows the components are as wide as the gaps.
    """

    points: Array
    spacing: Array
    width: Array

    @classmethod
    def covering(cls, problem: Problem, base: MixingDistribution, bandwidth: float = 0.0) -> "Grid":
        """For the rows as they stand once the trends of `base` and the offsets are taken out."""
        origin, values, noise, blurred = _positions(problem, base)
        steps = _steps(values, np.maximum(2 * noise * blurred, 0.5 * bandwidth or 0.6 * noise))
        rounded = np.rint(values / steps) * steps
        # Few or discrete values leave gaps in which the prior may lie.
        between = np.linspace(values[0], values[-1], 81)
        between = (
            between[(np.abs(between[:, None] - values) < 2 * noise).any(axis=1)]
            if len(values) < _FEW_CELLS
            else values[:0]
        )
        points = np.unique(np.concatenate([rounded, between, problem.cells.likelihoods.unseen() - origin]))

        width, sharp = np.full(len(points), float(bandwidth)), blurred | (steps > 3 * noise)
        for step in np.unique(steps[sharp]):
            near = np.unique(rounded[sharp & (steps == step)])
            close = (np.abs(points[:, None] - near) < 1.01 * step).any(axis=1)
            width[close] = np.maximum(width[close], 0.6 * step)
        if width.any():  # quantiles are far quicker to find among components of one sort
            width = np.maximum(width, 0.01 * steps.min())
        gaps, nearest = np.diff(points, prepend=-np.inf, append=np.inf), np.searchsorted(values, points)
        return cls(
            points + origin, np.minimum(np.maximum(gaps[:-1], gaps[1:]), 2 * steps.take(nearest, mode="clip")), width
        )

    def refined(self, weights: Array) -> tuple["Grid", Array]:
        """The points that have weight, with close neighbours on either side, and the weights on that grid."""
        kept, sides = np.flatnonzero(weights), np.array([-2, -1, 0, 1, 2])[:, None] / 3
        points = (self.points[kept] + sides * self.spacing[kept]).ravel()
        order = np.argsort(points)
        spacing, width = (np.tile(part[kept], len(sides))[order] for part in (self.spacing / 3, self.width))
        return Grid(points[order], spacing, width), ((sides == 0) * weights[kept]).ravel()[order]

    def merged(self, weights: Array) -> tuple["Grid", Array]:
        """Neighbours that both have weight stand for one point between them. That point, and their total weight."""
        kept = np.flatnonzero(weights)
        run = np.append(0, np.cumsum(np.diff(self.points[kept]) > 1.5 * self.spacing[kept[1:]]))
        total = np.bincount(run, weights[kept])
        parts = (
            np.bincount(run, weights[kept] * part[kept]) / total for part in (self.points, self.spacing, self.width)
        )
        return Grid(*parts), total

    def offered(self, base: MixingDistribution, likelihoods: Likelihoods) -> MixingDistribution:
        """The grid's components, under the trends of `base`."""
        family = likelihoods.family
        low, high = likelihoods.stabilise(np.array(family.support))
        margin = np.maximum(self.width, 1e-5 * min(self.spacing.min(), 1))
        mean = likelihoods.unstabilise(np.clip(self.points, low + margin, high - np.maximum(margin, 1e-6)))
        return base.offering(family.link(mean), self.width**2 / family.variance_function(mean))


def _positions(problem: Problem, base: MixingDistribution) -> tuple[Array, Array, Array, Array]:
    """The pivot; then, in ascending order, each cell's distance from it, its noise, and whether it is blurred."""
    cells, pivot = problem.cells, np.array([base.pivot])
    shift, stretch = (part[0] for part in base.movement(problem.sizes, cells.predictor))
    likelihoods = moved(cells.likelihoods, pivot + shift, pivot) if shift.any() else cells.likelihoods
    origin = likelihoods.stabilise(likelihoods.family.unlink(pivot))
    values = (likelihoods.stabilise(likelihoods.raw) - origin) / stretch
    order = np.argsort(values)
    return origin, values[order], (1 / (np.sqrt(likelihoods.precision) * stretch))[order], cells.blurred[order]


def _steps(values: Array, wanted: Array) -> Array:
    """Each cell's spacing: what it wants if the points allow, as a power of 2 so that all the cells' grids nest."""
    reach, places, unit = 1 + len(values) // _CROWD, np.arange(len(values)), 0.9 * np.median(wanted)
    crowding = np.minimum(*(np.abs(values.take(places + side, mode="clip") - values) for side in (-reach, reach)))
    for share in 2.0 ** np.array([-np.inf, -4, -3, -2, -1, 0]):
        steps = unit * 2.0 ** np.rint(np.log2(np.maximum(wanted, share * crowding) / unit))
        if len(np.unique(np.rint(values / steps) * steps)) <= _MOST_POINTS:
            break
    return steps
