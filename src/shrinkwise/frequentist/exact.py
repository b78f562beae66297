"""Intervals that need no simulation: Neyman's, and Jeffreys' where the problem reduces to one parameter.

All assume normal data, except those of a proportion, a rate and the median.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy import special

from shrinkwise.common.arrays import Array
from shrinkwise.common.errors import InputError
from shrinkwise.frequentist import fisher
from shrinkwise.frequentist.comparison import NO_MODEL
from shrinkwise.frequentist.interval import Interval
from shrinkwise.frequentist.named import NAMED
from shrinkwise.sampling.normal_moments import moments_of

Limits = Callable[[Array, float], Interval]
"""From a table of shape (rows, columns), and a level."""


def binomial_limits(successes: Array, trials: Array, level: float) -> Interval:
    """Clopper and Pearson's limits, which are exactly 0 with no successes and exactly 1 with no failures."""
    tail, failures = (1 - level) / 2, trials - successes
    return Interval(
        np.where(successes > 0, special.betaincinv(successes, failures + 1, tail), 0),
        np.where(failures > 0, special.betainccinv(successes + 1, failures, tail), 1),
    )


def poisson_limits(events: Array, exposure: Array, level: float) -> Interval:
    """Garwood's limits for a rate."""
    tail = (1 - level) / 2
    return Interval(
        np.where(events > 0, special.gammaincinv(events, tail) / exposure, 0),
        special.gammainccinv(events + 1, tail) / exposure,
    )


def t_limits(value: Array | float, se: Array | float, df: Array | float, level: float) -> Interval:
    """Student's limits, or the normal ones where `df` is infinite or missing."""
    tail = (1 - level) / 2
    reach = -se * np.where(np.isfinite(df), special.stdtrit(df, tail), special.ndtri(tail))
    return Interval(value - reach, value + reach)


def _tails(level: float) -> Array:
    return np.array([1 - level, 1 + level]) / 2


def _mean(table: Array, level: float) -> Interval:
    (mean,), ((variance,),) = moments_of(table)
    return t_limits(mean, np.sqrt(variance / (len(table) - 1)), len(table) - 1, level)


def _variance(table: Array, level: float) -> Interval:
    return Interval(*len(table) * moments_of(table).covariance[0, 0] / special.chdtri(len(table) - 1, _tails(level)))


def _sd(table: Array, level: float) -> Interval:
    return Interval(*np.sqrt(_variance(table, level)))


def _difference(table: Array, level: float) -> Interval:
    return _mean(table[:, :1] - table[:, 1:], level)


def _slope(table: Array, level: float) -> Interval:
    if (df := len(table) - 2) < 1:
        raise InputError(f"A slope needs at least 3 pairs, and there are {len(table)}.")
    (xx, xy), (_, yy) = moments_of(table).covariance
    return t_limits(xy / xx, np.sqrt(max(yy - xy**2 / xx, 0) / xx / df), df, level)


def _ratio(table: Array, level: float) -> Interval:
    """Fieller's limits. They are unbounded when the divisor's mean could be zero."""
    (x, y), covariance = moments_of(table)
    (xx, xy), (_, yy) = covariance * special.stdtrit(len(table) - 1, (1 - level) / 2) ** 2 / (len(table) - 1)
    if y**2 <= yy:
        return Interval(-np.inf, np.inf)
    ratio = x / y
    tilt, spread = ratio * yy - xy, xx - 2 * ratio * xy + ratio**2 * yy
    reach = np.sqrt(max(tilt**2 + (y**2 - yy) * spread, 0))
    return Interval(*ratio + (tilt + np.array([-reach, reach])) / (y**2 - yy))


def _median(table: Array, level: float) -> Interval:
    """The sign test inverted, which holds for any distribution."""
    rows = len(table)
    outside = (special.bdtr(np.arange(rows), rows, 0.5) <= (1 - level) / 2).sum()
    ordered = np.concatenate([[-np.inf], np.sort(table[:, 0]), [np.inf]])
    return Interval(ordered[outside], ordered[-1 - outside])


def _jeffreys_median(table: Array, level: float) -> Interval:
    """A flat prior times Jeffreys' substitute for a likelihood: the chance that so many rows lie below the median."""
    ordered = np.sort(table[:, 0])
    widths, below = np.diff(ordered), np.arange(1, len(ordered))
    if not widths.any():
        return Interval(ordered[0], ordered[0])
    log_ways = -special.gammaln(below + 1) - special.gammaln(len(ordered) - below + 1)
    mass = widths * special.softmax(np.where(widths > 0, log_ways, -np.inf))
    return Interval(*np.interp(_tails(level), np.append(0, mass.cumsum() / mass.sum()), ordered))


def _of_correlation(limits: Callable[[float, int, float], Interval]) -> Limits:
    return lambda table, level: limits(NAMED["correlation"].statistic.of((table,)), len(table), level)


def _of_total(limits: Callable[..., Interval]) -> Limits:
    return lambda table, level: limits(table.sum(), len(table), level)


def _jeffreys_binomial(successes: float, trials: int, level: float) -> Interval:
    return Interval(*special.betaincinv(successes + 0.5, trials - successes + 0.5, _tails(level)))


def _jeffreys_poisson(events: float, exposure: int, level: float) -> Interval:
    return Interval(*special.gammaincinv(events + 0.5, _tails(level)) / exposure)


@dataclass(frozen=True)
class Exact:
    """`assumes` names the model. `simulate(estimate, size, rng)` draws data where that model is not the normal."""

    neyman: Limits
    jeffreys: Limits | None = None
    assumes: str = "normal"
    simulate: Callable[[float, tuple[int, ...], np.random.Generator], Array] | None = None


# For a location or a scale, Jeffreys' prior gives exactly Neyman's limits.
EXACT = {
    "mean": Exact(_mean, _mean),
    "sd": Exact(_sd, _sd),
    "variance": Exact(_variance, _variance),
    "difference": Exact(_difference, _difference),
    "slope": Exact(_slope, _slope),
    "ratio": Exact(_ratio),
    "median": Exact(_median, _jeffreys_median, NO_MODEL),
    "correlation": Exact(_of_correlation(fisher.neyman_limits), _of_correlation(fisher.jeffreys_limits)),
    "proportion": Exact(
        _of_total(binomial_limits),
        _of_total(_jeffreys_binomial),
        "binomial",
        lambda p, size, rng: rng.binomial(1, p, size),
    ),
    "rate": Exact(
        _of_total(poisson_limits),
        _of_total(_jeffreys_poisson),
        "Poisson",
        lambda rate, size, rng: rng.poisson(rate, size),
    ),
}
