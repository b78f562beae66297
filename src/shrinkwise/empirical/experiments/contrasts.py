"""From pairs of arms to contrasts with normal noise: log ratios, or plain differences."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from shrinkwise.common.arrays import Array
from shrinkwise.observations.arms import Arms
from shrinkwise.observations.estimates import Estimates

CLEAR_OF_ZERO = 3.0  # standard errors, beyond which a mean can be divided by
_VALUE_REACH, _VARIANCE_REACH = 2.0, 3.0  # standard errors
_NORMAL_ENOUGH = 200  # degrees of freedom


@dataclass(frozen=True, eq=False)
class Pairs:
    """Each treatment beside its control. Treatments with the same `group`, counted from 0, share one control."""

    treatment: Arms
    control: Arms
    group: Array

    @classmethod
    def grouped(cls, treatment: Arms, control: Arms, keys: Array) -> "Pairs":
        return cls(treatment, control, np.unique(keys, return_inverse=True)[1])

    def take(self, rows: Array) -> "Pairs":
        return Pairs.grouped(self.treatment.take(rows), self.control.take(rows), self.group[rows])

    @cached_property
    def complete(self) -> Array:
        return self.treatment.usable & self.control.usable

    def over_group(self, values: Array) -> Array:
        """For each treatment, the sum of `values` over the complete ones that share its control."""
        return np.bincount(self.group, np.where(self.complete, values, 0))[self.group]

    @cached_property
    def total(self) -> Array:
        """The sum of the outcomes of all the units in each treatment's group, control included."""
        return self.control.mean * self.control.count + self.over_group(self.treatment.mean * self.treatment.count)

    @property
    def suit_ratios(self) -> bool:
        """Whether the metric is never negative, and is usually well above zero."""
        if self.treatment.binary or not self.complete.any():
            return True
        arms = [arm.take(np.flatnonzero(self.complete)) for arm in (self.treatment, self.control)]
        return all((arm.mean > 0).all() and np.median(arm.mean / arm.se) > CLEAR_OF_ZERO for arm in arms)


@dataclass(frozen=True, eq=False)
class Contrasts:
    """value = truth + the treatment's noise - the control's noise. NaN where a pair says nothing."""

    value: Array
    own_variance: Array
    control_variance: Array
    df: Array | None

    @classmethod
    def of(cls, pairs: Pairs, *, relative: bool) -> "Contrasts":
        with np.errstate(divide="ignore", invalid="ignore"):
            pooled = pairs.total / (pairs.control.count + pairs.over_group(pairs.treatment.count))
            (treated, own), (untreated, shared) = (
                _rate_level(arm, pooled, relative) if arm.binary else _mean_level(arm, relative)
                for arm in (pairs.treatment, pairs.control)
            )
            welch = (own + shared) ** 2 / (own**2 / (pairs.treatment.count - 1) + shared**2 / (pairs.control.count - 1))
            known = pairs.complete & np.isfinite(treated - untreated) & (own + shared > 0)
            value, own, shared, df = np.where(known, [treated - untreated, own, shared, welch], np.nan)
        return cls(value, own, shared, df if not pairs.treatment.binary and (df < _NORMAL_ENOUGH).any() else None)

    @property
    def known(self) -> Array:
        return ~np.isnan(self.value)

    @property
    def se(self) -> Array:
        return np.sqrt(self.own_variance + self.control_variance)

    @property
    def estimates(self) -> Estimates:
        return Estimates(self.value, self.se, self.df)


def _mean_level(arm: Arms, relative: bool) -> tuple[Array, Array]:
    """An arm's mean or its log, and the variance of that."""
    if not relative:
        return arm.mean, arm.se**2
    variance = (arm.se / arm.mean) ** 2
    return np.log(arm.mean) + np.log1p(variance) / 2, variance


def _rate_level(arm: Arms, pooled: Array, relative: bool) -> tuple[Array, Array]:
    """An arm's rate or its log, and the variance of that, from the likelihood expanded near the test's pooled rate.

    An arm's own rate has no logarithm at 0. As the source of its variance, it would make lucky arms look more
    precise than unlucky ones, which a size trend would then mistake for a real pattern.
    """
    point, rate = (_nearest_likely(arm, pooled, reach) for reach in (_VALUE_REACH, _VARIANCE_REACH))
    variance = rate * (1 - rate) / arm.count
    return (np.log(point) + arm.mean / point - 1, variance / rate**2) if relative else (arm.mean, variance)


def _nearest_likely(arm: Arms, pooled: Array, reach: float) -> Array:
    """The rate nearest to `pooled` within the arm's Wilson limits. NaN if the whole test had one outcome."""
    centre = (arm.mean * arm.count + reach**2 / 2) / (arm.count + reach**2)
    half = reach * np.sqrt(arm.variance * arm.count + reach**2 / 4) / (arm.count + reach**2)
    return np.where((pooled > 0) & (pooled < 1), np.clip(pooled, centre - half, centre + half), np.nan)
