"""What every posterior offers, however it was computed."""

from abc import ABC, abstractmethod
from collections.abc import Callable

import numpy as np

from shrinkwise.common.arrays import Array, ArrayLike, Rows, Seed, check_level
from shrinkwise.common.errors import InputError
from shrinkwise.common.wording import number, plural


class Posterior(ABC):
    """One distribution for each of `len(posterior)` units.

    Summaries have shape (units,). Arguments `t` and `q` broadcast against the units, so that a column of
    shape (points, 1) gives a result of shape (points, units).
    """

    @abstractmethod
    def __len__(self) -> int: ...

    @abstractmethod
    def take(self, rows: Rows) -> "Posterior":
        """The posterior of the units at a slice or an array of positions."""

    @abstractmethod
    def mean(self) -> Array:
        """The Bayes estimate under squared loss."""

    @abstractmethod
    def sd(self) -> Array:
        """The standard deviation."""

    @abstractmethod
    def mode(self) -> Array:
        """The point of highest density, or the heaviest point mass where those hold most of the probability."""

    @abstractmethod
    def pdf(self, t: ArrayLike) -> Array:
        """The density at `t`. Point masses add nothing to it."""

    @abstractmethod
    def cdf(self, t: ArrayLike) -> Array:
        """P(theta <= t)."""

    @abstractmethod
    def sf(self, t: ArrayLike) -> Array:
        """P(theta > t), computed from the upper tail so that small chances keep their digits."""

    @abstractmethod
    def _quantile(self, q: Array) -> Array: ...

    @abstractmethod
    def expect(self, f: Callable[[Array], Array]) -> Array:
        """E f(theta), for a function that works on arrays element by element."""

    def __getitem__(self, rows: int | Rows) -> "Posterior":
        return self.take(np.atleast_1d(np.arange(len(self))[rows]))

    def __repr__(self) -> str:
        first = self.take(slice(5))
        lines = [
            f"  median {number(median, 4)}, 95% interval {number(low, 4)} to {number(high, 4)}"
            for median, low, high in zip(first.median(), *first.interval(), strict=True)
        ]
        return "\n".join([f"Posterior of {plural(len(self), 'unit')}", *lines] + ["  ..."] * (len(self) > 5))

    def quantile(self, q: ArrayLike) -> Array:
        """The smallest t with P(theta <= t) >= q."""
        q = np.asarray(q, float)
        if not ((q >= 0) & (q <= 1)).all():
            raise InputError("'q' must be between 0 and 1. Is it a percentage?")
        return self._quantile(q)

    def median(self) -> Array:
        """The Bayes estimate under absolute loss."""
        return self.quantile(0.5)

    def interval(self, level: float = 0.95) -> tuple[Array, Array]:
        """The equal-tailed interval that holds theta with probability `level`."""
        tail = (1 - check_level(level)) / 2
        low, high = self.quantile([[tail], [1 - tail]])
        return low, high

    def sample(self, size: int, rng: Seed = None) -> Array:
        """Independent draws, of shape (size, units)."""
        return self.quantile(np.random.default_rng(rng).random((size, len(self))))
