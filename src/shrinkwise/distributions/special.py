"""The log rising factorial, log Gamma(a + x) - log Gamma(a), on which beta and gamma likelihoods rest.

Stirling's series gives the difference directly. That is twice as fast as two calls of `gammaln`, and keeps
its digits when `a` is huge, as it is for a narrow prior. The absolute error is below 1e-8.
"""

import numpy as np

from shrinkwise.common.arrays import Array

_SHIFT = 4  # steps of Gamma(y + 1) = y Gamma(y) taken before the series is used


def log_rising(a: Array, x: Array) -> Array:
    """log Gamma(a + x) - log Gamma(a), for a > 0 and x >= 0."""
    b = a + x
    start, end = a + _SHIFT, b + _SHIFT
    leading = (start - 0.5) * np.log1p(x / start) + x * (np.log(end) - 1)
    return leading + _series(1 / end) - _series(1 / start) + np.log(_shifted_product(a) / _shifted_product(b))


def log_rising_slopes(a: Array, x: Array) -> tuple[Array, Array]:
    """The first and second derivatives of `log_rising` in `a`."""
    (first_a, second_a), (first_b, second_b) = _polygamma_rest(a), _polygamma_rest(a + x)
    step = x / (a + _SHIFT)
    return np.log1p(step) + (first_b - first_a), (second_b - second_a) - step / (a + x + _SHIFT)


def _series(inverse: Array) -> Array:
    square = inverse * inverse
    return inverse * (1 / 12 - square * (1 / 360 - square * (1 / 1260 - square / 1680)))


def _shifted_product(y: Array) -> Array:
    """y (y + 1) (y + 2) (y + 3)."""
    outer = y * (y + 3)
    return outer * (outer + 2)


def _polygamma_rest(y: Array) -> tuple[Array, Array]:
    """digamma(y) - log(y + 4) and trigamma(y) - 1 / (y + 4)."""
    inverse, middle = 1 / (y + _SHIFT), 2 * y + 3
    square, outer = inverse * inverse, y * (y + 3)
    one, two = 1 / outer, 1 / (outer + 2)
    first = -0.5 * inverse - square * (1 / 12 - square * (1 / 120 - square / 252)) - middle * (one + two)
    second = square * (0.5 + inverse * (1 / 6 - square / 30)) + middle * middle * (one * one + two * two)
    return first, second - 2 * (one + two)
