"""Counts of events or successes that are in the table only because they fell within a range."""

from dataclasses import dataclass, replace

import numpy as np

from shrinkwise.common.arrays import Array
from shrinkwise.distributions.components import Components
from shrinkwise.observations.counts import PoissonLikelihoods
from shrinkwise.observations.measured import Listed
from shrinkwise.observations.proportions import BinomialLikelihoods
from shrinkwise.observations.row_likelihoods import Derivatives, Likelihoods

_STEP = 1e-3  # of the finite differences, in location and in log variance


@dataclass(frozen=True, eq=False)
class Truncated(Likelihoods):
    """Each component's marginal is conditional on low <= count <= high, so weights are shares of the rows seen."""

    low: Array
    high: Array
    zeros: bool = False
    """Whether a count of 0 is listed too, as where small counts are suppressed for privacy."""
    is_blank: bool = False
    """Whether all that is known of the rows is that they fell within the range."""

    @staticmethod
    def of(likelihoods: Likelihoods, within: Listed, scale: Array | float = 1.0) -> "Truncated":
        """These counts or proportions, each with a range that is `scale` times `within`."""
        low, high = np.multiply.outer(within[:2], scale * np.ones(len(likelihoods)))
        raw = np.minimum(
            np.clip(likelihoods.raw, low / likelihoods.precision, high / likelihoods.precision),
            likelihoods.family.support[1],
        )
        kind = _TruncatedBinomial if isinstance(likelihoods, BinomialLikelihoods) else _TruncatedPoisson
        return kind(
            raw * (likelihoods.raw > 0) if within.zeros else raw, likelihoods.precision, low, high, within.zeros
        )

    def chances(self) -> "Truncated":
        """Rows whose likelihood is the chance of being seen."""
        return replace(self, is_blank=True)

    def log_seen(self, prior: Components) -> Array:
        """The log chance, under each component, that a unit of a row's size falls within the range."""
        alike = all((part == part[:1]).all() for part in (self.precision, self.low, self.high))
        rows = self.take(slice(1)) if alike else self
        return np.log(np.maximum(rows.chance_within(prior, rows.low, rows.high) + rows._listed_zero(prior), 1e-300))

    def _listed_zero(self, prior: Components) -> Array | float:
        if not self.zeros:
            return 0.0
        none = replace(self.whole, raw=np.zeros(len(self)))
        return np.exp(none.log_marginal(prior) + none.log_constant())

    def seen_derivatives(self, location: Array, variance: Array) -> Derivatives:
        """Those of `log_seen`, by finite differences."""

        def seen(along: int, wider: int) -> Array:
            return self.log_seen(self.family.from_link(location + along * _STEP, variance * np.exp(wider * _STEP)))

        middle, right, left, up, down = seen(0, 0), seen(1, 0), seen(-1, 0), seen(0, 1), seen(0, -1)
        ll, vv = (right + left - 2 * middle) / _STEP**2, (up + down - 2 * middle) / _STEP**2
        lv = ((seen(1, 1) + seen(-1, -1) - 2 * middle) / _STEP**2 - ll - vv) / 2
        return Derivatives(middle, (right - left) / (2 * _STEP), (up - down) / (2 * _STEP), ll, lv, vv)

    def draw(self, prior: Components, rng: np.random.Generator) -> Array:
        """Raw estimates within the range, one from each component, by bisection on the truncated cdf."""
        goal = np.exp(self.log_seen(prior)) * (1 - rng.random(prior.centre.shape)) - self._listed_zero(prior)
        reach = np.minimum(60 * (1 + prior.centre * self.precision * (1 + prior.dispersion)), 1e15)
        most = np.minimum(np.minimum(self.high, self.low + reach), self.precision * self.family.support[1])
        fewest, most = np.broadcast_arrays(self.low, np.ceil(most))
        while (fewest < most).any():
            middle = np.floor((fewest + most) / 2)
            enough = (np.maximum(self.chance_within(prior, self.low, middle), 1e-300) >= goal) | (fewest >= most)
            fewest, most = np.where(enough, fewest, np.minimum(middle + 1, most)), np.where(enough, middle, most)
        return np.minimum(fewest * (goal >= 0) / self.precision, self.family.support[1])

    def unseen(self) -> Array:
        lowest, highest = (self.low / self.precision).min(), (self.high / self.precision).max()
        highest = np.minimum(highest, self.family.support[1])
        errors = np.array([0.5, 1, 1.5] if highest < 2 * self.raw.max() else []) / np.sqrt(self.precision.max())
        return np.append(self.stabilise(lowest) * np.linspace(0.15, 0.9, 8), self.stabilise(highest) + errors)

    @property
    def whole(self) -> Likelihoods:
        """The same rows, as if nothing were cut off."""
        return (BinomialLikelihoods if isinstance(self, BinomialLikelihoods) else PoissonLikelihoods)(
            self.raw, self.precision
        )

    def log_marginal(self, prior: Components) -> Array:
        seen = self.log_seen(prior)
        return seen * np.ones(len(self)) if self.is_blank else self.whole.log_marginal(prior) - seen

    def derivatives(self, location: Array, variance: Array) -> Derivatives:
        seen = self.seen_derivatives(location, variance)
        if self.is_blank:
            return Derivatives(*(term * np.ones(len(self)) for term in seen))
        return Derivatives(*(a - b for a, b in zip(self.whole.derivatives(location, variance), seen, strict=True)))


class _TruncatedPoisson(Truncated, PoissonLikelihoods):
    pass


class _TruncatedBinomial(Truncated, BinomialLikelihoods):
    pass
