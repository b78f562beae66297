"""The chance of being among the k highest, or lowest.

Lower a threshold past the k-th place. A unit is in the top k if, at the moment the threshold passes its value, fewer
than k others are above. The number of others is a sum of independent trials, for which a binomial with the same
mean and variance stands in.
"""

import numpy as np
from scipy import special

from shrinkwise.common.arrays import Array
from shrinkwise.distributions.mixture import Mixture
from shrinkwise.distributions.mixture_posterior import MixturePosterior
from shrinkwise.selection.blocks import summarise
from shrinkwise.selection.crowd import Crowd, Sample, doubt_per_unit

_THRESHOLDS, _MOMENTS = 32, 128  # where posteriors are evaluated, and the finer steps between
_SLACK = 0.01  # as a share of k, for the crowd's own error
_CONTENDERS = 1500  # rows that are followed closely; the others are taken to cross in step with the crowd


def chance_in_top(
    posterior: MixturePosterior, counts: Array, sample: Sample, crowd: Crowd, k: int, *, lowest: bool
) -> Array:
    """Each row stands for `counts` units. Ties are broken at random."""
    total = counts.sum()
    if k >= total:
        return np.ones(len(posterior))
    near = crowd.thresholds(np.array([total - k if lowest else k]) + np.array([-0.5, 0.5]))
    doubt = doubt_per_unit(sample, near).max()
    reach = 4 * np.sqrt(doubt * min(k, total - k)) + 2 + 2 * doubt + _SLACK * min(k, total - k)
    depths = np.linspace(np.sqrt(max(k - reach, 0.002)), np.sqrt(min(k + reach, total - 0.002)), _THRESHOLDS) ** 2
    thresholds = crowd.thresholds(total - depths)[::-1] if lowest else crowd.thresholds(depths)

    def passed(rows: MixturePosterior, at: Array) -> Array:
        tail = Mixture.cdf if lowest else Mixture.sf
        return summarise(rows, lambda mixture: np.array([tail(mixture, value) for value in at]))

    first, last = passed(posterior, thresholds[[0, -1]])
    close = np.sort(np.argsort(first - last, kind="stable")[:_CONTENDERS])
    rest = counts.copy()
    rest[close] = 0
    expected = crowd.above(thresholds, ties=0)
    progress = (expected - expected[0]) / (expected[-1] - expected[0] or 1)
    # Before the first threshold nobody has passed, and after the last everybody has.
    path = np.vstack([np.zeros(len(close)), passed(posterior.take(close), thresholds), np.ones(len(close))])
    others = np.array([np.ones(len(first)), first, last - first])
    blend = np.vstack([[0, 0, 0], np.column_stack([0 * progress, 1 + 0 * progress, progress]), [1, 0, 0]])

    path, blend = _even_steps(path @ counts[close] + blend @ (others @ rest), depths, path, blend)
    during, blended = (path[1:] + path[:-1]) / 2, (blend[1:] + blend[:-1]) / 2
    mean = during @ counts[close] + blended @ (others @ rest)
    squares = during**2 @ counts[close] + ((blended @ ((others * rest) @ others.T)) * blended).sum(axis=1)
    chances = (_fewer_than(k, mean, squares) @ np.diff(blend, axis=0)) @ others
    without_own = _fewer_than(k, mean[:, None] - during, squares[:, None] - during**2)
    chances[close] = (without_own * np.diff(path, axis=0)).sum(axis=0)
    return np.clip(chances, 0, 1)


def _even_steps(counts: Array, depths: Array, *paths: Array) -> list[Array]:
    """The paths, along which these many units have passed, with more steps where the k-th place may fall."""
    wanted = np.linspace(depths[0], depths[-1], _MOMENTS)
    steps = np.arange(len(counts))
    at = np.union1d(np.interp(wanted, np.maximum.accumulate(counts), steps), steps)
    before = np.minimum(at.astype(np.intp), len(counts) - 2)
    return [path[before] + (at - before)[:, None] * (path[before + 1] - path[before]) for path in paths]


def _fewer_than(k: int, mean: Array, squares: Array) -> Array:
    """The chance of fewer than k successes, in trials whose chances and squared chances have these sums."""
    mean = np.maximum(mean, 1e-12)
    chance = np.clip(squares / mean, 1e-9, 1 - 1e-9)
    return special.betainc(np.maximum(mean / chance - (k - 1), 1e-300), k, 1 - chance)
