"""How a unit's next observation y depends on its theta, given the observation's size."""

from abc import ABC, abstractmethod
from typing import ClassVar

import numpy as np
from scipy import special

from shrinkwise.common.arrays import Array
from shrinkwise.distributions.betas import Betas
from shrinkwise.distributions.gammas import Gammas
from shrinkwise.distributions.mixture import Mixture

_MOST_SUMMED = 200  # trials up to which beta-binomial chances are added one by one


class Noise(ABC):
    """y has mean `gain * theta`, and a variance that is quadratic in theta."""

    allowed: ClassVar[tuple[float, float]] = (0.0, np.inf)
    """The range of theta."""
    is_count: ClassVar[bool] = False

    @abstractmethod
    def gain(self, size: Array) -> Array: ...

    @abstractmethod
    def variance(self, mean: Array, square: Array, size: Array) -> Array:
        """The average variance of y, from E theta and E theta^2."""

    @abstractmethod
    def tail(self, y: Array, theta: Array, size: Array, *, upper: bool) -> Array:
        """P(Y > y) if `upper`, and else P(Y <= y), for y within the support."""

    def pdf(self, y: Array, theta: Array, size: Array) -> Array:
        raise NotImplementedError("counts have no density")

    def mixed_tail(self, y: Array, mixture: Mixture, size: Array, *, upper: bool) -> Array | None:
        """`tail` averaged over each component, where that has a closed form."""
        return None

    def highest(self, size: Array) -> Array | float:
        return np.inf


class NormalNoise(Noise):
    """The size is the se."""

    allowed = (-np.inf, np.inf)

    def gain(self, size: Array) -> Array:
        return np.ones_like(size)

    def variance(self, mean: Array, square: Array, size: Array) -> Array:
        return size**2

    def tail(self, y: Array, theta: Array, size: Array, *, upper: bool) -> Array:
        return special.ndtr((theta - y if upper else y - theta) / size)

    def pdf(self, y: Array, theta: Array, size: Array) -> Array:
        return np.exp(-0.5 * ((y - theta) / size) ** 2) / (size * np.sqrt(2 * np.pi))


class RatioNoise(NormalNoise):
    """The size is the se of the logarithm."""

    allowed = (0.0, np.inf)

    def gain(self, size: Array) -> Array:
        return np.exp(size**2 / 2)

    def variance(self, mean: Array, square: Array, size: Array) -> Array:
        return square * np.exp(size**2) * np.expm1(size**2)

    def tail(self, y: Array, theta: Array, size: Array, *, upper: bool) -> Array:
        return super().tail(np.log(y), np.log(theta), size, upper=upper)

    def pdf(self, y: Array, theta: Array, size: Array) -> Array:
        return np.where(y > 0, super().pdf(np.log(y), np.log(theta), size) / y, 0)


class LargestDraw(Noise):
    """The size is the number of draws from Uniform(0, theta)."""

    def gain(self, size: Array) -> Array:
        return size / (size + 1)

    def variance(self, mean: Array, square: Array, size: Array) -> Array:
        return square * size / ((size + 1) ** 2 * (size + 2))

    def tail(self, y: Array, theta: Array, size: Array, *, upper: bool) -> Array:
        log_below = size * np.log(np.minimum(y / theta, 1))
        return -np.expm1(log_below) if upper else np.exp(log_below)

    def pdf(self, y: Array, theta: Array, size: Array) -> Array:
        return np.where(y <= theta, size / theta * (y / theta) ** (size - 1), 0)


class PoissonNoise(Noise):
    """The size is the exposure."""

    is_count = True

    def gain(self, size: Array) -> Array:
        return size

    def variance(self, mean: Array, square: Array, size: Array) -> Array:
        return mean * size

    def tail(self, y: Array, theta: Array, size: Array, *, upper: bool) -> Array:
        return (special.gammainc if upper else special.gammaincc)(y + 1, theta * size)

    def mixed_tail(self, y: Array, mixture: Mixture, size: Array, *, upper: bool) -> Array | None:
        """The negative binomial."""
        parts = mixture.components
        if not isinstance(parts, Gammas):
            return None
        if upper:
            mixed = special.betainc(y + 1, parts.shape, size / (parts.rate + size))
        else:
            mixed = special.betainc(parts.shape, y + 1, parts.rate / (parts.rate + size))
        narrow = parts.rate > 1e8 * size  # as good as a point mass
        return np.where(narrow, self.tail(y, parts.centre, size, upper=upper), mixed) if narrow.any() else mixed


class BinomialNoise(Noise):
    """The size is the number of trials."""

    allowed = (0.0, 1.0)
    is_count = True

    def gain(self, size: Array) -> Array:
        return size

    def variance(self, mean: Array, square: Array, size: Array) -> Array:
        return size * (mean - square)

    def highest(self, size: Array) -> Array:
        return size

    def tail(self, y: Array, theta: Array, size: Array, *, upper: bool) -> Array:
        return special.betainc(y + 1, size - y, theta) if upper else special.betainc(size - y, y + 1, 1 - theta)

    def mixed_tail(self, y: Array, mixture: Mixture, size: Array, *, upper: bool) -> Array | None:
        """The beta-binomial. More than y successes are fewer than size - y failures."""
        parts = mixture.components
        if not isinstance(parts, Betas) or parts.support != self.allowed or size.max() > _MOST_SUMMED:
            return None
        a, b, most = (parts.b, parts.a, size - y - 1) if upper else (parts.a, parts.b, y)
        log_chance, total = np.zeros(a.shape), np.zeros(a.shape)
        for trial in range(int(size.max())):
            log_chance += np.log((b + trial) / (a + b + trial)) * (trial < size)
        for k in range(int(most.max()) + 1):
            total += np.where(k <= most, np.exp(log_chance), 0)
            log_chance += np.log((size - k) / (k + 1) * (a + k) / (b + (size - k - 1)))
        return total
