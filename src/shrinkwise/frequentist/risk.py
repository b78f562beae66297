"""Frequentist and Bayes risk: exact for one observation of one parameter, and else simulated."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from itertools import product
from typing import Any

import numpy as np

from shrinkwise.common.arrays import Array
from shrinkwise.common.errors import InputError
from shrinkwise.distributions.posterior import Posterior
from shrinkwise.frequentist.risk_models import SamplingModel, is_prior, scalar_rule
from shrinkwise.frequentist.risk_record import RiskRecord
from shrinkwise.losses.loss import Loss

Simulate = Callable[[Any, np.random.Generator], Any]


def exact_risk(
    estimators: Mapping[str, Any], truth: Array, model: SamplingModel, loss: Loss, prior: Posterior | None
) -> RiskRecord:
    """Sum or integrate over the observation. The Bayes risk is the posterior expected loss, averaged over the data."""
    sampling, curves, averages = model.given(truth), {}, {}

    def measure(name: str, rule: Callable[[Array], Array]) -> None:
        def posterior_loss(data: Array, _: Array) -> Array:
            return model.posterior(data, prior).expected_loss(rule(data).ravel(), loss).reshape(data.shape)

        curves[name] = sampling.expect_given(lambda data, theta: loss(theta, rule(data)), truth)
        if prior is not None:
            averages[name] = float(model.averaged(prior).expect_given(posterior_loss, np.nan)[0])

    for name, estimator in estimators.items():
        try:
            measure(name, scalar_rule(estimator, name, model, loss))
        except InputError as error:
            raise InputError(f"The risk of {name!r} cannot be found. {error}") from None
    none = np.zeros(len(truth))
    return RiskRecord(
        truth=truth,
        method="enumeration" if model.is_count else "quadrature",
        curves=curves,
        se=dict.fromkeys(curves, none),
        difference_se=dict.fromkeys(product(curves, curves), none),
        bayes_risk=averages,
        bayes_risk_se=dict.fromkeys(averages, 0.0),
    )


@dataclass(frozen=True)
class RiskSimulation:
    """Every estimator sees the same data, and every value of theta starts from the same random numbers."""

    estimators: Mapping[str, Any]
    model: SamplingModel | Simulate
    loss: Loss
    count: int
    seed: int

    def risk(self, truth: Array, prior: Posterior | None) -> RiskRecord:
        shape, names = (self.count, *truth.shape[1:]), list(self.estimators)
        means, errors, paired = [], [], []
        for theta in truth:
            losses = self._losses(np.broadcast_to(theta, shape))
            means.append(losses.mean(axis=1))
            errors.append(self._se(losses))
            paired.append(self._se(losses[:, None] - losses).ravel())
        averaged = np.empty((0, self.count))
        if prior is not None:
            averaged = self._losses(prior.sample(int(np.prod(shape)), self.seed + 1).reshape(shape))
        return RiskRecord(
            truth=truth,
            method="simulation",
            curves=dict(zip(names, np.transpose(means), strict=True)),
            se=dict(zip(names, np.transpose(errors), strict=True)),
            difference_se=dict(zip(product(names, names), np.transpose(paired), strict=True)),
            bayes_risk=dict(zip(names, averaged.mean(axis=1).tolist(), strict=False)),
            bayes_risk_se=dict(zip(names, self._se(averaged).tolist(), strict=False)),
        )

    def _se(self, losses: Array) -> Array:
        return losses.std(axis=-1, ddof=1) / np.sqrt(self.count)

    def _losses(self, truths: Array) -> Array:
        """Summed over the coordinates of theta: shape (estimators, simulations)."""
        data, losses = self._data(truths), []
        for name in self.estimators:
            losses.append(self.loss(truths, self._estimates(name, data, truths.shape)).reshape(self.count, -1).sum(1))
            if not np.isfinite(losses[-1]).all():
                raise InputError(f"The loss of {name!r} is infinite or undefined for some of the simulated data.")
        return np.array(losses)

    def _data(self, truths: Array) -> Any:
        rng = np.random.default_rng(self.seed)
        if isinstance(self.model, SamplingModel):
            return self.model.draw(truths, rng)
        return [self.model(theta, rng) for theta in truths]

    def _estimates(self, name: str, data: Any, shape: tuple[int, ...]) -> Array:
        estimator = self.estimators[name]
        if is_prior(estimator):
            if not isinstance(self.model, SamplingModel):
                raise InputError(f"With 'simulate', the estimator {name!r} must be a function of the data.")
            return self.model.posterior(data, estimator).decide(self.loss).reshape(shape)
        estimates = np.array([estimator(one.copy() if isinstance(one, np.ndarray) else one) for one in data], float)
        if estimates.size != np.prod(shape):
            raise InputError(
                f"{name!r} gives estimates of shape {estimates.shape[1:]} for a theta of shape {shape[1:]}."
            )
        return estimates.reshape(shape)
