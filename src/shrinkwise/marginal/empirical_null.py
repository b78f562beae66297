"""The distribution of the null z-values, as theory gives it or as the middle of the histogram shows it."""

from dataclasses import dataclass

import numpy as np
from scipy import special

from shrinkwise.common.arrays import Array
from shrinkwise.empirical.newton import maximise
from shrinkwise.marginal.lindsey import Marginal, robust_sd

_QUARTILE = 0.6745
_NODES, _WEIGHTS = np.polynomial.legendre.leggauss(48)
_WIDEST, _FARTHEST, _LEAST_SHARE, _DEEPEST_DIP = 1.5, 1.0, 0.7, 0.75  # beyond these, the middle is no null


@dataclass(frozen=True)
class Null:
    """A `share` of the z-values are Normal(mean, sd). As estimated, the share may exceed 1."""

    mean: float
    sd: float
    share: float

    @classmethod
    def stated(cls, mean: float, sd: float, marginal: Marginal) -> "Null":
        """The share that accounts for all the density between the null's quartiles."""
        middle = mean + _QUARTILE * sd * _NODES
        return cls(mean, sd, float(np.exp(marginal.log_density(middle)) @ _WEIGHTS * _QUARTILE * sd / 0.5))

    @classmethod
    def fitted(cls, ordered: Array) -> "Null":
        """Maximum likelihood for the values near the centre, all taken to be null (Efron 2007).

        More rows can afford a narrower window, which lets in fewer real effects.
        """
        reach = max(4.3 * len(ordered) ** -0.113, 1.0)
        null = cls(float(ordered[len(ordered) // 2]), robust_sd(ordered), 1.0)
        for _ in range(2):
            null = _truncated_normal(ordered, null.mean, reach * min(null.sd, 2 * robust_sd(ordered)), reach)
        return null

    def log_density(self, z: Array) -> Array:
        """Of the null part of the marginal."""
        scores = np.clip((z - self.mean) / self.sd, -1e100, 1e100)
        return np.log(np.clip(self.share, 1e-300, 1) / (self.sd * np.sqrt(2 * np.pi))) - scores**2 / 2

    def tail_rate(self, z: Array, ordered: Array) -> Array:
        """The nulls expected at least as far out as each z, on its side, over the values that are."""
        scores = (z - self.mean) / self.sd
        beyond = np.where(scores < 0, np.searchsorted(ordered, z, "right"), len(ordered) - np.searchsorted(ordered, z))
        return np.minimum(min(self.share, 1) * len(ordered) * special.ndtr(-np.abs(scores)) / np.maximum(beyond, 1), 1)

    def is_credible(self, ordered: Array) -> bool:
        """Whether the middle of the histogram is one hump, of about the place and width that a null could have."""
        cuts = self.mean + self.sd * np.array([-0.25, 0.25])
        expected = self.share * len(ordered) * np.diff(special.ndtr([-0.25, 0.25]))[0]
        dips = np.diff(np.searchsorted(ordered, cuts))[0] < min(
            _DEEPEST_DIP * expected, expected - 3 * np.sqrt(expected)
        )
        return not dips and self.sd <= _WIDEST and abs(self.mean) <= _FARTHEST and self.share >= _LEAST_SHARE


def _truncated_normal(ordered: Array, centre: float, half_width: float, reach: float) -> Null:
    """An exponential family on the window, in x and x squared. A flat or hollow window gives a very wide normal."""
    first, last = np.searchsorted(ordered, [centre - half_width, centre + half_width])
    if last - first < 3:
        return Null(centre, half_width / reach, 0.0)
    x, powers = (ordered[first:last] - centre) / half_width, np.array([_NODES, _NODES**2])
    moments = np.array([x.mean(), x @ x / len(x)])

    def log_likelihood(natural: Array) -> tuple[float, Array, Array]:
        logs = natural @ powers + np.log(_WEIGHTS)
        shares = special.softmax(logs)
        centred = powers - (powers @ shares)[:, None]
        return natural @ moments - special.logsumexp(logs), moments - powers @ shares, -(centred * shares) @ centred.T

    linear, square = maximise(
        log_likelihood, np.array([0, -(reach**2) / 2]), longest=np.full(2, 5), tolerance=1e-14
    ).point
    sd = 1 / np.sqrt(max(-2 * square, 0.01))
    mean = np.clip(linear * sd**2, -1, 1)
    held = np.diff(special.ndtr((np.array([-1, 1]) - mean) / sd))[0]
    return Null(float(centre + half_width * mean), float(half_width * sd), float(len(x) / len(ordered) / held))
