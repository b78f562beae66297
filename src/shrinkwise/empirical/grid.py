"""Grids of components that cover a table, as finely as its rows can tell them apart."""

from dataclasses import dataclass

import numpy as np

from shrinkwise.common.arrays import Array
from shrinkwise.empirical.cells import moved
from shrinkwise.empirical.ensemble import Ensemble
from shrinkwise.empirical.finite import Problem
from shrinkwise.observations.readings import Readings

_POINTS = 120  # about how many points a grid spends where rows are too precise to get one each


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
    def covering(cls, problem: Problem, base: Ensemble, bandwidth: float = 0.0) -> "Grid":
        """For the rows as they stand once the trends of `base` and the offsets are taken out."""
        cells, pivot = problem.cells, np.array([base.pivot])
        shift, stretch = (part[0] for part in base.movement(problem.sizes, cells.placement))
        readings = moved(cells.readings, pivot + shift, pivot) if shift.any() else cells.readings
        origin = readings.stabilise(readings.family.unlink(pivot))
        values = (readings.stabilise(readings.raw) - origin) / stretch
        order = np.argsort(values)
        values, noise = values[order], (1 / (np.sqrt(readings.precision) * stretch))[order]

        # Each cell asks for a spacing; rounding those to powers of 2 makes the grids of all the cells nest.
        reach, places = len(values) // _POINTS, np.arange(len(values))
        crowding = np.minimum(
            values - values.take(places - reach, mode="clip"), values.take(places + reach, mode="clip") - values
        )
        unit = float(np.median(noise)) * 0.9
        wanted = np.maximum(np.maximum(np.minimum(noise / 2, 4 * crowding + noise / 8), crowding), bandwidth / 2)
        steps = unit * 2.0 ** np.rint(np.log2(wanted / unit))
        rounded = np.rint(values / steps) * steps
        sharp = (steps > noise) | cells.blurred[order]
        # Discrete data pile up on a few values, between which the prior may lie.
        between = np.linspace(values[0], values[-1], 33)
        between = between[(np.abs(between[:, None] - values) < 2 * noise).any(axis=1)]
        points = np.unique(np.concatenate([rounded, between, readings.unseen() - origin]))

        width = np.full(len(points), float(bandwidth))
        needs = np.where(cells.blurred[order], np.maximum(steps, 2 * noise), steps)[sharp]
        for size in np.unique(2.0 ** np.rint(np.log2(needs / unit))):
            near = np.unique(rounded[sharp][2.0 ** np.rint(np.log2(needs / unit)) == size])
            close = (np.abs(points[:, None] - near) < 1.01 * size * unit).any(axis=1)
            width[close] = np.maximum(width[close], 0.6 * size * unit)
        gaps = np.diff(points, prepend=-np.inf, append=np.inf)
        spacing = np.minimum(
            np.maximum(gaps[:-1], gaps[1:]), steps[np.searchsorted(values, points).clip(max=len(values) - 1)] * 4
        )
        return cls(points + origin, spacing, width)

    def refined(self, weights: Array) -> tuple["Grid", Array]:
        """The points that have weight, with close neighbours on either side, and the weights on that grid."""
        kept, sides = np.flatnonzero(weights), np.array([-2, -1, 0, 1, 2])[:, None] / 3
        points = (self.points[kept] + sides * self.spacing[kept]).ravel()
        order = np.argsort(points)
        spacing, width = (np.tile(part[kept], len(sides))[order] for part in (self.spacing / 3, self.width))
        return Grid(points[order], spacing, width), ((sides == 0) * weights[kept]).ravel()[order]

    def offered(self, base: Ensemble, readings: Readings) -> Ensemble:
        """The grid's components, under the trends of `base`."""
        family = readings.family
        low, high = readings.stabilise(np.array(family.support))
        margin = np.maximum(self.width, 1e-5 * min(self.spacing.min(), 1))
        mean = readings.unstabilise(np.clip(self.points, low + margin, high - np.maximum(margin, 1e-6)))
        return base.offering(family.link(mean), self.width**2 / family.slope(mean))
