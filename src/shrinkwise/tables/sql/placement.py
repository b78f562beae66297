"""Where a row's size, covariates and group put its prior, in SQL."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

from shrinkwise.empirical.model import Model
from shrinkwise.empirical.regression.effects import Effects, Factor
from shrinkwise.empirical.sizes import CURVES, MARGIN
from shrinkwise.empirical.working import OUTLYING, WIDEST_LINK
from shrinkwise.tables.sql.algebra import (
    Formula,
    Term,
    absolute,
    clip,
    coalesce,
    exp,
    greatest,
    is_null,
    least,
    ln,
    lookup,
    named,
    number,
    sqrt,
    when,
)
from shrinkwise.tables.sql.inputs import Inputs, label
from shrinkwise.tables.sql.noise import Noise, Normal

_MOST_LEVERAGE, _FARTHEST, _STRONGEST_PULL = 0.999, 30.0, 3.0  # as in `Effects.place_rows`


@dataclass(frozen=True)
class Placement:
    """A row under whichever of `models` has the position `choice`."""

    models: Sequence[Model]
    choice: Term
    inputs: Inputs
    noise: Noise

    def pick(self, name: str, part: Callable[[Model], Term]) -> Term:
        """That part of the row's own model."""
        first, *others = map(part, self.models)
        if not isinstance(self.choice, Formula):
            return named(name, first)
        return named(name, lookup(self.choice, dict(enumerate(others, 1)), first))

    def component(
        self, location: Term, variance: Term, centre_trend: Sequence[Term], spread_trend: Sequence[Term]
    ) -> tuple[Term, Term]:
        """The mean of a component for this row, and its variance on the link scale."""
        offset, doubt = self._offset_and_doubt
        if any(model.sizes.drift for model in self.models):
            doubt = doubt + self._drift * self._drift
            doubt = doubt if isinstance(self.noise, Normal) else least(doubt, WIDEST_LINK**2)
        scale = named("scale", exp(self._log_scale + self._along(spread_trend)))
        if scale != 1:
            pivot = self.pick("pivot", lambda model: model.ensemble.pivot)
            location = pivot + scale * (location - pivot)
        centre = self.noise.unlink(location + offset + self._along(centre_trend))
        return named("centre", centre), named("spread", variance * scale * scale + doubt)

    @cached_property
    def _drift(self) -> Term:
        """How far the prior may have moved at a size beyond the fitted ones."""
        smallest = self.pick("smallest", lambda model: model.sizes.smallest - MARGIN)
        largest = self.pick("largest", lambda model: model.sizes.largest + MARGIN)
        size = named("log_size", ln(greatest(self.noise.nominal, 1e-199)))
        beyond = when(self.noise.nominal > 1e-199, greatest(greatest(smallest - size, size - largest), 0.0), 0.0)
        return named(
            "drift",
            self.pick("drift_rate", lambda model: model.sizes.drift) * when(is_null(self.inputs.size), 0.0, beyond),
        )

    def _along(self, trend: Sequence[Term]) -> Term:
        return sum((slope * curve for slope, curve in zip(trend, self._curves, strict=True)), 0.0)

    @cached_property
    def _curves(self) -> list[Term]:
        """As `Sizes.curves`."""
        low = self.pick("least_precision", lambda model: math.exp(max(model.sizes.low, model.sizes.smallest)))
        high = self.pick("most_precision", lambda model: math.exp(model.sizes.high))
        median = self.pick("median_size", lambda model: model.sizes.median)
        size = when(is_null(self.inputs.size), median, ln(clip(self.noise.nominal, low, high)))
        mean = self.pick("mean_size", lambda model: model.sizes.mean)
        z = named("line", (size - mean) / self.pick("sd_size", lambda model: max(model.sizes.sd, 0.01)))
        root = sqrt(1 + z * z)
        return [z, named("bend", 2.5 * (root - 1.35)), named("twist", 6 * (z / root - 0.565 * z))]

    def _effect(self, name: str, part: Callable[[Effects], Term]) -> Term:
        return self.pick(name, lambda model: 0.0 if model.effects is None else part(model.effects))

    def _levels(self, effects: Effects, values: Callable[[Factor], Sequence[float]]) -> Term:
        """The sum over factors of a value for the row's level. The last value is for unseen levels."""
        factors = [(factor, label(self.inputs.covariates[factor.name])) for factor in effects.factors]
        if effects.groups is not None and self.inputs.group is not None:
            factors.append((effects.groups, self.inputs.group))
        found = ((key, factor.levels, values(factor)) for factor, key in factors)
        return sum((lookup(key, dict(zip(levels, each, strict=False)), each[-1]) for key, levels, each in found), 0.0)

    def _numbers(self, effects: Effects) -> list[Formula]:
        return [number(self.inputs.covariates[name]) for name in effects.slopes.names]

    def _centred(self, effects: Effects) -> list[Term]:
        values = zip(self._numbers(effects), effects.slopes.means, self._beyond(effects), strict=True)
        return [coalesce(x - mean, 0.0) - beyond for x, mean, beyond in values]

    def _beyond(self, effects: Effects) -> list[Term]:
        limits, numbers = effects.slopes.limits, self._numbers(effects)
        if not limits.size:
            return [0.0] * len(numbers)
        return [
            when(x < low, x - low, when(x > high, x - high, 0.0))
            for x, (low, high) in zip(numbers, limits, strict=True)
        ]

    def _offset(self, effects: Effects) -> Term:
        slopes = zip(self._centred(effects), effects.slopes.coefficients, strict=True)
        offset = sum((x * slope for x, slope in slopes), self._levels(effects, lambda factor: list(factor.effects)))
        return offset if isinstance(self.noise, Normal) else clip(offset, -_FARTHEST, _FARTHEST)

    def _fitted_doubt(self, effects: Effects) -> Term:
        centred = self._centred(effects)
        rows = (sum((x * c for x, c in zip(centred, row, strict=True)), 0.0) for row in effects.slopes.covariance)
        slopes = sum((x * row for x, row in zip(centred, rows, strict=True)), 0.0)
        return slopes + self._levels(effects, lambda factor: [*factor.variances[:-1], 0.0])

    def _unknown_doubt(self, effects: Effects) -> Term:
        lost = zip(self._numbers(effects), (effects.slopes.coefficients * effects.slopes.sds) ** 2, strict=True)
        levels = self._levels(effects, lambda factor: [0.0] * len(factor.levels) + [factor.variances[-1]])
        far = zip(
            self._beyond(effects), effects.slopes.coefficients**2 + effects.slopes.covariance.diagonal(), strict=True
        )
        levels = sum((x * x * variance for x, variance in far), levels)
        return sum((when(is_null(x), variance, 0.0) for x, variance in lost), levels)

    @cached_property
    def _log_scale(self) -> Term:
        return self._effect("log_scale", lambda effects: self._levels(effects, lambda factor: list(factor.log_scales)))

    @cached_property
    def _offset_and_doubt(self) -> tuple[Term, Term]:
        """As `Effects.place_rows`: the row's own pull on uncertain effects is taken back out."""
        offset = self._effect("effects", self._offset)
        if not any(model.effects and model.effects.uncertain for model in self.models):
            return offset, 0.0
        fitted = self._effect("fitted_doubt", self._fitted_doubt)
        information, residual = self._working(offset)
        leverage = named("leverage", fitted * information)
        others = named("others", when(leverage < 1 + 1e-6, fitted / (1 - least(leverage, _MOST_LEVERAGE)), 0.0))
        pull = others * information * residual
        pull = pull if isinstance(self.noise, Normal) else clip(pull, -_STRONGEST_PULL, _STRONGEST_PULL)
        doubt = self._effect("unknown_doubt", self._unknown_doubt) + greatest(others, fitted)
        doubt = doubt if isinstance(self.noise, Normal) else least(doubt, WIDEST_LINK**2)
        return named("offset", offset - pull), named("doubt", doubt)

    def _working(self, offset: Term) -> tuple[Term, Term]:
        """The information and the residual of `Working.at`."""
        noise = self.noise
        trend = [self._effect("trend", lambda effects, k=k: effects.size_trend[k]) for k in range(CURVES)]  # type: ignore[misc]
        location = self._effect("intercept", lambda effects: effects.centre) + offset + self._along(trend)
        centre = named("expected", noise.unlink(location))
        variance = self._effect("variance", lambda effects: effects.variance) * exp(2 * self._log_scale)
        slope = named("slope", noise.slope(centre))
        weight = named("row_weight", noise.precision * slope / (1 + noise.precision * slope * variance))
        distance = absolute(noise.stabilise(noise.raw) - noise.stabilise(centre)) * sqrt(weight / slope)
        return named("information", weight / greatest(distance / OUTLYING, 1.0)), (noise.raw - centre) / slope
