"""Fit the effects of covariates and groups by quasi-likelihood, one term at a time."""

from dataclasses import dataclass, field, replace

import numpy as np

from shrinkwise.common.arrays import Array
from shrinkwise.empirical.regression.covariates import Covariates, Labels
from shrinkwise.empirical.regression.effects import Effects, Slopes
from shrinkwise.empirical.regression.pooling import group_log_scales
from shrinkwise.empirical.regression.terms import Levels, Numeric
from shrinkwise.empirical.sizes import CURVES
from shrinkwise.empirical.working import OUTLYING, Frame, Working, widest_variance
from shrinkwise.observations.readings import Readings

_MOST_SWEEPS = 100
_SCALE_SWEEPS = (0, 3)  # those after which the groups' spreads are estimated
_ROWS_FOR_BEND = 500
_WIDER = 25  # skewed counts can vary this much more than a prior should; the excess must not pass for effects


def fit_effects(
    readings: Readings,
    counts: Array,
    curves: Array,
    covariates: Covariates,
    by: Labels | None,
    *,
    trend: bool,
    shrink: bool,
) -> Effects:
    """With `shrink`, weak effects are pulled to 0, outliers are resisted, and each group gets its own spread."""
    names = [name for name, column in covariates.columns.items() if not isinstance(column, Labels)]
    means, sds, standard = _standardised([covariates.numeric(name) for name in names], counts)
    curves = curves[: trend * (1 + (counts.sum() >= _ROWS_FOR_BEND))]
    design, frame = np.vstack([np.ones(len(readings)), *curves, *standard]), Frame.of(readings, counts, np.zeros(1))
    if np.ptp(readings.raw) == 0 and readings.raw[0] in readings.family.support:
        # With no events at all the intercept would run off without end, so the rows share half an event.
        readings = replace(readings, raw=np.full(len(readings), readings.family.unlink(np.array(frame.centre))))
    numeric = Numeric(readings, design, 1 + len(curves), np.append(frame.centre, np.zeros(len(design) - 1)))
    factors = [Levels.of(readings, column) for column in covariates.columns.values() if isinstance(column, Labels)]
    groups = None if by is None else Levels.of(readings, by)

    state = _Backfit(
        readings,
        counts,
        numeric,
        factors + ([groups] if groups else []),
        shrink,
        numeric.offset(),
        frame.variance + frame.unit**2 / 10,
    )
    for sweep in range(_MOST_SWEEPS):
        moved = state.sweep()
        if shrink and groups and sweep in _SCALE_SWEEPS:
            state.rescale(groups, tempered=sweep > 0)
        elif moved + state.improve_variance() < (1e-5 if shrink else 1e-10) and sweep > _SCALE_SWEEPS[-1]:
            break
    state.sweep()  # so that the doubt agrees with the final variance

    per_unit, free = np.divide(1, sds, out=np.zeros(len(sds)), where=sds > 0), numeric.free
    return Effects(
        centre=float(numeric.coefficients[0]),
        size_trend=np.append(numeric.coefficients[1:free], np.zeros(CURVES))[:CURVES],
        variance=state.variance,
        slopes=Slopes(
            names,
            means,
            sds,
            numeric.coefficients[free:] * per_unit,
            numeric.covariance * np.outer(per_unit, per_unit),
            np.array([_limits(covariates.numeric(name)) for name in names if shrink]).reshape(-1, 2),
        ),
        factors=[factor.factor() for factor in factors],
        groups=groups.factor() if groups else None,
        uncertain=shrink,
    )


@dataclass
class _Backfit:
    """The terms; their sum, `location`; and the variance about it, of which each row has `stretch` times as much."""

    readings: Readings
    counts: Array
    numeric: Numeric
    factors: list[Levels]
    shrink: bool
    location: Array
    variance: float
    stretch: Array = field(default_factory=lambda: np.ones(1))

    def working(self) -> Working:
        return Working.at(
            self.readings, self.location, self.variance * self.stretch, OUTLYING if self.shrink else np.inf
        )

    def sweep(self) -> float:
        """Improve each term in turn. Says how far the rows moved, as a mean square in their own sds."""
        before, terms = self.location, list[Levels | Numeric]([*self.factors, self.numeric])
        for term in terms:
            working, old = self.working(), term.offset()
            term.improve(working.residual, self.counts * working.information, self.variance, shrink=self.shrink)
            self.location = self.location + (term.offset() - old)
        for factor in self.factors:  # a shift common to all levels belongs to the intercept
            factor.effects -= factor.centre
            self.numeric.coefficients[0] += factor.centre
        return float(np.average((self.location - before) ** 2 * working.weight, weights=self.counts))

    def improve_variance(self) -> float:
        """Says how far it moved, as a mean square of shares of the rows' whole variances."""
        working, before = self.working(), self.variance
        doubt = sum((factor.doubt() for factor in self.factors), self.numeric.doubt()) if self.shrink else 0
        better = working.better_variance(before, self.counts, np.minimum(doubt * working.information, 1), self.stretch)
        self.variance = min(better, _WIDER * widest_variance(self.readings))
        return float(np.average(((self.variance - before) * self.stretch * working.weight) ** 2, weights=self.counts))

    def rescale(self, groups: Levels, *, tempered: bool) -> None:
        self.variance, groups.log_scales = group_log_scales(
            self.working(),
            self.counts,
            groups.codes,
            groups.effects,
            groups.between,
            usual=self.variance,
            tempered=tempered,
        )
        self.stretch = np.exp(2 * groups.log_scales)[groups.codes]


def _limits(column: Array) -> tuple[float, float]:
    """The range of the values, widened by half of itself at each end."""
    low, high = (np.nan_to_num(end.reduce(column)) for end in (np.fmin, np.fmax))
    return low - (high - low) / 2, high + (high - low) / 2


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
