"""The curves along which a prior may move with a row's size."""

from dataclasses import dataclass

import numpy as np

from shrinkwise.common.arrays import Array
from shrinkwise.common.order import quantiles

CURVES = 3
MARGIN = 0.5  # sizes this near to the fitted ones count as fitted


@dataclass(frozen=True)
class Sizes:
    """The log precisions of the fitted rows. Trends are flat below `low` and above `high`."""

    smallest: float
    low: float
    median: float
    high: float
    mean: float
    sd: float
    largest: float = 0.0
    drift: float = 0.0
    """How far the prior's centre may move, on the link scale, for each unit of size beyond those that were fitted."""

    @classmethod
    def of(cls, size: Array, counts: Array | None) -> "Sizes":
        smallest, lower, median, upper, largest = quantiles(size, counts, [0, 0.1, 0.5, 0.9, 1])
        # The few rows of extreme size would otherwise own the trend, and the more so the smaller the table.
        rows = len(size) if counts is None else counts.sum()
        reach = min(0.1 * rows**0.25, 1.5) * (upper - lower) if upper > lower else np.inf
        low, high = max(smallest, lower - reach), min(largest, upper + reach)
        size = np.clip(size, low, high)
        mean = np.average(size, weights=counts)
        sd = np.sqrt(np.average((size - mean) ** 2, weights=counts))
        return cls(*map(float, (smallest, low, median, high, mean, sd, largest)))

    @property
    def vary(self) -> bool:
        return self.sd > 0.01

    def beyond(self, size: Array) -> Array:
        """How far sizes lie outside the fitted ones."""
        return np.maximum(np.maximum(self.smallest - size, size - self.largest) - MARGIN, 0)

    def curves(self, size: Array) -> Array:
        """Shape (3, rows): a line, a bend and an S, each about uncorrelated with the others for normal sizes."""
        z = (np.clip(size, self.low, self.high) - self.mean) / max(self.sd, 0.01)
        root = np.sqrt(1 + z * z)
        return np.stack([z, 2.5 * (root - 1.35), 6 * (z / root - 0.565 * z)])
