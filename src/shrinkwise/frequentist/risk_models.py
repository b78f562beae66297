"""The sampling models of a risk study, and the estimators that act on their data."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from shrinkwise.bayes.general_priors import LogDensity, read_prior
from shrinkwise.bayes.objective import objective_prior
from shrinkwise.bayes.update import update
from shrinkwise.common.arrays import Array, ArrayLike, numbers
from shrinkwise.common.elementwise import Elementwise
from shrinkwise.common.errors import InputError
from shrinkwise.distributions.kernel import Kernel
from shrinkwise.distributions.mixture import Mixture
from shrinkwise.distributions.mixture_posterior import StoredMixture
from shrinkwise.distributions.normals import Normals
from shrinkwise.distributions.posterior import Posterior
from shrinkwise.distributions.quadrature import QuadraturePosterior
from shrinkwise.losses.loss import Loss
from shrinkwise.observations.counts import Counts
from shrinkwise.observations.estimates import Estimates
from shrinkwise.observations.maxima import Maxima
from shrinkwise.observations.proportions import Proportions


@dataclass(frozen=True)
class _Kind:
    observations: Callable[[Array, Array], Any]
    draw: Callable[[np.random.Generator, Array, Array], Array]
    lowest: float
    highest: float = np.inf


_KINDS = {
    "se": _Kind(Estimates, lambda rng, theta, se: rng.normal(theta, se), -np.inf),
    "trials": _Kind(Proportions, lambda rng, theta, trials: rng.binomial(trials.astype(np.int64), theta), 0, 1),
    "exposure": _Kind(Counts, lambda rng, theta, exposure: rng.poisson(theta * exposure), 0),
    "n": _Kind(Maxima, lambda rng, theta, n: theta * rng.power(n, theta.shape), np.finfo(float).tiny),
}


@dataclass(frozen=True, eq=False)
class SamplingModel:
    """One observation of each coordinate of theta. `name` is that of its size, as in `Posterior.predictive`."""

    name: str
    size: Array

    @classmethod
    def checked(cls, name: str, size: ArrayLike, truth: Array) -> "SamplingModel":
        kind, model = _KINDS[name], cls(name, numbers(size, name))
        if not ((truth >= kind.lowest) & (truth <= kind.highest)).all():
            raise InputError(f"With '{name}', 'truth' must lie between {kind.lowest:.0f} and {kind.highest:g}.")
        if len(model.size) not in (1, *truth.shape[1:]):
            raise InputError(
                f"'{name}' has {len(model.size)} values, so 'truth' should have shape (points, {len(model.size)})."
            )
        model.given(truth.ravel()[:1])  # which checks the sizes
        return model

    @property
    def is_count(self) -> bool:
        return self.name in ("trials", "exposure")

    def given(self, truth: Array) -> Posterior:
        """The distribution of the observation at each value of theta."""
        return self.averaged(StoredMixture(Mixture.single(Normals(truth[None], np.zeros(1)))))

    def averaged(self, prior: Posterior) -> Posterior:
        """The distribution of the observation when theta has this one."""
        return prior.predictive(**{self.name: self.size})

    def draw(self, truth: Array, rng: np.random.Generator) -> Array:
        return _KINDS[self.name].draw(rng, truth, self.size).astype(float)

    def posterior(self, data: Array, prior: Any) -> Posterior:
        """One unit for each element of `data`."""
        sizes = np.broadcast_to(self.size, data.shape)
        return update(_KINDS[self.name].observations(data.ravel(), sizes.ravel()), prior)


def is_prior(estimator: Any) -> bool:
    """A prior stands for its Bayes rule."""
    return isinstance(estimator, LogDensity) or not callable(estimator) or hasattr(estimator, "support")


def scalar_rule(estimator: Any, name: str, model: SamplingModel, loss: Loss) -> Callable[[Array], Array]:
    """The estimator as a function of an array of possible observations, of which it sees each only once."""

    def bayes_rule(data: Array) -> Array:
        return model.posterior(data, estimator).decide(loss)

    rule = bayes_rule if is_prior(estimator) else Elementwise(estimator, name)

    def estimates(data: Array) -> Array:
        distinct, places = np.unique(data, return_inverse=True)
        return rule(distinct)[places].reshape(data.shape)

    return estimates


def proper_prior(prior: Any, model: SamplingModel | None) -> Posterior:
    """The prior that a Bayes risk averages over."""
    if isinstance(prior, str) and not (model and model.name == "trials" and prior in ("flat", "jeffreys")):
        raise InputError(f"A Bayes risk needs a proper 'prior', such as a SciPy distribution, not {prior!r}.")
    belief = objective_prior(Proportions(0, 0), prior) if isinstance(prior, str) else read_prior(prior)
    if len(belief) != 1:
        raise InputError("A Bayes risk needs one 'prior', which every coordinate of theta shares.")
    try:
        return QuadraturePosterior(belief).checked() if isinstance(belief, Kernel) else belief
    except InputError as error:
        raise InputError("A Bayes risk needs a proper 'prior', and this one cannot be normalised.") from error
