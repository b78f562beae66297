"""Fit the effects of covariates and groups by quasi-likelihood, one term at a time."""

from dataclasses import dataclass, field

import numpy as np

from shrinkwise.common.arrays import Array
from shrinkwise.empirical.regression.covariates import Covariates, Labels
from shrinkwise.empirical.regression.effects import Effects, Factor, Slopes
from shrinkwise.empirical.regression.pooling import group_log_scales, pooled_shares
from shrinkwise.empirical.sizes import CURVES, Sizes
from shrinkwise.empirical.working import OUTLYING, Frame, Working, bounded_step, widest_variance
from shrinkwise.observations.readings import Readings

_MOST_SWEEPS = 100
_SCALE_SWEEPS = (0, 3)  # those after which the groups' spreads are estimated
_COLLINEAR = 1e-9  # an eigenvalue of the covariates' correlation matrix


@dataclass
class _Numeric:
    """The intercept and the size curves, which are never shrunk, and then the standardised covariates."""

    design: Array
    free: int
    coefficients: Array
    covariance: Array = field(default_factory=lambda: np.zeros((0, 0)))

    def offset(self) -> Array:
        return self.coefficients @ self.design

    def doubt(self) -> Array:
        rest = self.design[self.free :]
        return np.einsum("ij,ij->j", self.covariance @ rest, rest)

    def improve(self, residual: Array, information: Array, shrink: bool, readings: Readings) -> None:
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
        shares = pooled_shares(scores, np.ones(len(scores)), sparse=True)[0] if shrink else np.ones(len(scores))
        slopes, self.covariance = whiten @ (shares * scores), (whiten * shares) @ whiten
        goal = np.concatenate([inverse @ pull[:free] - explained @ slopes, slopes])
        self.coefficients = self.coefficients + bounded_step(readings, goal - self.coefficients)


@dataclass
class _Levels:
    """An effect for each level that the fitted rows have."""

    name: str
    levels: list
    codes: Array
    effects: Array
    variances: Array
    log_scales: Array
    between: float = 0.0
    centre: float = 0.0

    @classmethod
    def of(cls, labels: Labels) -> "_Levels":
        seen = np.bincount(labels.codes, minlength=len(labels.levels)) > 0
        levels = [level for level, kept in zip(labels.levels, seen, strict=True) if kept]
        return cls(labels.name, levels, (np.cumsum(seen) - 1)[labels.codes], *np.zeros((3, len(levels))))

    def offset(self) -> Array:
        return self.effects[self.codes]

    def doubt(self) -> Array:
        return self.variances[self.codes]

    def improve(self, residual: Array, information: Array, shrink: bool, readings: Readings) -> None:
        weight = np.bincount(self.codes, information)
        means = self.effects + np.bincount(self.codes, information * residual) / weight
        # Without shrinking, a faint pull still keeps a level with no events at a finite distance.
        shares = 1 / (1 + 0.01 / (weight * widest_variance(readings)))
        centre = np.average(means, weights=np.minimum(weight, 1 / (self.between + 1 / weight.max())))
        if shrink:
            shares, self.between = pooled_shares(means - centre, 1 / weight, sparse=False)
        self.effects = self.effects + bounded_step(readings, centre + shares * (means - centre) - self.effects)
        self.variances, self.centre = shares / weight, centre

    def factor(self) -> Factor:
        extended = (np.append(self.effects, 0), np.append(self.variances, self.between), np.append(self.log_scales, 0))
        return Factor(self.name, self.levels, *extended)


def fit_effects(
    readings: Readings,
    counts: Array,
    sizes: Sizes,
    covariates: Covariates,
    by: Labels | None,
    *,
    trend: bool,
    shrink: bool,
) -> Effects:
    """With `shrink`, weak effects are pulled to 0, outliers are resisted, and each group gets its own spread."""
    names = [name for name, column in covariates.columns.items() if not isinstance(column, Labels)]
    means, sds, standard = _standardised([covariates.numeric(name) for name in names], counts)
    curves = sizes.curves(np.log(readings.precision))[: trend * (1 if counts.sum() < 500 else 2)]
    design = np.vstack([np.ones(len(readings)), *curves, *standard])
    frame = Frame.of(readings, counts, np.zeros(1))
    numeric = _Numeric(design, 1 + len(curves), np.append(frame.centre, np.zeros(len(design) - 1)))
    labels = [column for column in covariates.columns.values() if isinstance(column, Labels)]
    factors = [_Levels.of(column) for column in labels + [by] * (by is not None)]

    variance = frame.variance + frame.unit**2 / 10
    location, stretch, outlying = numeric.offset(), np.ones(1), OUTLYING if shrink else np.inf
    for sweep in range(_MOST_SWEEPS):
        before, old_variance = location, variance
        for term in (*factors, numeric):
            working, old = Working.at(readings, location, variance * stretch, outlying), term.offset()
            term.improve(working.residual, counts * working.information, shrink, readings)
            location = location + (term.offset() - old)
        for factor in factors:  # a shift common to all levels belongs to the intercept
            factor.effects -= factor.centre
            numeric.coefficients[0] += factor.centre
        working = Working.at(readings, location, variance * stretch, outlying)
        leverage = (
            np.minimum(sum(term.doubt() for term in (*factors, numeric)) * working.information, 1) if shrink else 0
        )
        if shrink and by is not None and sweep in _SCALE_SWEEPS:
            groups = factors[-1]
            variance, groups.log_scales = group_log_scales(
                working, counts, groups.codes, groups.effects, groups.between, tempered=sweep > 0
            )
            stretch = np.exp(2 * groups.log_scales)[groups.codes]
            continue
        variance = min(working.better_variance(variance, counts, leverage, stretch), widest_variance(readings))
        change = np.average(
            ((location - before) ** 2 + (stretch * (variance - old_variance)) ** 2 * working.weight) * working.weight,
            weights=counts,
        )
        if change < (1e-5 if shrink else 1e-10) and sweep > _SCALE_SWEEPS[-1]:
            break
    for term in (*factors, numeric):  # so that the doubt agrees with the final variance
        working, old = Working.at(readings, location, variance * stretch, outlying), term.offset()
        term.improve(working.residual, counts * working.information, shrink, readings)
        location = location + (term.offset() - old)

    per_unit = np.divide(1, sds, out=np.zeros(len(sds)), where=sds > 0)
    slopes = Slopes(
        names,
        means,
        sds,
        numeric.coefficients[numeric.free :] * per_unit,
        numeric.covariance * per_unit * per_unit[:, None],
    )
    size_trend = np.append(numeric.coefficients[1 : numeric.free], np.zeros(CURVES))[:CURVES]
    done = [factor.factor() for factor in factors]
    return Effects(
        float(numeric.coefficients[0]),
        size_trend,
        variance,
        slopes,
        done[: len(labels)],
        done[-1] if by is not None else None,
        shrink,
    )


def _standardised(columns: list[Array], counts: Array) -> tuple[Array, Array, list[Array]]:
    """Each column's mean and sd, and its values in sds from the mean. Missing and constant values become 0."""
    means, sds, standard = np.zeros(len(columns)), np.zeros(len(columns)), []
    for place, column in enumerate(columns):
        known = ~np.isnan(column)
        if known.any():
            means[place] = np.average(column[known], weights=counts[known])
            spread = np.average((column[known] - means[place]) ** 2, weights=counts[known])
            sds[place] = np.sqrt(spread) * (np.ptp(column[known]) > 0)
        standard.append(np.nan_to_num(column - means[place]) / (sds[place] or np.inf))
    return means, sds, standard
