"""Efron's g-model: a prior on a grid, whose log weights are a natural spline."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from shrinkwise.common.arrays import Array, ArrayLike, numbers, refuse
from shrinkwise.common.errors import InputError
from shrinkwise.empirical.cells import moved
from shrinkwise.empirical.family import Family
from shrinkwise.empirical.finite import Problem, log_softmax
from shrinkwise.empirical.grid import Grid
from shrinkwise.empirical.mixing import MixingDistribution
from shrinkwise.empirical.named.conjugate import Conjugate
from shrinkwise.empirical.named.spikes import fitted_null, spike_at
from shrinkwise.empirical.newton import maximise
from shrinkwise.empirical.splines import NaturalSpline, check_df, orthonormal
from shrinkwise.observations.measured import Measured

MOST_POINTS = 2000
_POINTS, _REACH = 48, 4.0  # the default grid, which spans at least this many prior sds either way
_NEGLIGIBLE = 1e-7  # rows that a component accounts for


@dataclass(frozen=True, eq=False)
class LogSpline(Family):
    """Maximises the log likelihood less `penalty` times the length of the spline's coefficients.

    The spline has `df` degrees of freedom, orthonormal curves, and knots at equal steps along the grid.
    grid: the true values that are possible. By default they are overlapping components that span the table.
    null: a value that gets a point mass with a coefficient of its own.
    """

    df: int = 5
    penalty: float = 1.0
    grid: ArrayLike = None
    null: float | None = None

    name = "log_spline"

    def __post_init__(self) -> None:
        check_df(self.df, "df")
        if not 0 <= self.penalty < np.inf:
            raise InputError(f"'penalty' must be 0 or more, not {self.penalty}.")

    def suited(self, schema: Measured, *, covariates: bool) -> Self:
        null = None if self.null is None else fitted_null(schema, self.null, covariates=covariates)
        return replace(self, null=null, grid=None if self.grid is None else _fitted_grid(schema, self.grid, self.df))

    def fit(self, problem: Problem, size_trend: bool | None) -> MixingDistribution:
        base = Conjugate().fit(problem, True) if size_trend else MixingDistribution.single(problem.frame.centre, 0)
        if self.grid is None:
            offered, along = _covering(problem, base), np.linspace(0, 1, _POINTS)
        else:
            points = np.concatenate([spike_at(problem, point).location for point in self.grid])
            offered, along = base.offering(points, np.zeros(1)), self.grid
        curves = NaturalSpline(np.quantile(along, np.linspace(0, 1, self.df + 1)))(along)
        design = orthonormal(curves - curves.mean(axis=0))[0]
        if self.null is not None:
            offered = MixingDistribution.join([spike_at(problem, self.null), offered])
            design = np.column_stack([np.arange(len(offered)) == 0, np.vstack([0 * design[0], design])])
        return offered.weighted(_weights(problem.log_marginals(offered), problem.cells.counts, design, self.penalty))


def _weights(log_marginals: Array, counts: Array, design: Array, penalty: float) -> Array:
    """The softmax of design @ coefficients, at the peak of the penalised likelihood."""
    likelihood, total = np.exp(np.maximum(log_marginals - log_marginals.max(axis=0), -200)), counts.sum()

    def objective(coefficients: Array) -> tuple[float, Array, Array]:
        weights = np.exp(log_softmax(design @ coefficients))
        centred, marginal = design - weights @ design, weights @ likelihood
        scores = (centred.T * weights) @ likelihood / marginal
        surplus = weights * (likelihood @ (counts / marginal) - total)
        hessian = (centred.T * surplus) @ centred - (scores * counts) @ scores.T
        length = np.sqrt(coefficients @ coefficients + 0.01)  # rounded off at its cusp
        direction = coefficients / length
        hessian -= penalty / length * (np.eye(len(direction)) - np.outer(direction, direction))
        return counts @ np.log(marginal) - penalty * length, scores @ counts - penalty * direction, hessian

    start = np.zeros(design.shape[1])
    with np.errstate(all="ignore"):  # a step that underflows is refused
        peak = maximise(objective, start, longest=start + 40, tolerance=1e-7, steps=200)
    weights = np.exp(log_softmax(design @ peak.point))
    return weights * (weights * (likelihood @ (counts / (weights @ likelihood))) > _NEGLIGIBLE)


def _covering(problem: Problem, base: MixingDistribution) -> MixingDistribution:
    """Even steps near the centre, on the scale where noise is constant, which lengthen to reach any outliers."""
    cells, frame, pivot = problem.cells, problem.frame, np.array([base.pivot])
    shift, stretch = (part[0] for part in base.movement(problem.sizes, cells.predictor))
    likelihoods = moved(cells.likelihoods, pivot + shift, pivot) if shift.any() else cells.likelihoods
    family = likelihoods.family
    mean = family.unlink(base.location)
    centre = likelihoods.stabilise(mean)
    sd = np.sqrt(max(frame.variance, frame.unit**2 / np.sqrt(cells.total)) * family.variance_function(mean))
    away = (likelihoods.stabilise(likelihoods.raw) - centre) / stretch
    noise = 1 / (np.sqrt(likelihoods.precision) * stretch)
    bulk = np.clip(_REACH * sd * [-1, 1], (away - 2 * noise).min(), (away + 2 * noise).max())
    beyond_noise = np.abs(away) > np.sqrt(2 * np.log(cells.total + 1)) * noise
    spanned = np.concatenate([bulk, away[beyond_noise], likelihoods.unseen() - centre])
    spanned = np.clip(spanned, *(likelihoods.stabilise(np.array(family.support)) - centre))
    first, last = np.arcsinh(np.array([spanned.min(), spanned.max()]) / (_REACH * sd))
    edges = centre + _REACH * sd * np.sinh(np.linspace(first, last, _POINTS + 1))
    return Grid((edges[1:] + edges[:-1]) / 2, np.diff(edges), 0.6 * np.diff(edges)).offered(base, likelihoods)


def _fitted_grid(schema: Measured, given: ArrayLike, df: int) -> Array:
    grid = numbers(given, "grid")
    low, high = (1e-300, np.inf) if schema.scale.log else schema.scale.bounds or schema.likelihoods.family.support
    impossible = ~(np.isfinite(grid) & (grid >= low) & (grid <= high))
    refuse(impossible, "'grid' is not a possible true value", grid, "Is it on the scale of the results?")
    grid = np.unique(grid)
    if not df < len(grid) <= MOST_POINTS:
        raise InputError(f"'grid' needs from {df + 1} to {MOST_POINTS:,} different values, but has {len(grid):,}.")
    return np.log(grid) if schema.scale.log else grid
