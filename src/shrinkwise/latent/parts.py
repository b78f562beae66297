"""Fit the effects to a table that comes in parts, from a sample that has a row of every level and sums over all rows.

The sample's rows, each counted once, give a start, the units' variance and any spreads of groups. About coefficients
u0, the whole table's quasi-likelihood is then g'(u - u0) - (u - u0)' A' W A (u - u0) / 2. Its score g adds up over
parts, as does each level's information. The sample's rows stand in for A, with weights W that are raked to that
information, which is exact for nested levels. The mode does not depend on W, so it is that of all the rows.
"""

from collections.abc import Hashable
from dataclasses import dataclass, replace

import numpy as np

from shrinkwise.common.arrays import Array
from shrinkwise.latent.effects import Effects
from shrinkwise.latent.fitting import State, started
from shrinkwise.latent.inference import Inference, Spread
from shrinkwise.latent.sizes import Sizes
from shrinkwise.latent.terms import SlopeTerm
from shrinkwise.latent.working import OUTLYING, Working
from shrinkwise.observations.conditions import Table

_RAKINGS = 5  # sweeps over the factors; nested ones need one
_SETTLED = 0.05  # a step in the coefficients, in posterior sds, as a root mean square


@dataclass(frozen=True, eq=False)
class Summand:
    """What a worker needs to add its rows to the normal equations.

    slopes: without the sample's columns.
    curves: how many curves of size are covariates.
    levels: by factor, each level's position among the coefficients.
    log_scales: by coefficient, what a level adds to the log sd of its units.
    """

    slopes: SlopeTerm
    sizes: Sizes
    curves: int
    by: str | None
    levels: dict[str, dict[Hashable, int]]
    coefficients: Array
    log_scales: Array
    variance: float
    outlying: float

    def __call__(self, table: Table) -> Array:
        """Shape (2, coefficients): the score, and the diagonal of the information."""
        slopes, length = self.slopes, len(self.coefficients)
        values = np.array([table.covariates.numeric(name) for name in slopes.names])
        values = values.reshape(len(slopes.names), len(table))
        within = ~((values < slopes.limits[:, :1]) | (values > slopes.limits[:, 1:])).any(axis=0)
        columns = slopes.basis.T @ np.nan_to_num(values - slopes.means[:, None]) * within
        fixed = np.vstack([np.ones(len(table)), columns, self.sizes.curves(table.size)[: self.curves]])
        labels = (table.by if table.by and name == self.by else table.covariates.labels(name) for name in self.levels)
        levels = [column.positions(index) for column, index in zip(labels, self.levels.values(), strict=True)]

        location = self.coefficients[: len(fixed)] @ fixed + sum(self.coefficients[level] for level in levels)
        variance = self.variance * np.exp(2 * sum(self.log_scales[level] for level in levels))
        working = Working.at(table.likelihoods, location, variance, self.outlying)
        counted = within & np.all([level >= 0 for level in levels], axis=0)
        weights = working.information * counted * (1 if table.counts is None else table.counts)
        scores, sums = weights * working.residual, np.zeros((2, length))
        sums[:, : len(fixed)] = fixed @ scores, fixed**2 @ weights
        for level in levels:
            sums += [np.bincount(level % length, each, length) for each in (scores, weights)]
        return sums


