"""Pareto components, conjugate to the largest of some uniform draws."""

from functools import cached_property
from typing import Self

import numpy as np

from shrinkwise.common.arrays import Array
from shrinkwise.distributions.components import NARROWEST, NODES, Components


class Paretos(Components):
    """P(theta > t) = (centre / t)^shape. `centre` is the minimum and `dispersion` is 1 / shape.

    The link is the logarithm. Moments that do not exist are infinite.
    """

    @classmethod
    def from_link(cls, location: Array, variance: Array) -> Self:
        return cls(np.exp(location), np.sqrt(variance))

    @cached_property
    def shape(self) -> Array:
        return 1 / np.maximum(self.dispersion, NARROWEST)

    def link(self, t: Array) -> Array:
        return np.log(t)

    def unlink(self, location: Array) -> Array:
        return np.exp(location)

    def slope(self, t: Array) -> Array:
        return t

    @property
    def support(self) -> tuple[float, float]:
        return 0.0, np.inf

    def mean(self) -> Array:
        with np.errstate(divide="ignore"):
            return self.centre / np.maximum(1 - self.dispersion, 0)

    def variance(self) -> Array:
        with np.errstate(divide="ignore"):
            return (self.mean() * self.dispersion) ** 2 / np.maximum(1 - 2 * self.dispersion, 0)

    def mode(self) -> Array:
        return self.centre

    def nodes(self) -> tuple[Array, Array]:
        """Gauss-Laguerre, since the logarithm is exponential."""
        centre, dispersion = np.broadcast_arrays(self.centre, self.dispersion)
        steps, weights = np.polynomial.laguerre.laggauss(NODES)
        return centre * np.exp(np.multiply.outer(steps, dispersion)), np.multiply.outer(weights, np.ones_like(centre))

    def _pdf(self, t: Array) -> Array:
        return np.where(t >= self.centre, self.shape / t * self._sf(t), 0.0)

    def _cdf(self, t: Array) -> Array:
        return -np.expm1(self._log_sf(t))

    def _sf(self, t: Array) -> Array:
        return np.exp(self._log_sf(t))

    def _log_sf(self, t: Array) -> Array:
        return -self.shape * np.log(np.maximum(t / self.centre, 1))

    def _quantile(self, q: Array) -> Array:
        return self.centre * np.exp(-self.dispersion * np.log1p(-q))
