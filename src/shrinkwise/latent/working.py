"""Quasi-likelihood on the link scale: a quick, outlier-proof view of a table that needs only means and variances."""

from dataclasses import dataclass

import numpy as np

from shrinkwise.common.arrays import Array
from shrinkwise.common.order import quantiles
from shrinkwise.observations.row_likelihoods import Likelihoods

OUTLYING = 3.5  # a row more sds than this from the centre pulls no harder than one just that far
_LEAST_KEPT = 0.02  # of its information, by a row that is seldom seen
_ROUGH_ROWS = 4000
WIDEST_LINK = 2.0  # on a log or logit scale, a spread that already spans everything plausible


@dataclass(frozen=True, eq=False)
class Working:
    """Rows as if `residual` were normal about 0, with variance `noise` plus that of the prior."""

    likelihoods: Likelihoods
    location: Array
    residual: Array
    noise: Array
    weight: Array
    """1 / (noise + prior variance)."""
    trust: Array
    """1, or less for an outlier."""

    @classmethod
    def at(
        cls, likelihoods: Likelihoods, location: Array, variance: Array | float, outlying: float = OUTLYING
    ) -> "Working":
        """Linearised about priors with this location and variance.

        In a truncated table the score w r loses the slope s of the log chance of being seen, and the score's variance
        w gains that log chance's curvature and s v w.
        """
        added = variance * likelihoods.spread_share
        whole = cls.about(likelihoods, location, added, outlying)
        if (seen := likelihoods.seen_derivatives(location, variance * np.ones(1))) is None:
            return whole
        weight = np.clip(whole.weight * (1 + seen.l * added) + seen.ll, _LEAST_KEPT * whole.weight, whole.weight)
        residual = (whole.weight * whole.residual - seen.l) / weight
        trust = 1 / np.maximum(np.abs(residual) * np.sqrt(weight) / outlying / 2, 1)
        return cls(likelihoods, location, residual, 1 / weight - added, weight, trust)

    @classmethod
    def about(cls, likelihoods: Likelihoods, location: Array, variance: Array | float, outlying: float) -> "Working":
        """The same, where all of `variance` adds to the noise."""
        family = likelihoods.family
        centre = family.from_link(location, np.zeros(1)).centre
        slope = family.variance_function(centre)
        noise = 1 / (likelihoods.precision * slope)
        weight = 1 / (noise + variance)
        distance = np.abs(likelihoods.stabilise(likelihoods.raw) - likelihoods.stabilise(centre)) * np.sqrt(
            weight / slope
        )
        trust = 1 / np.maximum(distance / outlying, 1)
        return cls(likelihoods, location, (likelihoods.raw - centre) / slope, noise, weight, trust)

    @property
    def information(self) -> Array:
        return self.weight * self.trust

    def better_variance(self, variance: float, counts: Array) -> float:
        """One scoring step for the prior's variance."""
        excess = (self.residual * self.trust) ** 2 * self.weight - 1
        relative = counts * (self.weight / self.weight.max())
        return float(max(variance + relative @ excess / (relative @ self.weight), variance / 10))


@dataclass(frozen=True)
class Frame:
    """A robust centre and unit for the link scale, which make every later step free of the data's units."""

    centre: float
    variance: float
    unit: float
    """The spread of the truth together with the noise of a well-measured row."""

    @classmethod
    def of(cls, likelihoods: Likelihoods, counts: Array, offset: Array, outlying: float = OUTLYING) -> "Frame":
        values, noise = likelihoods.linked()
        low, centre, high = quantiles(values - offset, counts, [0.1, 0.5, 0.9])
        variance, total = float((high - low) ** 2 + np.median(noise)), counts.sum()
        floor = _least_centre(likelihoods, counts)
        for _ in range(40):
            working = Working.about(likelihoods, centre + offset, variance, outlying)
            information = counts * working.information
            step = bounded_step(likelihoods, information @ working.residual / information.sum())
            before, centre = variance, np.clip(centre + step, *floor)
            variance = min(working.better_variance(variance, counts), widest_variance(likelihoods))
            typical = variance + quantiles(working.noise, counts, min(0.5, (10 + np.sqrt(total)) / total))
            if abs(variance - before) + step**2 < 1e-3 * typical:
                break
        return cls(float(centre), variance, float(np.sqrt(np.minimum(typical, widest_variance(likelihoods)))))

    @classmethod
    def rough(cls, likelihoods: Likelihoods, counts: Array) -> "Frame":
        """From an even sample of the rows, in order of their raw values."""
        rows = np.argsort(likelihoods.raw)[:: 1 + len(likelihoods) // _ROUGH_ROWS]
        return cls.of(likelihoods.take(rows), counts[rows] * (len(likelihoods) / len(rows)), np.zeros(1))


def is_unbounded(likelihoods: Likelihoods) -> bool:
    """Whether the link is the identity, so that it has the data's units."""
    return likelihoods.family.support[0] == -np.inf


def widest_variance(likelihoods: Likelihoods) -> float:
    return np.inf if is_unbounded(likelihoods) else WIDEST_LINK**2


def bounded_step(likelihoods: Likelihoods, step: Array) -> Array:
    """A linearised log or logit cannot be trusted for more than about one unit."""
    return step if is_unbounded(likelihoods) else np.clip(step, -1, 1)


def _least_centre(likelihoods: Likelihoods, counts: Array) -> tuple[float, float]:
    """Limits that keep the centre half an event from the edge of the support."""
    margin = min(0.5 / (counts @ likelihoods.precision), 0.25 if likelihoods.family.support[1] == 1 else np.inf)
    low, high = likelihoods.family.support
    return float(likelihoods.family.link(np.array(low + margin))), float(
        likelihoods.family.link(np.array(high - margin))
    )
