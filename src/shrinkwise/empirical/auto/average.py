"""Weigh the candidates by their evidence, and keep a few members to stand for them all."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cache
from typing import ClassVar

import numpy as np

from shrinkwise.common.arrays import Array
from shrinkwise.common.order import quantiles
from shrinkwise.distributions.mixture import normalised
from shrinkwise.empirical.auto.draws import draw
from shrinkwise.empirical.auto.hyperprior import FOR_ESTIMATES, FOR_RATES, FOR_RATINGS, Beliefs
from shrinkwise.empirical.auto.search import Candidate, search
from shrinkwise.empirical.ensemble import Ensemble
from shrinkwise.empirical.family import Family
from shrinkwise.empirical.finite import Problem, Trend
from shrinkwise.empirical.working import is_unbounded
from shrinkwise.observations.measured import Measured
from shrinkwise.observations.ratings import Ratings

FEWEST_ROWS = 4  # with fewer, a flat prior on the spread gives no proper posterior, and nothing is learned
GUARD_ROWS, GUARD_WIDTH = 0.2, 4.0  # the wide component is worth this many rows, and is this many frame units wide
CAUTION, _CAUTION_ROWS = 1.5, 100  # in standard errors; half as much at this many rows, where the hyperprior does it
_LAPLACE_SUFFICES = 500  # rows, from which Laplace's approximation gives the evidence
_PEAKS_SUFFICE = 10_000  # rows, beyond which doubt about a candidate's parameters no longer shows
_MEMBER_ROWS, _FEWEST_MEMBERS, _MOST_MEMBERS = 16_000, 12, 400  # members times rows, and the limits on members
_VOTES_FOR_HALF, _ROWS_TO_SHOW_SHAPE = 3, 50
_LEAST_SD = 0.12  # of a component of ratings, in sds of single votes
_PAIRS = 144  # of draws, in each round of importance sampling
_MOST_ROWS = 150_000  # a larger table counts as this many rows: finer detail of the prior no longer moves any posterior
_NEGLIGIBLE = 0.01  # a candidate's probability


@dataclass(frozen=True)
class Auto(Family):
    """An average over mixtures of one to twelve conjugate components, with and without size trends."""

    name = "auto"
    averages: ClassVar[bool] = True

    def suited(self, like: Measured, *, covariates: bool) -> "Auto":
        return _AutoForRatings(like.vote_sd) if isinstance(like, Ratings) else self

    def _beliefs(self, problem: Problem) -> Beliefs:
        return FOR_ESTIMATES if is_unbounded(problem.cells.readings) else FOR_RATES

    def cell_coarseness(self, rows: float) -> float:
        """Binning need only be finer than the table's own sampling noise."""
        return 0.0 if rows <= 120 else float(np.clip(1.3 * (100_000 / rows) ** 0.12, 1.2, 2.2))

    def fit(self, problem: Problem, size_trend: bool | None) -> Ensemble:
        rows, frame = problem.cells.total, problem.frame
        if rows < FEWEST_ROWS:
            return _vague(problem)
        share = GUARD_ROWS / (rows + 10)
        guard = replace(Ensemble.single(frame.centre, (GUARD_WIDTH * frame.unit) ** 2), weights=np.array([share]))
        cells = replace(problem.cells, counts=problem.cells.counts * min(1, _MOST_ROWS / rows))
        problem = replace(problem, cells=cells, guard=guard)
        beliefs = self._beliefs(problem)
        candidates = search(
            problem, beliefs, [trend for trend in beliefs.trends if size_trend in (None, trend != Trend())]
        )
        joined = Ensemble.join(list(_averaged(problem, candidates)))
        return Ensemble.join([replace(joined, weights=joined.weights * (1 - share) / joined.weights.sum()), guard])


@dataclass(frozen=True)
class _AutoForRatings(Auto):
    """The mean of very few votes is lumpy and skewed, which would pass for the prior's shape. Such rows count less."""

    vote_sd: float

    def _beliefs(self, problem: Problem) -> Beliefs:
        return FOR_RATINGS

    def fit(self, problem: Problem, size_trend: bool | None) -> Ensemble:
        cells = problem.cells
        if cells.total > _ROWS_TO_SHOW_SHAPE:
            trust = 1 / (1 + _VOTES_FOR_HALF / (cells.readings.precision * self.vote_sd**2))
            trust = np.minimum(trust / quantiles(trust, cells.counts, 0.8), 1)
            problem = replace(problem, cells=replace(cells, counts=cells.counts * trust))
        prior = super().fit(problem, size_trend)
        # Votes agree more near the ends of the scale than one sd allows, which would pass for spikes there.
        return replace(prior, variance=np.maximum(prior.variance, (_LEAST_SD * self.vote_sd) ** 2))


def _averaged(problem: Problem, candidates: list[Candidate]) -> Iterator[Ensemble]:
    """Each plausible candidate's members: draws in proportion to its probability, or else its peak alone."""
    rows = problem.cells.total
    drawn = cache(lambda candidate: draw(problem, candidate, _PAIRS))
    chances = _probabilities([candidate.log_evidence for candidate in candidates])
    if rows < _LAPLACE_SUFFICES:
        candidates = [c for c, chance in zip(candidates, chances, strict=True) if chance > _NEGLIGIBLE / 2]
        chances = _probabilities([drawn(candidate).log_evidence for candidate in candidates])
    members = np.clip(_MEMBER_ROWS / rows, _FEWEST_MEMBERS, _MOST_MEMBERS) if rows <= _PEAKS_SUFFICE else 0
    for candidate, chance in zip(candidates, chances, strict=True):
        if (pairs := round(members * chance / 2)) >= 2:
            spread = candidate.layout.unpack(drawn(candidate).vectors).log_variance.min(axis=-1).sum(axis=-1)
            vectors, weights = drawn(candidate).thinned(pairs, np.argsort(spread, kind="stable"))
            yield _members(problem, candidate, vectors, weights * chance)
        elif chance > (_NEGLIGIBLE if rows < _LAPLACE_SUFFICES else 3 * _NEGLIGIBLE):
            yield _members(problem, candidate, candidate.peak.point[None], np.array([chance]))


def _members(problem: Problem, candidate: Candidate, vectors: Array, probability: Array) -> Ensemble:
    """The caution is part of each variance's standard error: too narrow loses more coverage than too wide gains."""
    rows = problem.cells.total
    error = np.minimum(np.sqrt(np.diag(candidate.covariance)[candidate.layout.slices[3]]), 1)
    error /= 1 + 2 * np.exp(candidate.parameters.log_variance)  # a wide component leaves the interval to the noise
    caution = np.tile(CAUTION * rows / (rows + _CAUTION_ROWS) * error, len(vectors))
    return replace(problem.ensemble(candidate.layout.unpack(vectors), probability), caution=caution)


def _probabilities(log_evidence: list[float]) -> Array:
    return normalised(np.array(log_evidence))[0]


def _vague(problem: Problem) -> Ensemble:
    """A prior at the rows' centre that is worth next to nothing: at most about half an event."""
    readings, centre = problem.cells.readings, problem.frame.centre
    if is_unbounded(readings):
        return Ensemble.single(centre, 400 * (np.ptp(readings.raw) ** 2 + 1 / readings.precision.min()))
    mean = readings.family.unlink(np.array(centre))
    return Ensemble.single(centre, float(2 * mean / readings.family.slope(mean)))
