"""Normal components, and the log-normal ones that ratios are given back as."""

from typing import Self

import numpy as np
from scipy import special

from shrinkwise.common.arrays import Array
from shrinkwise.distributions.components import NEARLY_NORMAL, NODES, Components

_SCORES = np.linspace(-10, 10, NODES)
_WEIGHTS = special.softmax(-0.5 * _SCORES**2)


class Normals(Components):
    """`centre` is the mean and `dispersion` the variance. The link is the identity."""

    @classmethod
    def from_link(cls, location: Array, variance: Array) -> Self:
        return cls(location, variance)

    def link(self, t: Array) -> Array:
        return t

    def unlink(self, location: Array) -> Array:
        return location

    def slope(self, t: Array) -> Array:
        return np.ones_like(t)

    @property
    def support(self) -> tuple[float, float]:
        return -np.inf, np.inf

    def variance(self) -> Array:
        return self.dispersion

    def mode(self) -> Array:
        return self.centre

    def nodes(self) -> tuple[Array, Array]:
        centre, sd = np.broadcast_arrays(self.centre, np.sqrt(self.dispersion))
        points = self.unlink(centre + np.multiply.outer(_SCORES, sd))
        return points, np.multiply.outer(_WEIGHTS, np.ones_like(sd))

    def _score(self, t: Array) -> Array:
        return (self.link(t) - self.centre) / np.sqrt(self.dispersion)

    def is_nearly_normal(self) -> Array:
        return np.array(True)

    def rough(self, t: Array) -> tuple[Array, Array]:
        inverse_sd = 1 / np.sqrt(self.dispersion)
        return self._from_score(t, (self.link(t) - self.centre) * inverse_sd, inverse_sd / self.slope(t))

    def _pdf(self, t: Array) -> Array:
        return np.exp(-0.5 * self._score(t) ** 2) / np.sqrt(2 * np.pi * self.dispersion)

    def _cdf(self, t: Array) -> Array:
        return special.ndtr(self._score(t))

    def _sf(self, t: Array) -> Array:
        return special.ndtr(-self._score(t))

    def _quantile(self, q: Array) -> Array:
        return self.unlink(self.centre + np.sqrt(self.dispersion) * special.ndtri(q))


class LogNormals(Normals):
    """`centre` and `dispersion` are the mean and variance of the logarithm."""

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
        return np.exp(self.centre + self.dispersion / 2)

    def is_nearly_normal(self) -> Array:
        return self.dispersion < 1 / NEARLY_NORMAL

    def variance(self) -> Array:
        return np.expm1(self.dispersion) * self.mean() ** 2

    def mode(self) -> Array:
        return np.exp(self.centre - self.dispersion)

    def _pdf(self, t: Array) -> Array:
        return np.where(t > 0, super()._pdf(t) / t, 0.0)