class FitInParts:
    """A fit as by `fit_effects`, which each call of `update` brings nearer to that of the whole table.

    sample: rows that all have data, with their own frequencies as counts.
    weights: how many of the table's rows each one stands for.
    """

    def __init__(self, sample: Table, weights: Array, sizes: Sizes, *, trend: bool, robust: bool) -> None:
        start, slopes, _ = started(sample, weights, sizes, trend=trend, robust=robust)
        design, terms = start.design, start.design.terms
        by = None if sample.by is None else sample.by.name
        start.converge(by)

        log_scales = np.zeros(len(design))
        if start.unlike:
            log_scales[design.slices[start.unlike[0]]] = start.unlike[1]
        self.summand = Summand(
            replace(slopes, columns=np.zeros(0), within=np.zeros(0)),
            sizes,
            len(design.fixed) - 1 - start.slope_count,
            by,
            {
                term.name: dict(zip(term.levels, range(part.start, part.stop), strict=True))
                for term, part in zip(terms, design.slices, strict=True)
            },
            start.coefficients,
            log_scales,
            float(start.variances[-1]),
            OUTLYING if robust else np.inf,
        )
        edf, squares, information = start.edf[-1], start.squares[-1], start.marginal_information()[-1]
        self._unit = Spread.of("unit", start.variances[-1], edf, squares, information, scale=start.scale)
        self._state = _Quadratic.after(start, weights)
        self._history: list[tuple[Array, Array, Array]] = []
        self.converged = False

    def update(self, sums: Array) -> None:
        """With the total of `summand` over all the parts.

        The sample has only some of the links between crossed levels, so that Newton's steps alone could diverge. They
        are mixed with the earlier ones so as to leave the least gradient (Anderson 1965).
        """
        state, before = self._state, self.summand.coefficients
        state.coefficients = before
        state.expand(*sums)
        gradient = state.step()
        step = state.mode - before
        self.converged = bool(gradient @ step < _SETTLED**2 * len(step))
        self._history.append((gradient, step, state.coefficients))
        gradients, steps, ends = np.diff(self._history, axis=0).transpose(1, 0, 2)
        mixed = state.coefficients - np.linalg.lstsq(gradients @ steps.T, gradients @ step)[0] @ ends
        self.summand = replace(self.summand, coefficients=mixed)

    def results(self) -> tuple[Effects, Inference]:
        """The factors' variances are first fitted again, now to all the rows."""
        self._state.converge(self.summand.by)
        effects, inference = self._state.results(self.summand.slopes, self.summand.by)
        spreads = [self._unit, *inference.spreads[1:]]
        return replace(effects, variance=self.summand.variance), replace(inference, spreads=spreads)


class _Quadratic(State):
    """The whole table's quasi-likelihood about some coefficients. The units' variance is held, inside the weights."""

    _attenuation: float

    @classmethod
    def after(cls, start: State, weights: Array) -> "_Quadratic":
        state = cls(
            start.likelihoods, start.counts * weights, start.design, start.frame, start.robust, start.slope_count
        )
        state.coefficients, state.level_stretch, state.unlike = start.coefficients, start.level_stretch, start.unlike
        state.working, state._attenuation = start.working, start.attenuation()
        # No row depends on the last variance any more, so it rests at the mode of its prior.
        state.stretch, state.variances = np.zeros(1), np.append(start.variances[:-1], start.scale)
        return state

    def expand(self, score: Array, information: Array) -> None:
        """About the present coefficients, at which these are the sums over all rows."""
        design, weight = self.design, self.working.information
        weight = weight * information[0] / (self.counts @ weight)
        for term, part in sorted(zip(design.terms, design.slices, strict=True), key=lambda x: len(x[0])) * _RAKINGS:
            held = np.bincount(term.codes, self.counts * weight)
            weight = weight * np.divide(information[part], held, out=np.ones(len(term)), where=held > 0)[term.codes]
        self._score, location = score, design.times(self.coefficients)
        self._about = replace(self.working, location=location, weight=weight, trust=np.ones(1))

    def step(self) -> Array:
        """Take Newton's step, and give the gradient that it answered."""
        before = self.coefficients
        self._improve_mode()
        return -self._penalty(before)

    def attenuation(self) -> float:
        return self._attenuation

    def _working(self) -> Working:
        return replace(self._about, residual=self._about.location - self.design.times(self.coefficients))

    def _penalty(self, coefficients: Array) -> Array:
        return super()._penalty(coefficients) - self._score

    def _rescale(self, by: str | None, *, tempered: bool) -> bool:
        return False
