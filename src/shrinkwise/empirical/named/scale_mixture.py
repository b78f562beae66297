"""Components of many widths about one centre."""

from dataclasses import dataclass, replace

import numpy as np

from shrinkwise.common.arrays import Array
from shrinkwise.common.order import quantiles
from shrinkwise.distributions.mixture import normalised
from shrinkwise.empirical.family import Family
from shrinkwise.empirical.finite import Problem
from shrinkwise.empirical.mixing import MixingDistribution
from shrinkwise.empirical.named.conjugate import Conjugate
from shrinkwise.empirical.newton import maximise
from shrinkwise.empirical.solver import solve_weights
from shrinkwise.latent.working import is_unbounded

_RATIO, _MOST_WIDTHS = 1.5, 80  # of each variance to the one before


@dataclass(frozen=True)
class ScaleMixture(Family):
    """A point mass and components of every width, all with the same fitted mean. It suits heavy tails."""

    name = "scale_mixture"

    def fit(self, problem: Problem, size_trend: bool | None) -> MixingDistribution:
        single, cells = Conjugate().fit(problem, size_trend), problem.cells
        variances = np.union1d(variance_ladder(problem), single.variance)

        def solved(centre: float, ladder: Array, loose: float = 1.0) -> tuple[float, MixingDistribution]:
            offered = single.offering(np.array([centre]), ladder)
            weights, log_likelihood = solve_weights(problem.log_marginals(offered), cells.counts, loose=loose)
            return log_likelihood, offered.weighted(weights)

        # The likelihood can peak at each hump of the data, so a few centres are tried on a coarse ladder.
        positions = cells.likelihoods.linked()[0] - single.movement(problem.sizes, cells.predictor)[0][0]
        centres = [single.location[0], *quantiles(positions, cells.counts, [0.2, 0.5, 0.8])]
        coarse = np.union1d(variances[::4], single.variance)
        reached, prior = max((solved(centre, coarse, loose=1000) for centre in centres), key=lambda pair: pair[0])
        for _ in range(30):
            before, (reached, prior) = reached, solved(_better_centre(problem, prior), variances)
            if reached - before < 1e-6 * cells.total:
                break
        return prior if reached > problem.log_likelihood(single) else single


def variance_ladder(problem: Problem) -> Array:
    """0, then link variances from well below the least noise to beyond the farthest row."""
    likelihoods = problem.cells.likelihoods
    values, noise = likelihoods.linked()
    least = min(noise.min(), problem.frame.unit**2) / 50
    most = max(4 * np.abs(values - problem.frame.centre).max() ** 2, 400 * least)
    most = most if is_unbounded(likelihoods) else 100.0
    return np.append(0, np.geomspace(least, most, min(_MOST_WIDTHS, 2 + int(np.log(most / least) / np.log(_RATIO)))))


def _better_centre(problem: Problem, prior: MixingDistribution) -> float:
    """The best common location for components with these widths and weights."""
    cells, unit = problem.cells, problem.frame.unit
    stretch = unit * prior.movement(problem.sizes, cells.predictor)[1]

    def objective(shift: Array) -> tuple[float, Array, Array]:
        shifted = replace(prior, location=prior.location + unit * shift)
        d = cells.likelihoods.derivatives(*shifted.placed(problem.sizes, cells.predictor))
        shares, log_marginal = normalised(d.value + np.log(prior.weights)[:, None])
        score = (shares * stretch * d.l).sum(axis=0)
        curvature = (shares * stretch**2 * (d.ll + d.l**2)).sum(axis=0) - score**2
        return (
            float(log_marginal @ cells.counts),
            np.array([score @ cells.counts]),
            np.array([[curvature @ cells.counts]]),
        )

    with np.errstate(all="ignore"):
        peak = maximise(objective, np.zeros(1), longest=np.ones(1), tolerance=1e-7 * cells.total)
    return float(prior.location[0] + unit * peak.point[0])
