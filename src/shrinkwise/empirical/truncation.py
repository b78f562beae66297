"""Learn the prior of all units from those whose counts fell within a range, and notice such a range.

A row's likelihood is its marginal over the chance that a unit of its size is seen. Under the prior of all units, its
posterior is then the ordinary one.

Families that solve for weights on a grid need a likelihood that is linear in them. They weigh each component by its
share of the rows seen, as if that were the same at every size, and dividing by the chance of being seen gives its
share of all units.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import ClassVar

import numpy as np

from shrinkwise.common.arrays import Array
from shrinkwise.common.wording import number
from shrinkwise.distributions.mixture import Mixture, normalised
from shrinkwise.empirical.cells import Cells
from shrinkwise.empirical.family import Family
from shrinkwise.empirical.finite import Layout, Parameters, Problem
from shrinkwise.empirical.mixing import MixingDistribution
from shrinkwise.empirical.named.conjugate import Conjugate
from shrinkwise.latent.effects import LinearPredictor
from shrinkwise.latent.sizes import Sizes
from shrinkwise.latent.working import WIDEST_LINK, Frame
from shrinkwise.observations.measured import Listed
from shrinkwise.observations.row_likelihoods import Likelihoods
from shrinkwise.observations.truncated import Truncated

MISSING_ROWS = 7.0  # expected below the least count, where none is seen: a chance of about 0.001
_SIZE_STEP = 0.2  # in log size, between the nodes at which the chance of being seen is worked out
_MOST_COMPONENTS = 60  # of a prior, that are asked how many rows they expect
_SWEEPS = 30
_ALL = Listed(0)


@dataclass(frozen=True, eq=False)
class Seen(Problem):
    """Truncated cells, under priors whose weights are shares of all units."""

    within: Listed = _ALL

    is_truncated: ClassVar[bool] = True

    def mixed(self, parameters: Parameters) -> Array:
        whole, chances, node = self._parts
        return whole.mixed(parameters) - chances.mixed(parameters)[..., node]

    def evaluate(self, layout: Layout, vector: Array) -> tuple[float, Array, Array]:
        whole, chances = (part.evaluate(layout, vector) for part in self._parts[:2])
        return whole[0] - chances[0], whole[1] - chances[1], whole[2] - chances[2]

    @cached_property
    def _parts(self) -> tuple[Problem, Problem, Array]:
        """The numerator and the denominator of the likelihood, and each cell's node in the second."""
        cells, likelihoods = self.cells, self.cells.likelihoods
        assert isinstance(likelihoods, Truncated)
        at, counts, node = _nodes(cells)
        blank = replace(likelihoods.whole.take(np.zeros(len(counts), int)), precision=np.exp(at.size))
        chances = Cells.of_rows(Truncated.of(blank, self.within).chances(), counts, at)
        whole = replace(cells, likelihoods=likelihoods.whole)
        numerator, denominator = (
            Problem(part, self.sizes, self.frame, self.outlier_component) for part in (whole, chances)
        )
        return numerator, denominator, node

    def log_seen(self, prior: MixingDistribution) -> Array:
        """Of shape (components, cells)."""
        likelihoods = self.cells.likelihoods
        assert isinstance(likelihoods, Truncated)
        chances = likelihoods.log_seen(prior.components(likelihoods.family, self.sizes, self.cells.predictor))
        return np.broadcast_to(chances, (len(prior), len(likelihoods)))

    def cell_log_likelihoods(self, prior: MixingDistribution) -> Array:
        shares = normalised(self.log_seen(prior) + np.log(prior.weights)[:, None])[0]
        return normalised(self.log_marginals(prior) + np.log(shares))[1]

    def unthinned(self, fitted: MixingDistribution) -> MixingDistribution:
        """The weights under which each component is expected to supply its fitted share of the rows."""
        chances, weights = np.exp(np.maximum(self.log_seen(fitted), -200)), fitted.weights
        for _ in range(_SWEEPS):
            weights = fitted.weights / (chances @ (self.cells.counts / (weights @ chances)))
            weights /= weights.sum()
        runs = np.repeat(np.arange(len(fitted.hyperdraws)), fitted.hyperdraws)
        if len(runs):  # the hyperparameter draws keep their probabilities
            probability, now = np.bincount(runs, fitted.weights[: len(runs)]), np.bincount(runs, weights[: len(runs)])
            weights[: len(runs)] *= (probability / now)[runs]
            weights[len(runs) :] = fitted.weights[len(runs) :]
        return replace(fitted, weights=weights)

    def note(self, prior: MixingDistribution) -> str:
        chance = normalised(self.log_seen(prior) + np.log(prior.weights)[:, None])[1]
        unseen = float(f"{self.cells.counts @ np.expm1(-chance):.2g}")
        return (
            f"By the prior, about {number(unseen, 2)} more units have counts outside the range, and are not listed. "
            "That figure depends far more on the family than the estimates of the rows seen do."
        )


