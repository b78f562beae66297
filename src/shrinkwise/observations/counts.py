"""Counts of events in some exposure: Poisson noise, with gamma components."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from scipy import special

from shrinkwise.common.arrays import Array, ArrayLike, columns, name_of, refuse
from shrinkwise.distributions.components import NARROWEST, Components
from shrinkwise.distributions.gammas import Gammas
from shrinkwise.distributions.special import log_rising, log_rising_slopes
from shrinkwise.observations.measured import Measured, zero_unless
from shrinkwise.observations.readings import Derivatives, Readings, rate


@dataclass(frozen=True, eq=False)
class PoissonReadings(Readings):
    """events ~ Poisson(theta * exposure), where `raw` is events / exposure and `precision` is the exposure."""

    family = Gammas(np.ones(()), np.ones(()))

    @cached_property
    def events(self) -> Array:
        return self.raw * self.precision

    def log_marginal(self, prior: Components) -> Array:
        events, shape = self.events, 1 / np.maximum(prior.dispersion, NARROWEST)
        scale = prior.centre / shape
        powers = events * np.log(scale) - (shape + events) * np.log1p(scale * self.precision)
        return powers + (log_rising(shape, events) if prior.dispersion.any() else events * np.log(shape))

    def log_constant(self) -> Array:
        return special.xlogy(self.events, self.precision) - special.gammaln(self.events + 1)

    def derivatives(self, location: Array, variance: Array) -> Derivatives:
        prior = Gammas.from_link(location, variance)
        events, shape, expected = self.events, prior.shape, prior.centre * self.precision
        inverse = 1 / (shape + expected)
        share, excess = expected * inverse, (events - expected) * inverse
        first, second = log_rising_slopes(shape, events)
        score, spread_score = shape * excess, shape * (np.log1p(expected / shape) + excess - first)
        curvature = shape * (shape * (second + excess * inverse) + share) - spread_score
        information = (shape + events) * share * shape * inverse
        return Derivatives(self.log_marginal(prior), score, spread_score, -information, -score * share, curvature)

    def update(self, prior: Components) -> Gammas:
        growth = 1 + prior.dispersion * self.events
        return Gammas(
            prior.centre * growth / (1 + prior.dispersion * prior.centre * self.precision), prior.dispersion / growth
        )

    def simulate(self, truth: Array, rng: np.random.Generator) -> Array:
        return rng.poisson(np.minimum(truth * self.precision, 1e18)) / self.precision

    def stabilise(self, raw: Array) -> Array:
        return 2 * np.sqrt(raw)

    def unstabilise(self, stable: Array) -> Array:
        return np.maximum(stable / 2, 0) ** 2

    def softened(self) -> Array:
        return self.raw + 0.5 / self.precision

    def coordinates(self) -> tuple[Array, Array]:
        return np.round(self.events, 6), self.precision

    @classmethod
    def from_coordinates(cls, first: Array, second: Array) -> Self:
        return cls(rate(first, second), second)


class Counts(Measured):
    """events ~ Poisson(theta * exposure). With expected events as the exposure, theta is a standardised ratio."""

    kind = "counts"
    columns = ("events", "exposure")
    size_name = "exposure"

    events: Array
    exposure: Array

    def __init__(self, events: ArrayLike, exposure: ArrayLike = 1) -> None:
        events_name, exposure_name = name_of(events, "events"), name_of(exposure, "exposure")
        events, exposure = columns(events=events, exposure=exposure)
        check_counts(**{events_name: events, exposure_name: exposure})
        refuse(
            (events > 0) & (exposure == 0),
            f"'{events_name}' has events where '{exposure_name}' is 0",
            events,
            "Are the two columns swapped, or does 0 stand for a missing exposure?",
        )
        readings = PoissonReadings.from_coordinates(*zero_unless(np.isfinite(events + exposure), events, exposure))
        self._set(events=events, exposure=exposure, readings=readings)

    @property
    def size(self) -> Array:
        return self.exposure

    @property
    def raw(self) -> Array:
        return np.where(self.readings.precision > 0, self.readings.raw, np.nan)


def check_counts(**named: Array) -> None:
    """Refuse negative and infinite counts."""
    for name, values in named.items():
        refuse(values < 0, f"'{name}' is negative", values, "Is that a code for a missing value? Leave it empty.")
        refuse(values == np.inf, f"'{name}' is infinite", values, "Was it divided by 0?")
