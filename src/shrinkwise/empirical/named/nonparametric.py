"""Priors of any shape: weights on a grid of point masses, or of narrow components."""

from dataclasses import dataclass

import numpy as np

from shrinkwise.common.errors import InputError
from shrinkwise.empirical.family import Family
from shrinkwise.empirical.finite import Problem
from shrinkwise.empirical.grid import Grid
from shrinkwise.empirical.mixing import MixingDistribution
from shrinkwise.empirical.named.conjugate import Conjugate
from shrinkwise.empirical.solver import solve_weights

_PASSES = 4  # each on a grid three times as fine about the points that have weight


@dataclass(frozen=True)
class NPMLE(Family):
    """The nonparametric maximum-likelihood prior of Kiefer and Wolfowitz: a few point masses."""

    name = "npmle"

    def fit(self, problem: Problem, size_trend: bool | None) -> MixingDistribution:
        single = Conjugate().fit(problem, size_trend)
        grid, start, cells = Grid.covering(problem, single), None, problem.cells
        for _ in range(_PASSES):
            offered = grid.offered(single, cells.likelihoods)
            weights, reached = solve_weights(problem.log_marginals(offered), cells.counts, start=start)
            solved, (grid, start) = grid, grid.refined(weights)
        grid, weights = solved.merged(weights)
        prior = grid.offered(single, cells.likelihoods).weighted(weights)
        return prior if reached > problem.log_likelihood(single) else single


@dataclass(frozen=True)
class Smooth(Family):
    """Maximum-likelihood weights on overlapping components.

    Their width is `bandwidth` times the prior's robust sd: by default rows ** (-1/7), the rate that suits a slope.
    """

    bandwidth: float | None = None

    name = "smooth"

    def __post_init__(self) -> None:
        if self.bandwidth is not None and not 0 < self.bandwidth < np.inf:
            raise InputError(f"'bandwidth' must be a positive share of the prior's sd, not {self.bandwidth}.")

    def fit(self, problem: Problem, size_trend: bool | None) -> MixingDistribution:
        frame, cells = problem.frame, problem.cells
        base = Conjugate().fit(problem, True) if size_trend else MixingDistribution.single(frame.centre, 0)
        family, share = cells.likelihoods.family, self.bandwidth or max(cells.total, 1) ** (-1 / 7)
        variance = min(frame.variance, base.variance[0]) if size_trend else frame.variance
        variance = max(variance, frame.unit**2 / np.sqrt(cells.total))  # a spread that the table cannot rule out
        width = share * np.sqrt(variance * family.variance_function(family.unlink(np.array(frame.centre))))
        offered = Grid.covering(problem, base, float(width)).offered(base, cells.likelihoods)
        return offered.weighted(solve_weights(problem.log_marginals(offered), cells.counts)[0])
