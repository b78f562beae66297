"""The terms of the regression, each of which can improve itself given the others."""

from collections.abc import Hashable
from dataclasses import dataclass, field

import numpy as np

from shrinkwise.common.arrays import Array
from shrinkwise.empirical.regression.covariates import Labels
from shrinkwise.empirical.regression.effects import Factor
from shrinkwise.empirical.regression.pooling import pooled_shares
from shrinkwise.empirical.working import bounded_step, widest_variance
from shrinkwise.observations.readings import Readings

_COLLINEAR = 1e-9  # an eigenvalue of the covariates' correlation matrix


@dataclass
class Numeric:
    """The `free` rows of the design, the intercept and the size curves, are never shrunk. The covariates follow."""

    readings: Readings
    design: Array
    free: int
    coefficients: Array
    covariance: Array = field(default_factory=lambda: np.zeros((0, 0)))

    def offset(self) -> Array:
        return self.coefficients @ self.design

    def doubt(self) -> Array:
        rest = self.design[self.free :]
        return np.einsum("ij,ij->j", self.covariance @ rest, rest)

    def improve(self, residual: Array, information: Array, variance: float, *, shrink: bool) -> None:
        """One step of weighted least squares, along uncorrelated directions as near as can be to the covariates."""
        free, weighted = self.free, self.design * information
        gram = weighted @ self.design.T
        pull = weighted @ residual + gram @ self.coefficients
        inverse = np.linalg.pinv(gram[:free, :free], rcond=_COLLINEAR, hermitian=True)
        explained = inverse @ gram[:free, free:]
        values, axes = np.linalg.eigh(gram[free:, free:] - gram[free:, :free] @ explained)
        usable = values > _COLLINEAR * gram[0, 0]
        whiten = (axes[:, usable] / np.sqrt(values[usable])) @ axes[:, usable].T
        scores = whiten @ (pull[free:] - explained.T @ pull[:free])
        # Covariates that repeat each other divide one direction, and its noise, among them. A constant one has none.
        noise, shares = np.square(axes[:, usable]).sum(axis=1), np.ones(len(scores))
        if shrink and (varying := noise > _COLLINEAR).any():
            shares[varying] = pooled_shares(scores[varying] / np.sqrt(noise[varying]), shares[varying], usual=None)[0]
        slopes, self.covariance = whiten @ (shares * scores), (whiten * shares) @ whiten
        goal = np.concatenate([inverse @ pull[:free] - explained @ slopes, slopes])
        self.coefficients = self.coefficients + bounded_step(self.readings, goal - self.coefficients)


@dataclass
class Levels:
    """An effect for each level that the fitted rows have. The effects scatter about `centre` by `between`."""

    readings: Readings
    name: str
    levels: list[Hashable]
    codes: Array
    effects: Array
    variances: Array
    log_scales: Array
    centre: float = 0.0
    between: float = 0.0

    @classmethod
    def of(cls, readings: Readings, labels: Labels) -> "Levels":
        seen = np.bincount(labels.codes, minlength=len(labels.levels)) > 0
        levels = [level for level, kept in zip(labels.levels, seen, strict=True) if kept]
        return cls(readings, labels.name, levels, (np.cumsum(seen) - 1)[labels.codes], *np.zeros((3, len(levels))))

    def offset(self) -> Array:
        return self.effects[self.codes]

    def doubt(self) -> Array:
        return self.variances[self.codes]

    def improve(self, residual: Array, information: Array, variance: float, *, shrink: bool) -> None:
        weight = np.bincount(self.codes, information)
        means = self.effects + np.bincount(self.codes, information * residual) / weight
        self.centre = float(np.average(means, weights=1 / (self.between + 1 / weight)))
        if shrink:
            shares, self.between = pooled_shares(means - self.centre, 1 / weight, usual=variance)
        else:  # a faint pull still keeps a level with no events at a finite distance
            shares = 1 / (1 + 0.01 / (weight * widest_variance(self.readings)))
        goal = self.centre + shares * (means - self.centre)
        self.effects, self.variances = self.effects + bounded_step(self.readings, goal - self.effects), shares / weight

    def factor(self) -> Factor:
        extended = (np.append(self.effects, 0), np.append(self.variances, self.between), np.append(self.log_scales, 0))
        return Factor(self.name, self.levels, *extended)
