"""A posterior that is known through draws from it."""

from functools import cached_property

import numpy as np

from shrinkwise.common.arrays import Array, ArrayLike, Rows, Seed
from shrinkwise.common.search import first_true
from shrinkwise.common.threads import blocks
from shrinkwise.distributions.kernel import Kernel
from shrinkwise.distributions.posterior import Posterior

BLOCK_VALUES = 2**20
MODE_CANDIDATES = 199
IQR_PER_SD = 1.349


class Draws(Posterior):
    """Equally likely draws, of shape (draws, units). Each row is one joint draw of all the units.

    The density and the mode come from a normal kernel estimate; everything else is exact for the draws.
    """

    def __init__(self, values: Array) -> None:
        self.values = np.asarray(values, float).reshape(len(values), -1)

    def __len__(self) -> int:
        return self.values.shape[1]

    @property
    def block_size(self) -> int:
        return min(max(BLOCK_VALUES // len(self.values), 1), super().block_size)

    def take(self, rows: Rows) -> "Draws":
        return Draws(self.values[:, rows])

    def mean(self) -> Array:
        return self.values.mean(axis=0)

    def sd(self) -> Array:
        return self.values.std(axis=0)

    def mode(self) -> Array:
        candidates = self._quantile(np.linspace(0, 1, MODE_CANDIDATES + 2)[1:-1, None])
        best = candidates[self.pdf(candidates).argmax(axis=0), np.arange(len(self))]
        return np.where(self._bandwidth > 0, best, self.median())

    def pdf(self, t: ArrayLike) -> Array:
        t, units = self._beside_units(t)
        width = np.where(self._bandwidth > 0, self._bandwidth, np.inf)[units]
        heights = [
            np.exp(-0.5 * ((t.flat[part] - self.values[:, units.flat[part]]) / width.flat[part]) ** 2).mean(axis=0)
            for part in blocks(t.size, BLOCK_VALUES // len(self.values))
        ]
        return np.concatenate(heights).reshape(t.shape) / (width * np.sqrt(2 * np.pi))

    def cdf(self, t: ArrayLike) -> Array:
        return self._count_up_to(t) / len(self.values)

    def sf(self, t: ArrayLike) -> Array:
        return (len(self.values) - self._count_up_to(t)) / len(self.values)

    def kernel(self, rows: slice) -> Kernel:
        return Kernel.of_draws(self._sorted[:, rows])

    def sample(self, size: int, rng: Seed = None) -> Array:
        """Joint draws, of shape (size, units), which keep the dependence between units."""
        return np.random.default_rng(rng).choice(self.values, size)

    def _quantile(self, q: Array) -> Array:
        q, units = self._beside_units(q)
        shares = np.arange(1, len(self.values) + 1) / len(self.values)
        return self._sorted[np.searchsorted(shares, q), units]

    def _count_up_to(self, t: ArrayLike) -> Array:
        """How many of each unit's draws are at most `t`, by bisecting all the units at once."""
        t, units = self._beside_units(t)
        total = len(self.values)
        none, every = np.zeros(t.shape, int), np.full(t.shape, total)
        count = first_true(lambda at: self._sorted[np.minimum(at, total - 1), units] > t, none, every)
        return np.where(np.isnan(t), np.nan, count)

    def _beside_units(self, points: ArrayLike) -> tuple[Array, ...]:
        return np.broadcast_arrays(np.asarray(points, float), np.arange(len(self)))

    @cached_property
    def _sorted(self) -> Array:
        return np.sort(self.values, axis=0)

    @cached_property
    def _bandwidth(self) -> Array:
        """Silverman's rule, which is zero where one value holds the middle half of the draws."""
        low, high = self.interval(0.5)
        return 0.9 * np.minimum(self.sd(), (high - low) / IQR_PER_SD) * len(self.values) ** -0.2
