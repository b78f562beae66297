"""How many of a set of units lie above any value. Each unit is ranked against this, never against other units."""

from dataclasses import dataclass
from functools import cached_property
from typing import Final

import numpy as np
from scipy import special

from shrinkwise.common.arrays import Array
from shrinkwise.distributions.mixture import Mixture
from shrinkwise.distributions.mixture_posterior import MixturePosterior
from shrinkwise.selection.lattice import Lattice

_GROWTH = 1.002  # from either end of the order, a sampled row stands for this share of those before it
_WHOLE = 6000  # rows that are not sampled
_VARIANCE_ROWS = 3000
_SIDES: Final = ("left", "right")


@dataclass(frozen=True, eq=False)
class Sample:
    """Rows in order of their posterior means, each standing for `counts` units."""

    mixture: Mixture
    counts: Array
    is_whole: bool

    @classmethod
    def of(cls, posterior: MixturePosterior, counts: Array) -> "Sample":
        """Every row near either end, and ever fewer toward the middle."""
        rows, order = len(posterior), np.argsort(posterior.moments[0])
        if rows <= _WHOLE:
            return cls(posterior.mixture(order), counts[order], True)
        depths = np.unique(np.floor(_GROWTH ** np.arange(np.log(rows / 2) / np.log(_GROWTH))).astype(np.intp))
        cuts = np.unique([0, *depths, *(rows - depths), rows])
        totals = np.append(0, np.cumsum(counts[order]))
        middles = np.searchsorted(totals, (totals[cuts[1:]] + totals[cuts[:-1]]) / 2, side="right") - 1
        return cls(posterior.mixture(order[np.clip(middles, cuts[:-1], cuts[1:] - 1)]), np.diff(totals[cuts]), False)

    def error(self, ranks: Array) -> Array:
        """About the sd that sampling adds to these ranks."""
        return np.minimum(ranks, self.counts.sum() - ranks) * (0 if self.is_whole else (_GROWTH - 1) / 2)


@dataclass(frozen=True, eq=False)
class PooledSurvival:
    """The expected number of units above a value: a smooth part on a lattice, and steps for sharp components."""

    lattice: Lattice
    smooth: Array
    """The smooth part at the lattice's edges."""
    smooth_total: float
    steps: Array
    """The ascending centres of the sharp components."""
    stepped: Array
    """The units at or above each of those, then 0."""
    at_nodes: Array
    """The number expected above a value drawn from each node. It is NaN until some row needs it."""

    @classmethod
    def of(cls, lattice: Lattice, mixture: Mixture, counts: Array) -> "PooledSurvival":
        places, mass = lattice.place(mixture.components), mixture.weights * counts
        nodes = lattice.around(places.node[~places.sharp])
        survival, held = lattice.survival(nodes), lattice.spread(places, mass * ~places.sharp)[nodes]
        steps, step = np.unique(mixture.components.centre[places.sharp], return_inverse=True)
        stepped = np.append(np.bincount(step, mass[places.sharp])[::-1].cumsum()[::-1], 0.0)
        pooled = cls(lattice, held @ survival, float(held.sum()), steps, stepped, np.full(len(lattice), np.nan))
        pooled._fill(nodes, survival)
        return pooled

    def _fill(self, nodes: Array, survival: Array) -> None:
        above = np.array([self.smooth_total + self.stepped[0], *self.above(self.lattice.edges, ties=0), 0])
        in_bins = (above[1:] + above[:-1]) / 2  # half of those in the same bin are above
        self.at_nodes[nodes] = in_bins[0] + survival @ np.diff(in_bins)

    def above(self, values: Array, *, ties: float) -> Array:
        """The units expected above each value, with this share of those exactly at it."""
        edges, points = self.lattice.edges, self.lattice.points
        ends = 2 * points[0] - edges[0], 2 * points[-1] - edges[-1]
        smooth = np.interp(values, [ends[0], *edges, ends[1]], [self.smooth_total, *self.smooth, 0])
        at_least, beyond = (self.stepped[np.searchsorted(self.steps, values, side)] for side in _SIDES)
        return smooth + beyond + ties * (at_least - beyond)

    def expected_above(self, posterior: MixturePosterior) -> Array:
        """The units expected above each row's true value, counting ties as half."""

        def block(mixture: Mixture) -> Array:
            places = self.lattice.place(mixture.components)
            counts = self.lattice.gather(places, self.at_nodes)
            if (unknown := np.isnan(counts) & ~places.sharp).any():
                nodes = self.lattice.around(places.node[unknown])
                nodes = nodes[np.isnan(self.at_nodes[nodes])]
                self._fill(nodes, self.lattice.survival(nodes))
                counts = self.lattice.gather(places, self.at_nodes)
            if places.sharp.any():
                counts[places.sharp] = self.above(mixture.components.centre[places.sharp], ties=0.5)
            return np.einsum("ij,ij->j", mixture.weights, counts)

        return posterior.summarise(block)

    def thresholds(self, counts: Array) -> Array:
        """Descending values that closely bracket those above which these numbers of units are expected."""
        values, above = self._sketch
        after = np.searchsorted(above, counts)
        crossings = np.interp(counts, above, values)
        jumps = np.diff(above, prepend=0).take(after, mode="clip") > np.ptp(counts) / len(counts)
        sides = [values.take(after[jumps] + side, mode="clip") for side in (-1, 0)]
        found = np.unique(np.concatenate([crossings, *sides]))
        # A step stands for a narrow component, which has passed only some way beyond it.
        return np.union1d(found, (found[1:] + found[:-1]) / 2 if jumps.any() else [])[::-1]

    @cached_property
    def _sketch(self) -> tuple[Array, Array]:
        values = np.unique(np.concatenate([self.lattice.points, self.steps, np.nextafter(self.steps, -np.inf)]))[::-1]
        return values, np.maximum.accumulate(self.above(values, ties=0))


def doubt_per_unit(sample: Sample, values: Array) -> Array:
    """The variance of the number of units above each value, as a share of the binomial variance of such a number.

    It is 1 where all units are alike, and 0 where each is surely on one side. Normal posteriors do for this ratio.
    """
    starts = np.arange(0, len(sample.counts), 1 + len(sample.counts) // _VARIANCE_ROWS)
    (mean, sd), counts = sample.mixture.take(starts).moments(), np.add.reduceat(sample.counts, starts)
    scores = (mean - values[:, None]) / np.maximum(sd, 1e-150)
    above, below = special.ndtr(scores), special.ndtr(-scores)
    return ((above * below) @ counts + 1e-12) / ((above @ counts) * (below @ counts) / counts.sum() + 1e-12)
