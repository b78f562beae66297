"""Fisher's (1915) exact distribution of the correlation of normal pairs.

With z = atanh(sample correlation) and zeta = atanh(true correlation), the density of z from n pairs is

    c(n) sqrt(cosh z / cosh zeta) cosh(z - zeta)^(3/2 - n) 2F1(1/2, 1/2; n - 1/2; (1 + tanh z tanh zeta) / 2).

In this form nothing cancels near correlations of 1 or for large n, and Jeffreys' prior is flat in zeta.
"""

import math
from collections.abc import Callable

import numpy as np
from scipy import optimize, special

from shrinkwise.common.arrays import Array
from shrinkwise.common.errors import InputError
from shrinkwise.frequentist.interval import Interval

LEAST_PAIRS = 3
SERIES_FROM_PAIRS = 25
SERIES_TERMS = 32

# A double-exponential rule for integrals from 0 to infinity of functions that fall off on a scale near 1.
_STEPS, _STEP = np.linspace(-3.5, 5.25, 106, retstep=True)
_NODES = np.exp(_STEPS - np.exp(-_STEPS))
_WEIGHTS = _STEP * _NODES * (1 + np.exp(-_STEPS))


def density(z: Array | float, zeta: Array | float, n: int) -> Array:
    """The density of z, which is the likelihood of zeta."""
    constant = (n - 2) / (math.sqrt(2 * math.pi) * special.poch(n - 1, 0.5))
    logs = (_log_cosh(z) - _log_cosh(zeta)) / 2 - (n - 1.5) * _log_cosh(z - zeta)
    return constant * np.exp(logs) * _hypergeometric(n, (1 + np.tanh(z) * np.tanh(zeta)) / 2)


def neyman_limits(correlation: float, n: int, level: float) -> Interval:
    """The true correlations under which the observed one cuts off each tail."""
    return _limits(correlation, n, level, lambda z, zeta: _beyond(lambda t: density(t, zeta, n), z, n))


def jeffreys_limits(correlation: float, n: int, level: float) -> Interval:
    """The equal-tailed posterior interval from Fisher's density times the prior 1 / (1 - rho^2)."""

    def chance_below(z: float, zeta: float) -> float:
        def flipped(t: Array) -> Array:
            return density(z, -t, n)

        return _beyond(flipped, -zeta, n) / (_beyond(flipped, -z, n) + _beyond(lambda t: density(z, t, n), z, n))

    return _limits(correlation, n, level, chance_below)


def _limits(correlation: float, n: int, level: float, tail: Callable[[float, float], float]) -> Interval:
    """`tail(z, zeta)` is the chance that a lower limit of zeta leaves out. The upper limit follows by symmetry."""
    if n < LEAST_PAIRS:
        raise InputError(f"A correlation needs at least {LEAST_PAIRS} pairs, and there are {n}.")
    if abs(correlation) == 1:
        return Interval(correlation, correlation)

    def lower(z: float) -> float:
        step = 1 / math.sqrt(n)
        while tail(z, z - step) > (1 - level) / 2:
            step *= 2
        zeta = optimize.brentq(lambda zeta: tail(z, zeta) - (1 - level) / 2, z - step, z + 2 / n, xtol=1e-13)
        return math.tanh(zeta)

    return Interval(lower(math.atanh(correlation)), -lower(-math.atanh(correlation)))


def _beyond(f: Callable[[Array], Array], start: float, n: int) -> float:
    scale = 1 / math.sqrt(n - 2)
    return float(scale * _WEIGHTS @ f(start + scale * _NODES))


def _log_cosh(x: Array | float) -> Array:
    return np.log1p(2 * np.sinh(np.divide(x, 2)) ** 2)


def _hypergeometric(n: int, x: Array) -> Array:
    """2F1(1/2, 1/2; n - 1/2; x). SciPy's overflows near x = 1 for large n, where the series is short."""
    if n < SERIES_FROM_PAIRS:
        return special.hyp2f1(0.5, 0.5, n - 0.5, x)
    k = np.arange(SERIES_TERMS)
    return 1 + np.cumprod(np.multiply.outer(x, (k + 0.5) ** 2 / ((k + n - 0.5) * (k + 1))), axis=-1).sum(axis=-1)