def fit_truncated(
    family: Family, problem: Problem, within: Listed, size_trend: bool | None
) -> tuple[MixingDistribution, Seen]:
    """Being seen is likelier at large sizes, which would pass for a size trend, so none is fitted unasked."""
    cells = problem.cells
    # A cell that was made less sharp than its rows has fewer events, and a range to match.
    likelihoods = Truncated.of(cells.likelihoods, within, cells.likelihoods.precision / np.exp(cells.predictor.size))
    problem = replace(problem, cells=replace(cells, likelihoods=likelihoods))
    seen = Seen(problem.cells, problem.sizes, problem.frame, within=within)
    if not family.averages:
        return seen.unthinned(family.fit(problem, bool(size_trend))), seen
    # The rows seen can lie far above most units, so the frame is taken from one component that allows for the cut.
    single = Conjugate().fit(seen, False)
    variance = min(float(single.variance[0]), WIDEST_LINK**2)
    unit = np.sqrt(min(variance + problem.frame.unit**2 - problem.frame.variance, WIDEST_LINK**2))
    centre = max(float(single.location[0]), problem.frame.centre - 10)
    seen = replace(seen, frame=Frame(centre, variance, float(max(unit, problem.frame.unit))))
    return family.fit(seen, bool(size_trend)), seen


def chances_at_least(prior: MixingDistribution, problem: Problem, counts: list[float]) -> tuple[Array, Array]:
    """For narrow bands of size, the chance of reaching each count, of shape (counts, bands), and the bands' rows."""
    at, rows, _ = _nodes(problem.cells)
    size = at.size
    likelihoods = replace(problem.cells.likelihoods.take(np.zeros(len(size), int)), precision=np.exp(size))
    prior = prior.take(np.argsort(-prior.weights)[:_MOST_COMPONENTS])
    components, every = prior.components(likelihoods.family, problem.sizes, at), np.ones(len(size))
    chances = [likelihoods.chance_within(components, count * every, np.inf * every) for count in counts]
    return np.average(chances, axis=1, weights=prior.weights), rows


def _nodes(cells: Cells) -> tuple[LinearPredictor, Array, Array]:
    """The mean predictor and the rows of each narrow band of sizes and offsets, and each cell's band."""
    parts = np.array(np.broadcast_arrays(cells.predictor.size, cells.predictor.offset, cells.predictor.log_scale))
    node = np.unique(np.rint(parts / _SIZE_STEP), axis=1, return_inverse=True)[1]
    counts = np.bincount(node, cells.counts)
    size, *effects = (np.bincount(node, cells.counts * part) / counts for part in parts)
    return LinearPredictor(size, *([] if cells.predictor.is_plain else effects)), counts, node


def log_chance_seen(
    prior: MixingDistribution, sizes: Sizes, predictor: LinearPredictor, likelihoods: Likelihoods, within: Listed
) -> Array:
    """For each row, that a unit with its exposure falls within the range."""
    components = prior.components(likelihoods.family, sizes, predictor)
    return normalised(Truncated.of(likelihoods, within).log_seen(components) + np.log(prior.weights)[:, None])[1]


def simulate_seen(
    prior: MixingDistribution,
    sizes: Sizes,
    predictor: LinearPredictor,
    likelihoods: Likelihoods,
    within: Listed,
    copies: int,
    rng: np.random.Generator,
) -> Array:
    """New raw estimates of units that are seen, of shape (copies, rows)."""
    components, rows = (
        prior.components(likelihoods.family, sizes, predictor),
        Truncated.of(likelihoods, within),
    )
    shares = normalised(rows.log_seen(components) + np.log(prior.weights)[:, None])[0]
    mixture = Mixture(shares * np.ones(len(rows)), components)
    below = mixture.weights.cumsum(axis=0)[:-1]
    chosen = np.array([(below < levels).sum(axis=0) for levels in rng.random((copies, len(rows)))])
    return rows.draw(mixture.components[chosen, np.arange(len(rows))], rng)
