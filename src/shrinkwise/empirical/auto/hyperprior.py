"""What is believed about a prior before the table is seen, in the units of the frame."""

from dataclasses import dataclass
from functools import cached_property
from math import lgamma, log, pi

import numpy as np

from shrinkwise.common.arrays import Array
from shrinkwise.empirical.finite import Layout, Trend, log_softmax

TRENDS = {Trend(): 0.6, Trend(1, 0): 0.2, Trend(0, 1): 0.05, Trend(1, 1): 0.08, Trend(2, 1): 0.04, Trend(3, 2): 0.03}
"""The chance of each kind of size trend."""
ONE_MORE = 1.0  # the odds of one more component
CENTRE_SLOPES, SPREAD_SLOPES, LOCATION = (0.4, 0.15, 0.08), (0.3, 0.1), 1.5  # scales of Student-t priors
FREEDOM = 3.0
SPIKINESS = 0.5  # among several components, the density of an sd near 0 is proportional to sd ** (SPIKINESS - 1)
CONCENTRATION = 1.0  # of the Dirichlet prior on the weights


@dataclass(frozen=True)
class Hyperprior:
    """Student-t priors on trends and locations, a half-Cauchy or spikier one on each sd, and a Dirichlet."""

    layout: Layout
    rows: float

    @cached_property
    def _scales(self) -> Array:
        centres, spreads = self.layout.trend
        return np.array([*CENTRE_SLOPES[:centres], *SPREAD_SLOPES[:spreads], *[LOCATION] * self.layout.components])

    @property
    def _near_zero(self) -> float:
        return 0.5 if self.layout.components == 1 else SPIKINESS / 2

    @property
    def _log_typical_variance(self) -> float:
        """A handful of rows can look alike by chance, so their own spread is trusted less."""
        return log(1 + (4 / max(self.rows - 3, 1)) ** 2)

    @cached_property
    def _constant(self) -> float:
        count, a = self.layout.components, self._near_zero
        student = lgamma((FREEDOM + 1) / 2) - lgamma(FREEDOM / 2) - 0.5 * log(FREEDOM * pi)
        spread = lgamma(a + 0.5) - lgamma(a) - lgamma(0.5)
        dirichlet = lgamma(count * CONCENTRATION) - count * lgamma(CONCENTRATION)
        # Each peak stands for all the orders of its components.
        model = log(TRENDS[self.layout.trend]) + count * log(ONE_MORE) + lgamma(count + 1)
        return float((student - np.log(self._scales)).sum() + count * spread + dirichlet + model)

    def log_density(self, vectors: Array) -> Array:
        """Of the layout and the parameters together, for vectors along the last axis."""
        parameters, a = self.layout.unpack(vectors), self._near_zero
        student = np.log1p((vectors[..., : len(self._scales)] / self._scales) ** 2 / FREEDOM).sum(axis=-1)
        excess = parameters.log_variance - self._log_typical_variance
        spread = (a * excess - (a + 0.5) * np.logaddexp(0, excess)).sum(axis=-1)
        weights = CONCENTRATION * log_softmax(parameters.logits).sum(axis=-1)
        return self._constant - (FREEDOM + 1) / 2 * student + spread + weights

    def evaluate(self, vector: Array) -> tuple[float, Array, Array]:
        """The log density, with its gradient and Hessian."""
        parameters, a, count = self.layout.unpack(vector), self._near_zero, self.layout.components
        x, room = vector[: len(self._scales)], FREEDOM * self._scales**2
        wide = 1 / (1 + np.exp(self._log_typical_variance - parameters.log_variance))
        free, total = np.exp(log_softmax(parameters.logits))[1:], count * CONCENTRATION
        gradient = [-(FREEDOM + 1) * x / (room + x**2), a - (a + 0.5) * wide, CONCENTRATION - total * free]
        diagonal = [(FREEDOM + 1) * (room - x**2) / (room + x**2) ** 2, (a + 0.5) * wide * (1 - wide), total * free]
        hessian, logits = -np.diag(np.concatenate(diagonal)), self.layout.slices[-1]
        hessian[logits, logits] += total * np.outer(free, free)
        return float(self.log_density(vector)), np.concatenate(gradient), hessian
