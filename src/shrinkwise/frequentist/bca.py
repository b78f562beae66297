"""Bias-corrected and accelerated limits (Efron 1987), and the same thing as weights on the replicates.

The method supposes that on some unknown scale the estimate is normal, with a bias of -z0 standard errors and a
standard error that grows with the truth at the rate a, the acceleration. Both zero gives percentile limits.
"""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from scipy import special

from shrinkwise.common.arrays import Array

TIE_SHARE_OF_RANGE = 1e-10
TIE_SHARE_OF_ESTIMATE = 4 * np.finfo(float).eps


@dataclass(frozen=True)
class Correction:
    """`acceleration_error` is the Monte Carlo error of an acceleration that was itself simulated.

    BCa needs replicates from a model whose true value is the estimate. Where it is not, as for the median of a normal
    fit, the difference would be taken for bias. So it is set aside as `shift`, and added to the limits.
    """

    bias: float = 0.0
    acceleration: float = 0.0
    acceleration_error: float = 0.0
    shift: float = 0.0

    def shares(self, level: float) -> Array:
        """The shares of the replicates that lie below the lower and the upper limit."""
        return special.ndtr(self.bias + self._stretched(level))

    def weights(self, replicates: Array) -> Array:
        """Weights under which the plain percentiles of the replicates are the limits, at every level."""
        _, place, counts = np.unique(replicates, return_inverse=True, return_counts=True)
        z = special.ndtri(counts.cumsum()[:-1] / len(replicates)) - self.bias
        confidence = special.ndtr(_over_positive(z, 1 + self.acceleration * z) - self.bias)
        return (np.diff(confidence, prepend=0, append=1) / counts)[place]

    def share_errors(self, level: float, count: int) -> Array:
        """The Monte Carlo error of `shares`, from counting replicates below a limit and below the estimate."""
        share, below = self.shares(level), special.ndtr(self.bias)
        z, stretched = self.bias + _normal_limits(level), np.nan_to_num(self._stretched(level), posinf=0, neginf=0)
        height = _density(special.ndtri(share))
        growth = np.divide(stretched, z, out=np.ones(2), where=z != 0) ** 2
        pull = height * (1 + growth) / _density(self.bias)
        both = np.minimum(share, below) - share * below
        counting = (share * (1 - share) + pull**2 * below * (1 - below) - 2 * pull * both) / count
        return np.sqrt(counting.clip(min=0) + (height * stretched**2 * self.acceleration_error) ** 2)

    def _stretched(self, level: float) -> Array:
        z = self.bias + _normal_limits(level)
        return _over_positive(z, 1 - self.acceleration * z)


def bias_range(replicates: Array, estimate: float) -> tuple[float, float]:
    """The least and the most that z0, the normal score of the estimate among the replicates, can be.

    They differ where replicates equal the estimate, up to rounding, since those could lie on either side of it.
    """
    low, high = percentiles(replicates, np.array([0.25, 0.75]))
    tie = TIE_SHARE_OF_RANGE * np.nan_to_num(high - low, posinf=0) + TIE_SHARE_OF_ESTIMATE * abs(estimate)
    least, most = special.ndtri([(replicates < estimate - tie).mean(), (replicates <= estimate + tie).mean()])
    return float(least), float(most)


def flat_value(replicates: Array) -> float | None:
    """The value of a flat part of the statistic, such as the 0 of max(mean, 0), if it has one.

    It is commoner than the next two values together, which no step of a count or a median is.
    """
    values, counts = np.unique(replicates[np.isfinite(replicates)], return_counts=True)
    return float(values[counts.argmax()]) if len(values) > 2 and counts.max() > np.sort(counts)[-3:-1].sum() else None


def jackknife_acceleration(jackknives: Iterable[Array]) -> float:
    """A sixth of the skewness of the statistic's linear part, from the leave-out values of each sample."""
    finite = [values[np.isfinite(values)] for values in jackknives]
    pulls = [(values.mean() - values) * (1 - 1 / len(values)) for values in finite if len(values) and np.ptp(values)]
    if not pulls:
        return 0.0
    influence = np.concatenate(pulls)
    influence /= np.abs(influence).max()
    return float((influence**3).sum() / (6 * (influence**2).sum() ** 1.5))


def percentiles(replicates: Array, shares: Array) -> Array:
    """The smallest replicates with at least those shares at or below them."""
    return np.quantile(replicates, shares.clip(0, 1), method="inverted_cdf")


def _normal_limits(level: float) -> Array:
    return special.ndtri((1 - level) / 2) * np.array([1, -1])


def _over_positive(z: Array, divisor: Array) -> Array:
    """z / divisor, which stays infinite beyond the point where the divisor reaches zero."""
    return np.divide(z, divisor, out=np.copysign(np.inf, z), where=divisor > 0)


def _density(z: Array | float) -> Array:
    return np.exp(-np.square(z) / 2) / np.sqrt(2 * np.pi)
