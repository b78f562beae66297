"""Rows so far from all the others that they say nothing about them: a typing slip, a code, a unit of another kind.

They are left out of the fit. A wide component of next to no weight then lets each keep its own value, and moves no
other row, not even one without data.
"""

from dataclasses import replace

import numpy as np

from shrinkwise.common.arrays import Array
from shrinkwise.common.order import quantiles
from shrinkwise.empirical.cells import Cells
from shrinkwise.empirical.mixing import MixingDistribution
from shrinkwise.latent.working import is_unbounded
from shrinkwise.observations.row_likelihoods import Likelihoods

GAP = 30.0  # a wild row is this many times as far from the median as any tame one
_MOST_SHARE = 0.03  # of the rows, and two besides; more are a part of the table, and not strays
_FEWEST_ROWS = 6
_NOISE = 4.0  # sds of a row's own noise that do not count toward its distance
_SWAY = 1e-8  # the share of the prior's variance that their component may add

Fence = tuple[float, ...]
"""A centre, and the distance from it beyond which a row is wild."""


def find_fence(cells: Cells) -> Fence | None:
    """None unless some rows are wild."""
    likelihoods, counts = cells.likelihoods, cells.counts
    if cells.total < _FEWEST_ROWS:
        return None
    centre = float(quantiles(likelihoods.raw, counts, 0.5))
    distance = distances(likelihoods, centre)
    noise = np.sqrt(likelihoods.family.variance_function(likelihoods.softened()) / likelihoods.precision)
    usual = quantiles(np.abs(likelihoods.raw - centre) + noise, counts, 0.9 if cells.total > 20 else 0.5)
    order = np.argsort(-distance)
    far, next_in = distance[order[:-1]], np.maximum(distance[order[1:]], usual)
    gaps = np.flatnonzero((far > GAP * next_in) & (np.cumsum(counts[order[:-1]]) <= 2 + _MOST_SHARE * cells.total))
    return (centre, float(np.sqrt(far[gaps[-1]] * next_in[gaps[-1]]))) if len(gaps) else None


def is_wild(likelihoods: Likelihoods, fence: Fence | None) -> Array:
    if fence is None:
        return np.zeros(len(likelihoods), bool)
    with np.errstate(divide="ignore", invalid="ignore"):
        return distances(likelihoods, fence[0]) > fence[1]


def distances(likelihoods: Likelihoods, centre: float) -> Array:
    """Of the raw estimates from `centre`, less what noise could explain."""
    noise = np.sqrt(likelihoods.family.variance_function(likelihoods.raw) / likelihoods.precision)
    return np.maximum(np.abs(likelihoods.raw - centre) - _NOISE * noise, 0)


def with_wild(prior: MixingDistribution, wild: Likelihoods, fence: Fence) -> MixingDistribution:
    """`prior`, and a component about the farthest of the `wild` rows that is wide enough for them all."""
    distance = np.abs(wild.raw - fence[0])
    farthest, reach = wild.linked()[0][distance.argmax()], distance.max()
    component = MixingDistribution.single(float(farthest), float(4 * reach**2) if is_unbounded(wild) else 1.0)
    return MixingDistribution.join(
        [prior, replace(component, weights=np.array([_SWAY * (fence[1] / GAP / reach) ** 2]))]
    )
