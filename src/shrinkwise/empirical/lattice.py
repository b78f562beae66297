"""Quantiles of very many rows, interpolated between those of a lattice of possible rows.

What is interpolated is the quantile itself, or its distance from the mean in sds, whichever does better in a
cell of the lattice. Each cell is checked against the exact cdf at two inner points, and the rows of a cell that
fails are solved exactly.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy import special

from shrinkwise.common.arrays import Array
from shrinkwise.common.threads import blocks, thread_map
from shrinkwise.distributions.mixture_posterior import MixturePosterior
from shrinkwise.distributions.quantiles import mixture_quantile

FEWEST_ROWS = 20_000
_TOLERANCE, _TAIL_TOLERANCE = 4e-4, 0.01  # in probability, and as a share of the smaller tail
_CHECKED = np.array([[0.3, 0.7], [0.7, 0.3]])  # the inner points, as shares of a cell's two sides
_CORNERS = np.array([[0, 0, 1, 1], [0, 1, 0, 1]])


def lattice_quantiles(
    posterior: MixturePosterior, first: Array, second: Array, at: Callable[[Array, Array], MixturePosterior], q: Array
) -> Array:
    """Shape (len(q), rows), for rows with these coordinates. `at` gives the posterior of any coordinates."""
    axes = [_Axis.of(first), _Axis.of(second)]
    shape = tuple(len(axis.nodes) for axis in axes)
    (row, down), (column, across) = thread_map(lambda axis: axis.locate(), axes)
    cell = row * shape[1] + column
    # A cell costs about as much as three rows.
    cells = np.flatnonzero(np.bincount(cell, minlength=shape[0] * shape[1]) > 3)
    corners = cells + (_CORNERS[0] * shape[1] + _CORNERS[1])[:, None]
    nodes, corner_nodes = np.unique(corners, return_inverse=True)
    on_nodes = at(*(axis.nodes[index] for axis, index in zip(axes, np.unravel_index(nodes, shape), strict=True)))
    exact = on_nodes.quantile(q[:, None])
    scores = (exact - on_nodes.moments[0]) / np.maximum(on_nodes.moments[1], 1e-300)
    inside = [
        axis.inside(index, shares)
        for axis, index, shares in zip(axes, np.unravel_index(cells, shape), _CHECKED, strict=True)
    ]
    checks = at(inside[0][0].ravel(), inside[1][0].ravel())

    results = np.empty((len(q), len(posterior)))
    for result, level, *by_node in zip(results, q, exact, scores, strict=True):
        plain, standard = (values[corner_nodes.reshape(corners.shape)] for values in by_node)
        guesses = [_blend(values[:, None], inside[0][1], inside[1][1]).ravel() for values in (plain, standard)]
        guesses[1] = checks.moments[0] + checks.moments[1] * guesses[1]
        errors = np.abs(checks.cdf(np.array(guesses)) - level).reshape(2, 2, -1).max(axis=1)
        errors[0, np.ptp(plain, axis=0) == 0] = 0  # a point mass holds all four corners
        table, standardised, sound = (
            np.full((4, shape[0] * shape[1]), np.nan),
            *np.zeros((2, shape[0] * shape[1]), bool),
        )
        standardised[cells] = errors[1] < errors[0]
        sound[cells] = errors.min(axis=0) < min(_TOLERANCE, _TAIL_TOLERANCE * min(level, 1 - level))
        table[:, cells] = np.where(standardised[cells], standard, plain)
        for rows in blocks(len(result), 2**15):
            value, (mean, sd) = _blend(table[:, cell[rows]], down[rows], across[rows]), posterior.moments[:, rows]
            result[rows] = np.where(standardised[cell[rows]], mean + sd * value, value)
        _polish(posterior, level, result, np.flatnonzero(~sound[cell]))
    return results


def _polish(posterior: MixturePosterior, level: float, result: Array, rows: Array) -> None:
    start = result[rows]
    result[rows] = posterior.take(rows).map_blocks(
        lambda mixture, some: mixture_quantile(mixture, np.full(len(mixture), level), start[some])
    )


def _blend(corners: Array, down: Array, across: Array) -> Array:
    top, bottom = corners[0] + across * (corners[1] - corners[0]), corners[2] + across * (corners[3] - corners[2])
    return top + down * (bottom - top)


@dataclass(frozen=True, eq=False)
class _Axis:
    """Nodes at quantiles of a coordinate, closer together in its tails. The last is there twice."""

    values: Array
    nodes: Array
    discrete: Array
    """For each step between nodes, whether every value in it is at its start."""

    @classmethod
    def of(cls, values: Array) -> "_Axis":
        ordered, count = np.sort(values), int(np.clip(np.sqrt(len(values)) / 9, 30, 400))
        levels = special.ndtr(np.linspace(-1, 1, count) * special.ndtri(1 - 30 / len(values)))
        nodes = np.unique([ordered[0], *ordered[(levels * len(values)).astype(int)], ordered[-1]])
        nodes = np.append(nodes, nodes[-1])
        return cls(values, nodes, np.searchsorted(ordered, nodes[:-1], "right") >= np.searchsorted(ordered, nodes[1:]))

    def locate(self) -> tuple[Array, Array]:
        """Each value's step, and how far along it the value lies."""
        step = np.searchsorted(self.nodes[:-1], self.values, side="right") - 1
        return step, (self.values - self.nodes[step]) / np.maximum(np.diff(self.nodes), 1e-300)[step]

    def inside(self, steps: Array, shares: Array) -> tuple[Array, Array]:
        """Points at these shares of each step, and the shares used, both of shape (shares, steps)."""
        along = shares[:, None] * ~self.discrete[steps]
        return self.nodes[steps] + along * np.diff(self.nodes)[steps], along
