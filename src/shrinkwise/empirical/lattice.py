"""Quantiles of very many rows, interpolated between those of a lattice of possible rows.

What is interpolated is the quantile itself, or its distance from the mean in sds, whichever does better in a
cell of the lattice. Each cell is checked against the cdf at five inner points, and the rows of a cell that
fails are solved one by one.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy import special

from shrinkwise.common.arrays import Array
from shrinkwise.common.threads import blocks, thread_map
from shrinkwise.distributions.mixture import Mixture
from shrinkwise.distributions.mixture_posterior import MixturePosterior
from shrinkwise.distributions.quantiles import mixture_quantile

FEWEST_ROWS = 20_000
_TOLERANCE, _TAIL_TOLERANCE = 4e-4, 0.02  # in probability, and as a share of the smaller tail
# The inner points, as shares of a cell's two sides. Off the diagonals, where opposite bends cancel.
_CHECKED = np.array([[0.5, 0.08, 0.55, 0.92, 0.3], [0.08, 0.5, 0.6, 0.3, 0.92]])
_ROWS_PER_CELL = 5  # about what a cell costs

Lookup = Callable[[Array, Array], MixturePosterior]


def lattice_quantiles(posterior: MixturePosterior, first: Array, second: Array, at: Lookup, q: Array) -> Array:
    """Shape (len(q), rows), for rows with these coordinates. `at` gives the posterior of any coordinates."""
    ordered, count = thread_map(np.sort, [first, second]), np.clip(np.sqrt(len(first)) / 6.5, 30, 500)
    # A coordinate with few values leaves room for more nodes along the other.
    room = [min(count / len(_nodes(values, count)), 4) for values in ordered[::-1]]
    down, across = thread_map(lambda k: _Axis.of((first, second)[k], ordered[k], count * room[k] ** 1.5), [0, 1])
    lattice = _Lattice.of(down, across, at)
    if not lattice.corners.size:
        return np.array([rough_quantile(posterior, level) for level in q])
    return np.array([lattice.quantile(posterior, level) for level in q])


def rough_quantile(posterior: MixturePosterior, level: float, start: Array | None = None) -> Array:
    """With a cdf within about 1e-4 of `level`."""

    def solve(mixture: Mixture, rows: slice) -> Array:
        return mixture_quantile(
            mixture, np.full(len(mixture), level), None if start is None else start[rows], rough=True
        )

    return posterior.map_blocks(solve, cost=0.25)  # most of the work is on the few components near the quantile


@dataclass(frozen=True, eq=False)
class _Axis:
    """Nodes at quantiles of a coordinate, closer together in its tails. The last is there twice."""

    nodes: Array
    discrete: Array
    """For each step between nodes, whether every value in it is at its start."""
    step: Array
    along: Array
    """Each row's step, and how far along it the row lies."""

    @classmethod
    def of(cls, values: Array, ordered: Array, count: float) -> "_Axis":
        nodes = _nodes(ordered, count)
        step, nodes = np.searchsorted(nodes, values, side="right") - 1, np.append(nodes, nodes[-1])
        discrete = np.searchsorted(ordered, nodes[:-1], "right") >= np.searchsorted(ordered, nodes[1:])
        return cls(nodes, discrete, step, (values - nodes[step]) / np.maximum(np.diff(nodes), 1e-300)[step])

    def inside(self, steps: Array, shares: Array) -> tuple[Array, Array]:
        """Points at these shares of each step, and the shares used, both of shape (shares, steps)."""
        along = shares[:, None] * ~self.discrete[steps]
        return self.nodes[steps] + along * np.diff(self.nodes)[steps], along


@dataclass(frozen=True, eq=False)
class _Lattice:
    """The cells that hold enough rows to be worth their cost."""

    cell: Array
    """Each row's cell, or -1."""
    along: tuple[Array, Array]
    nodes: MixturePosterior
    corners: Array
    """The four nodes of each cell."""
    checks: MixturePosterior
    checks_along: tuple[Array, Array]

    @classmethod
    def of(cls, down: _Axis, across: _Axis, at: Lookup) -> "_Lattice":
        width = len(across.nodes)
        place = down.step * width + across.step
        filled = np.bincount(place) > _ROWS_PER_CELL
        cells = np.flatnonzero(filled)
        nodes, corners = np.unique((cells + np.array([0, 1, width, width + 1])[:, None]).ravel(), return_inverse=True)
        first, first_along = down.inside(cells // width, _CHECKED[0])
        second, second_along = across.inside(cells % width, _CHECKED[1])
        return cls(
            np.where(filled, np.cumsum(filled) - 1, -1)[place],
            (down.along, across.along),
            at(down.nodes[nodes // width], across.nodes[nodes % width]),
            corners.reshape(4, -1),
            at(first.ravel(), second.ravel()),
            (first_along, second_along),
        )

    def quantile(self, posterior: MixturePosterior, level: float) -> Array:
        table, standardised, sound = self._cells(level)
        result, (mean, sd) = np.empty(len(posterior)), posterior.moments

        def interpolate(rows: slice) -> None:
            cell = self.cell[rows]
            value = _blend(table.take(cell, axis=1), self.along[0][rows], self.along[1][rows])
            result[rows] = np.where(standardised[cell], mean[rows] + sd[rows] * value, value)

        thread_map(interpolate, blocks(len(result), 2**15))
        failed = np.flatnonzero(~sound[self.cell])
        result[failed] = rough_quantile(posterior.take(failed), level, result[failed])
        return result

    def _cells(self, level: float) -> tuple[Array, Array, Array]:
        """For each cell, and then for none: the values at its corners, whether they are in sds, and if it passed."""
        plain, (mean, sd) = rough_quantile(self.nodes, level), self.nodes.moments
        plain, standard = plain[self.corners], ((plain - mean) / np.maximum(sd, 1e-300))[self.corners]
        guesses = np.array([_blend(values[:, None], *self.checks_along).ravel() for values in (plain, standard)])
        guesses[1] = self.checks.moments[0] + self.checks.moments[1] * guesses[1]
        reached = self.checks.map_blocks(
            lambda mixture, rows: np.array([mixture.rough_cdf(t) for t in guesses[:, rows]])
        )
        errors = np.abs(reached - level).reshape(2, _CHECKED.shape[1], -1).max(axis=1)
        errors[0, np.ptp(plain, axis=0) == 0] = 0  # a point mass holds all four corners
        standardised = errors[1] < errors[0]
        sound = errors.min(axis=0) < min(_TOLERANCE, _TAIL_TOLERANCE * min(level, 1 - level))
        table = np.hstack([np.where(standardised, standard, plain), np.full((4, 1), np.nan)])
        return table, np.append(standardised, False), np.append(sound, False)


def _nodes(ordered: Array, count: float) -> Array:
    levels = special.ndtr(np.linspace(-1, 1, int(count)) * special.ndtri(1 - 30 / len(ordered)))
    return np.unique([ordered[0], *ordered[(levels * len(ordered)).astype(int)], ordered[-1]])


def _blend(corners: Array, down: Array, across: Array) -> Array:
    top, bottom = corners[0] + across * (corners[1] - corners[0]), corners[2] + across * (corners[3] - corners[2])
    return top + down * (bottom - top)
