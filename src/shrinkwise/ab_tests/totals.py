"""The winners of a history of tests, and what they gained together."""

from dataclasses import dataclass

import numpy as np
from scipy import special

from shrinkwise.common.arrays import Array
from shrinkwise.distributions.mixture import Mixture
from shrinkwise.distributions.mixture_posterior import MixturePosterior

SIGNIFICANT = 1.96  # standard errors
SPLIT_ALARM = 0.001  # two-sided p-value


@dataclass(frozen=True)
class Gain:
    """A sum of lifts: as the tests reported it, shrunk, and the interval of the true sum."""

    raw: float
    shrunk: float
    low: float
    high: float

    def compounded(self) -> "Gain":
        """From a sum of log ratios to a relative lift."""
        with np.errstate(over="ignore"):
            return Gain(*np.expm1([self.raw, self.shrunk, self.low, self.high]).tolist())


@dataclass(frozen=True)
class Total:
    """What one metric's winners gained. `relative` compounds their lifts, and is None if differences were shrunk."""

    winners: int
    absolute: Gain
    relative: Gain | None


def significant_winners(gain: Array, se: Array, test: Array) -> Array:
    """The usual rule: of a test's treatments that are significantly better than control, the one that gains most."""
    candidates = np.flatnonzero(gain > SIGNIFICANT * se)
    ordered = candidates[np.argsort(-gain[candidates], kind="stable")]
    winners = np.zeros(len(gain), bool)
    winners[ordered[np.unique(test[ordered], return_index=True)[1]]] = True
    return winners


def off_split(treated: Array, untreated: Array, share: Array) -> Array:
    """Where the treatment's count is too far from its planned `share` of the pair to be chance."""
    both = treated + untreated
    excess = np.abs(treated - share * both) - 0.5
    return excess > -special.ndtri(SPLIT_ALARM / 2) * np.sqrt(both * share * (1 - share))


@dataclass(frozen=True, eq=False)
class Leverage:
    """How posteriors answer a shift and a stretch of their prior. Arrays have shape (2, rows).

    The prior was learned, so its error is common to all the winners, and does not average out of their sum.
    """

    scores: Array
    """The derivatives of each row's log marginal."""
    slopes: Array
    """The derivatives of each row's posterior mean."""

    @classmethod
    def of(cls, posterior: MixturePosterior, value: Array, se: Array, centre: Array) -> "Leverage":
        mean, sd = posterior.moments
        left, moved, kept = value - mean, mean - centre, (sd / se) ** 2

        def third_moment(mixture: Mixture, rows: slice) -> Array:
            offset = mixture.components.centre - mean[rows]
            return (mixture.weights * offset * (offset**2 + 3 * mixture.components.dispersion)).sum(axis=0)

        stretch = moved + kept * (left - moved) - posterior.map_blocks(third_moment) / se**2
        return cls(*np.nan_to_num([[left / se**2, moved * left / se**2 - kept], [1 - kept, stretch]]))

    def doubt(self) -> Array:
        """The variances of the shift and the stretch, if the prior was learned from these rows."""
        return 1 / np.maximum((self.scores**2).sum(axis=1), np.finfo(float).tiny)


def summed(raw: Array, shrunk: Array, sd: Array, test: Array, common_variance: float, level: float) -> Gain:
    """Tests err independently but for `common_variance`. Winners within one test are taken to err together."""
    variance = min((np.bincount(test, sd) ** 2).sum() + common_variance, sd.sum() ** 2)
    reach = special.ndtri((1 + level) / 2) * np.sqrt(variance)
    return Gain(float(raw.sum()), *(shrunk.sum() + np.array([0, -reach, reach])).tolist())
