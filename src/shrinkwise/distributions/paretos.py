"""Pareto components, conjugate to the largest of some uniform draws."""

from functools import cached_property
from typing import Self

import numpy as np

from shrinkwise.common.arrays import Array
from shrinkwise.distributions.components import NARROWEST, LogLinked


class Paretos(LogLinked):
    """P(theta > t) = (centre / t)^shape. `centre` is the minimum and `dispersion` is 1 / shape.

    Moments that do not exist are infinite.
    """

    @classmethod
    def from_link(cls, location: Array, variance: Array) -> Self:
        return cls(np.exp(location), np.sqrt(variance))

    @cached_property
    def shape(self) -> Array:
        return 1 / np.maximum(self.dispersion, NARROWEST)

    def mean(self) -> Array:
        with np.errstate(divide="ignore"):
            return self.centre / np.maximum(1 - self.dispersion, 0)

    def variance(self) -> Array:
        with np.errstate(divide="ignore"):
            return (self.mean() * self.dispersion) ** 2 / np.maximum(1 - 2 * self.dispersion, 0)

    def mode(self) -> Array:
        return self.centre

    def bulk(self) -> tuple[Array, Array]:
        return self.centre * (1 + self.dispersion), self.centre * self.dispersion

    def log_pdf(self, t: Array) -> Array:
        return np.where(t >= self.centre, np.log(self.shape / t) - self.shape * np.log(t / self.centre), -np.inf)

    def log_mgf(self, s: float) -> float:
        return np.inf if s > 0 else np.nan

    def stein_term(self, t: Array) -> Array:
        return np.maximum(t - self.centre, 0) * self.sf(t) * self.mean() / self.centre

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
