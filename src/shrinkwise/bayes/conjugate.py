"""Updates in closed form."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from shrinkwise.bayes.stated import Stated
from shrinkwise.common.arrays import Array, Rows
from shrinkwise.common.errors import InputError
from shrinkwise.distributions.betas import Betas
from shrinkwise.distributions.blockwise import must_exist
from shrinkwise.distributions.components import Components
from shrinkwise.distributions.gammas import Gammas
from shrinkwise.distributions.mixture import Mixture
from shrinkwise.distributions.mixture_posterior import MixturePosterior
from shrinkwise.distributions.normals import LogNormals, Normals
from shrinkwise.distributions.posterior import HEAVY_TAILS
from shrinkwise.observations.counts import PoissonReadings
from shrinkwise.observations.estimates import Estimates
from shrinkwise.observations.maxima import Maxima, UniformReadings
from shrinkwise.observations.measured import Measured, Scale
from shrinkwise.observations.normal_noise import NormalReadings
from shrinkwise.observations.proportions import BinomialReadings
from shrinkwise.observations.readings import Readings

_CONJUGATE = (NormalReadings, BinomialReadings, PoissonReadings, UniformReadings)  # and none of their subclasses
_BLOCK = 2**14  # units whose means are computed at once


@dataclass(frozen=True, eq=False, repr=False)
class ConjugatePosterior(MixturePosterior):
    """The `prior` is on the scale of the `readings`, and has one unit or as many as they have."""

    readings: Readings | UniformReadings
    prior: Mixture
    scale: Scale
    unit_precision: Array
    """The precision of one observation: a trial, a vote, a unit of exposure, or the row's own estimate."""

    def __len__(self) -> int:
        return len(self.readings)

    @property
    def width(self) -> int:
        return len(self.prior.weights)

    def take(self, rows: Rows) -> "ConjugatePosterior":
        return ConjugatePosterior(self.readings.take(rows), self._prior(rows), self.scale, self.unit_precision[rows])

    def mixture(self, rows: Rows) -> Mixture:
        if self.width == 1:
            return Mixture(np.ones((1, 1)), self._single(rows))
        prior = self._prior(rows)
        updated = self.readings.take(rows).posterior(prior.weights, prior.components)
        return Mixture(updated.weights, self.scale.present(updated.components))

    def mean(self) -> Array:
        if self.width > 1:
            return super().mean()
        means = np.empty(len(self))
        for start in range(0, len(self), _BLOCK):  # too little work for threads to repay
            means[start : start + _BLOCK] = self._single(slice(start, start + _BLOCK)).mean()
        return must_exist(means, "The posterior mean", HEAVY_TAILS)

    @property
    def prior_weight(self) -> Array:
        """How many trials, votes or draws, how much exposure, or how many such estimates the prior is worth."""
        return self._prior_precision / self.unit_precision

    @property
    def prior_share(self) -> Array:
        """The prior's share of the weight. The posterior mean lies that far from the data's estimate to the prior's."""
        return 1 / (1 + self.readings.precision / self._prior_precision)

    @cached_property
    def _prior_precision(self) -> Array:
        if self.width > 1:
            raise InputError("A mixture of priors has no single weight. Ask each of its components.")
        prior = self.prior.components[0]
        return prior.rate if isinstance(prior, Gammas) else 1 / np.maximum(prior.dispersion, 1e-300)

    def _prior(self, rows: Rows) -> Mixture:
        return self.prior if len(self.prior) == 1 else self.prior.take(rows)

    def _single(self, rows: Rows) -> Components:
        return self.scale.present(self.readings.take(rows).update(self._prior(rows).components))


def is_conjugate(observations: Measured | Maxima) -> bool:
    """Whether these observations have conjugate priors at all."""
    return type(observations.readings) in _CONJUGATE


def scale_of(observations: Measured | Maxima) -> Scale:
    return observations.scale if isinstance(observations, Measured) else Scale()


def conjugate_update(observations: Measured | Maxima, prior: MixturePosterior) -> ConjugatePosterior | None:
    """None unless the prior's components are conjugate to the noise."""
    if not is_conjugate(observations):
        return None
    readings, scale, mixture = observations.readings, scale_of(observations), prior.mixture(slice(0, len(prior)))
    components = _on_noise_scale(mixture.components, scale, stated=isinstance(prior, Stated))
    if components is None or (type(components), components.support) != (type(readings.family), readings.family.support):
        return None
    unit_precision = np.ones(1)
    if isinstance(observations, Estimates):
        unit_precision = np.maximum(readings.precision, 1e-300)
    elif isinstance(observations, Measured):
        unit_precision = observations.precision_at(unit_precision)
    if len(readings) == 1 and len(prior) != 1:
        readings = readings.take(np.zeros(len(prior), int))
    unit_precision = np.broadcast_to(unit_precision, len(readings))
    return ConjugatePosterior(readings, replace(mixture, components=components), scale, unit_precision)


def _on_noise_scale(parts: Components, scale: Scale, *, stated: bool) -> Components | None:
    """The inverse of `Scale.present`. A normal prior may also be stated for ratings, with its centre in bounds."""
    if scale.log:
        return Normals(parts.centre, parts.dispersion) if isinstance(parts, LogNormals) else None
    if scale.bounds is None:
        return parts
    if isinstance(parts, Betas) and not stated and np.allclose(parts.support, scale.bounds):
        return Normals(parts.mean(), parts.variance())
    return parts if ((parts.centre > scale.bounds[0]) & (parts.centre < scale.bounds[1])).all() else None
