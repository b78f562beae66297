"""Updates in closed form."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from shrinkwise.bayes.stated import Stated
from shrinkwise.common.arrays import Array, Rows
from shrinkwise.common.errors import InputError
from shrinkwise.common.threads import blocks
from shrinkwise.distributions.betas import Betas
from shrinkwise.distributions.gammas import Gammas
from shrinkwise.distributions.mixture import Mixture
from shrinkwise.distributions.mixture_posterior import MixturePosterior
from shrinkwise.distributions.normals import LogNormals, Normals
from shrinkwise.distributions.paretos import Paretos
from shrinkwise.observations.counts import PoissonLikelihoods
from shrinkwise.observations.estimates import Estimates
from shrinkwise.observations.maxima import Maxima, UniformLikelihoods
from shrinkwise.observations.measured import Measured, Scale
from shrinkwise.observations.normal_noise import NormalLikelihoods
from shrinkwise.observations.proportions import BinomialLikelihoods
from shrinkwise.observations.row_likelihoods import Likelihoods

_CONJUGATE = (
    NormalLikelihoods,
    BinomialLikelihoods,
    PoissonLikelihoods,
    UniformLikelihoods,
)  # and none of their subclasses
_BLOCK = 2**14  # units whose means are computed at once; too little work for threads to repay


@dataclass(frozen=True, eq=False, repr=False)
class ConjugatePosterior(MixturePosterior):
    """The `prior` is on the scale of the `likelihoods`, and has one unit or as many as they have."""

    likelihoods: Likelihoods | UniformLikelihoods
    prior: Mixture
    scale: Scale
    unit_precision: float | None
    """The precision of a trial, a vote or a unit of exposure. None where each row's estimate is the unit."""

    def __len__(self) -> int:
        return len(self.likelihoods)

    @property
    def width(self) -> int:
        return len(self.prior.weights)

    def take(self, rows: Rows) -> "ConjugatePosterior":
        return replace(self, likelihoods=self.likelihoods.take(rows), prior=self._prior(rows))

    def updated(self, rows: Rows) -> Mixture:
        """The mixture on the scale of the readings."""
        likelihoods, prior = self.likelihoods.take(rows), self._prior(rows)
        if self.width == 1:
            return Mixture.single(likelihoods.update(prior.components))
        return likelihoods.posterior(prior.weights, prior.components)

    def mixture(self, rows: Rows) -> Mixture:
        updated = self.updated(rows)
        return replace(updated, components=self.scale.present(updated.components))

    def mean(self) -> Array:
        """Under one normal, beta or gamma it is the mean of the prior's centre and the data's, by their precisions."""
        parts, raw, precision = self.prior.components, self.likelihoods.raw, self.likelihoods.precision
        if self.width > 1 or self.scale != Scale() or isinstance(parts, Paretos) or not parts.dispersion.all():
            return super().mean()
        weight, pull = (np.broadcast_to(self._prior_precision * each, len(self)) for each in (1, parts.centre[0]))
        means = np.empty(len(self))
        for rows in blocks(len(self), _BLOCK):
            np.divide(raw[rows] * precision[rows] + pull[rows], precision[rows] + weight[rows], out=means[rows])
        return means

    @property
    def prior_weight(self) -> Array:
        """How many trials, votes or draws, how much exposure, or how many such estimates the prior is worth."""
        with np.errstate(divide="ignore"):
            return np.broadcast_to(self._prior_precision, len(self)) / (
                self.unit_precision or self.likelihoods.precision
            )

    @property
    def prior_share(self) -> Array:
        """The prior's share of the weight. The posterior mean lies that far from the data's estimate to the prior's."""
        return 1 / (1 + self.likelihoods.precision / self._prior_precision)

    @cached_property
    def _prior_precision(self) -> Array:
        if self.width > 1:
            raise InputError("A mixture of priors has no single weight. Ask each of its components.")
        prior = self.prior.components[0]
        return prior.rate if isinstance(prior, Gammas) else 1 / np.maximum(prior.dispersion, 1e-300)

    def _prior(self, rows: Rows) -> Mixture:
        return self.prior if len(self.prior) == 1 else self.prior.take(rows)


def is_conjugate(observations: Measured | Maxima) -> bool:
    """Whether these observations have conjugate priors at all."""
    return type(observations.likelihoods) in _CONJUGATE


def scale_of(observations: Measured | Maxima) -> Scale:
    return observations.scale if isinstance(observations, Measured) else Scale()


def conjugate_update(observations: Measured | Maxima, prior: MixturePosterior) -> ConjugatePosterior | None:
    """None unless the prior's components are conjugate to the noise."""
    if not is_conjugate(observations):
        return None
    likelihoods, scale, family = observations.likelihoods, scale_of(observations), observations.likelihoods.family
    mixture = _on_noise_scale(prior, scale)
    if mixture is None or (type(mixture.components), mixture.components.support) != (type(family), family.support):
        return None
    unit = observations.precision_at(np.ones(1)).item() if isinstance(observations, Measured) else 1.0
    if len(likelihoods) == 1 and len(prior) != 1:
        likelihoods = likelihoods.take(np.zeros(len(prior), int))
    return ConjugatePosterior(likelihoods, mixture, scale, None if isinstance(observations, Estimates) else unit)


def _on_noise_scale(prior: MixturePosterior, scale: Scale) -> Mixture | None:
    """The inverse of `Scale.present`. A normal prior may also be stated for ratings, with its centre in bounds."""
    if isinstance(prior, ConjugatePosterior) and prior.scale == scale:
        return prior.updated(slice(None))
    mixture = prior.mixture(slice(0, len(prior)))
    parts = mixture.components
    if scale.log:
        return Mixture(mixture.weights, Normals(parts.centre, parts.dispersion)) if type(parts) is LogNormals else None
    if scale.bounds is None:
        return mixture
    if isinstance(parts, Betas) and not isinstance(prior, Stated) and np.allclose(parts.support, scale.bounds):
        return Mixture(mixture.weights, Normals(parts.mean(), parts.variance()))
    return mixture if ((parts.centre > scale.bounds[0]) & (parts.centre < scale.bounds[1])).all() else None
