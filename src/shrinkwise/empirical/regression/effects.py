"""Fitted effects of covariates and groups, on the link scale, and where they place a row."""

from collections.abc import Hashable
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from shrinkwise.common.arrays import Array
from shrinkwise.empirical.cells import Placement
from shrinkwise.empirical.regression.covariates import Covariates, Labels
from shrinkwise.empirical.sizes import Sizes
from shrinkwise.empirical.working import Working, is_unbounded, widest_variance
from shrinkwise.observations.readings import Readings

_MOST_LEVERAGE = 0.999
_FARTHEST = 30.0  # on a log or logit scale


@dataclass(frozen=True, eq=False)
class Slopes:
    """Numeric covariates. A missing value counts as the mean."""

    names: list[str]
    means: Array
    sds: Array
    coefficients: Array
    covariance: Array
    limits: Array = field(default_factory=lambda: np.zeros((0, 2)))
    """For each covariate, the values beyond which its line is not followed. Empty if there are none."""

    def beyond(self, covariates: Covariates) -> Array:
        """How far each value lies outside its limits, of shape (covariates, rows)."""
        values = np.array([covariates.numeric(name) for name in self.names])
        return (
            np.nan_to_num(values - np.clip(values, *self.limits.T[:, :, None]))
            if self.limits.size
            else 0 * np.nan_to_num(values)
        )

    def centred(self, covariates: Covariates) -> Array:
        """Shape (covariates, rows), with NaN where a value is missing."""
        return np.array([covariates.numeric(name) - mean for name, mean in zip(self.names, self.means, strict=True)])


@dataclass(frozen=True, eq=False)
class Factor:
    """A categorical covariate, or the groups. Each array has an entry for each level, then one for any other."""

    name: str
    levels: list[Hashable]
    effects: Array
    variances: Array
    log_scales: Array

    @cached_property
    def index(self) -> dict[Hashable, int]:
        return {level: position for position, level in enumerate(self.levels)}


@dataclass(frozen=True, eq=False)
class Effects:
    """`centre`, `size_trend` and `variance` describe the single component that the effects were fitted about."""

    centre: float
    size_trend: Array
    variance: float
    slopes: Slopes
    factors: list[Factor]
    groups: Factor | None
    uncertain: bool
    """Whether posteriors allow for the doubt about the effects."""

    def place(self, size: Array, covariates: Covariates, by: Labels | None) -> tuple[Placement, Array]:
        """Where rows stand, and how much of each one's doubt comes from effects that were fitted."""
        offset, log_scale, fitted, unknown = np.zeros((4, len(size)))
        if self.slopes.names:
            centred = self.slopes.centred(covariates)
            unknown += (self.slopes.coefficients * self.slopes.sds) ** 2 @ np.isnan(centred)
            beyond = self.slopes.beyond(covariates)
            unknown += (self.slopes.coefficients**2 + np.diag(self.slopes.covariance)) @ beyond**2
            centred = np.nan_to_num(centred) - beyond
            offset += self.slopes.coefficients @ centred
            fitted += np.einsum("ij,ij->j", self.slopes.covariance @ centred, centred)
        terms = [(factor, covariates.labels(factor.name).positions(factor.index)) for factor in self.factors]
        if self.groups is not None:
            terms.append((self.groups, np.full(len(size), -1) if by is None else by.positions(self.groups.index)))
        for factor, level in terms:
            offset, log_scale = offset + factor.effects[level], log_scale + factor.log_scales[level]
            fitted += factor.variances[level] * (level >= 0)
            unknown += factor.variances[-1] * (level < 0)
        return Placement(size, offset, log_scale, (fitted + unknown) * self.uncertain), fitted * self.uncertain

    def place_rows(
        self, readings: Readings, sizes: Sizes, size: Array, covariates: Covariates, by: Labels | None
    ) -> Placement:
        """As `place`, with each row's own pull on the effects taken back out, so that its data count once."""
        placement, fitted = self.place(size, covariates, by)
        offset, doubt = placement.offset, placement.doubt
        if not is_unbounded(readings):
            offset = np.clip(offset, -_FARTHEST, _FARTHEST)
        if self.uncertain:
            location = self.centre + offset + self.size_trend @ sizes.curves(size)
            with np.errstate(divide="ignore"):  # rows without data have infinite noise, and so no pull
                working = Working.at(readings, location, self.variance * np.exp(2 * placement.log_scale))
            leverage = fitted * working.information
            # A row that outweighs all that is known of its effects cannot have been one of the fitted rows.
            others = np.where(leverage < 1 + 1e-6, fitted / (1 - np.minimum(leverage, _MOST_LEVERAGE)), 0)
            pull = others * working.information * working.residual
            offset = offset - (pull if is_unbounded(readings) else np.clip(pull, -3, 3))
            doubt = doubt + np.maximum(others - fitted, 0)
        return Placement(size, offset, placement.log_scale, np.minimum(doubt, widest_variance(readings)))
