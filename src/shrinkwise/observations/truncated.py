"""Counts that are in the table only because they fell within a range."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import special

from shrinkwise.common.arrays import Array
from shrinkwise.distributions.components import Components
from shrinkwise.observations.counts import PoissonReadings
from shrinkwise.observations.readings import Derivatives

_STEP = 1e-3  # of the finite differences, in location and in log variance
_LARGEST_SHAPE = 1e10  # a negative binomial that is Poisson, to rounding


@dataclass(frozen=True, eq=False)
class TruncatedReadings(PoissonReadings):
    """Each component's marginal is conditional on low <= events <= high, so weights are shares of the rows seen."""

    low: Array
    high: Array

    def log_seen(self, prior: Components) -> Array:
        """The log chance, under each component, that a unit with a row's exposure falls within the range."""
        alike = all(part.ndim == 1 and (part == part[:1]).all() for part in (self.precision, self.low, self.high))
        rows = self.take(slice(1)) if alike else self
        shape, expected = 1 / np.maximum(prior.dispersion, 1 / _LARGEST_SHAPE), prior.centre * rows.precision
        limits = np.maximum(rows.low, 1e-300), np.minimum(rows.high + 1, 1e18)
        shape, share, low, beyond = np.broadcast_arrays(shape, expected / (expected + shape), *limits)
        too_high = special.betainc(beyond, shape, share) if (rows.high < np.inf).any() else np.zeros(shape.shape)
        chance = special.betainc(low, shape, share) - too_high
        far = too_high > 0.99  # the difference of two upper tails has lost its digits
        at_most, too_low = (special.betaincc(limit[far], shape[far], share[far]) for limit in (beyond, low))
        chance[far] = at_most - too_low
        return np.log(np.maximum(chance, 1e-300))

    def log_marginal(self, prior: Components) -> Array:
        return super().log_marginal(prior) - self.log_seen(prior)

    def derivatives(self, location: Array, variance: Array) -> Derivatives:
        def seen(along: int, wider: int) -> Array:
            return self.log_seen(self.family.from_link(location + along * _STEP, variance * np.exp(wider * _STEP)))

        middle, right, left, up, down = seen(0, 0), seen(1, 0), seen(-1, 0), seen(0, 1), seen(0, -1)
        ll, vv = (right + left - 2 * middle) / _STEP**2, (up + down - 2 * middle) / _STEP**2
        lv = ((seen(1, 1) + seen(-1, -1) - 2 * middle) / _STEP**2 - ll - vv) / 2
        of_chance = middle, (right - left) / (2 * _STEP), (up - down) / (2 * _STEP), ll, lv, vv
        whole = PoissonReadings(self.raw, self.precision).derivatives(location, variance)
        return Derivatives(*(term - part for term, part in zip(whole, of_chance, strict=True)))

    def draw(self, prior: Components, rng: np.random.Generator) -> Array:
        """Raw estimates within the range, one from each component, by bisection on the truncated cdf."""
        goal = self.log_seen(prior) + np.log(1 - rng.random(prior.centre.shape))
        most = np.minimum(
            self.high, self.low + np.minimum(60 * (1 + prior.centre * self.precision * (1 + prior.dispersion)), 1e15)
        )
        fewest, most = np.broadcast_arrays(self.low, np.ceil(most))
        while (fewest < most).any():
            middle = np.floor((fewest + most) / 2)
            enough = (replace(self, high=middle).log_seen(prior) >= goal) | (fewest >= most)
            fewest, most = np.where(enough, fewest, np.minimum(middle + 1, most)), np.where(enough, middle, most)
        return fewest / self.precision

    def unseen(self) -> Array:
        lowest, highest = (self.low / self.precision).min(), (self.high / self.precision).max()
        errors = np.array([0.5, 1, 1.5] if highest < 2 * self.raw.max() else []) / np.sqrt(self.precision.max())
        return np.append(self.stabilise(lowest) * np.linspace(0.15, 0.9, 8), self.stabilise(highest) + errors)
