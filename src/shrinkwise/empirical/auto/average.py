"""Weigh the candidates by their evidence, and keep a few members to stand for them all."""

from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np

from shrinkwise.common.arrays import Array
from shrinkwise.distributions.mixture import normalised
from shrinkwise.empirical.auto.draws import draw
from shrinkwise.empirical.auto.hyperprior import TRENDS
from shrinkwise.empirical.auto.search import Candidate, search
from shrinkwise.empirical.ensemble import Ensemble
from shrinkwise.empirical.family import Family
from shrinkwise.empirical.finite import Problem, Trend
from shrinkwise.empirical.working import is_unbounded

FEWEST_ROWS = 4  # with fewer, a flat prior on the spread gives no proper posterior, and nothing is learned
GUARD_ROWS, GUARD_WIDTH = 0.1, 4.0  # the wide component is worth this many rows, and is this many frame units wide
_PEAKS_SUFFICE = 10_000  # rows, beyond which doubt about a candidate's parameters no longer shows
_MEMBER_ROWS, _FEWEST_MEMBERS, _MOST_MEMBERS = 16_000, 12, 400  # members times rows, and the limits on members
_NEGLIGIBLE = 0.01  # a candidate's probability


@dataclass(frozen=True)
class Auto(Family):
    """An average over mixtures of one to twelve conjugate components, with and without size trends."""

    name = "auto"
    averages: ClassVar[bool] = True

    def cell_coarseness(self, rows: float) -> float:
        """Binning need only be finer than the table's own sampling noise."""
        return 0.0 if rows <= 120 else float(np.clip((100_000 / rows) ** 0.2, 1.3, 2.5))

    def fit(self, problem: Problem, size_trend: bool | None) -> Ensemble:
        rows, frame = problem.cells.total, problem.frame
        if rows < FEWEST_ROWS:
            return _vague(problem)
        share = GUARD_ROWS / (rows + 10)
        guard = replace(Ensemble.single(frame.centre, (GUARD_WIDTH * frame.unit) ** 2), weights=np.array([share]))
        problem = replace(problem, guard=guard)
        candidates = search(problem, [trend for trend in TRENDS if size_trend in (None, trend != Trend())])
        probability = _probabilities([candidate.log_evidence for candidate in candidates])
        if rows > _PEAKS_SUFFICE:
            kept = np.flatnonzero(probability > 3 * _NEGLIGIBLE)
            parts = [_members(problem, candidates[k], candidates[k].peak.point[None], probability[[k]]) for k in kept]
        else:
            parts = _sampled(problem, [c for c, p in zip(candidates, probability, strict=True) if p > _NEGLIGIBLE / 2])
        joined = Ensemble.join(parts)
        return Ensemble.join([replace(joined, weights=joined.weights * (1 - share) / joined.weights.sum()), guard])


def _sampled(problem: Problem, candidates: list[Candidate]) -> list[Ensemble]:
    rows = problem.cells.total
    draws = [draw(problem, candidate, 256 if rows < 100 else 128 if rows < 500 else 48) for candidate in candidates]
    probabilities = _probabilities([drawn.log_evidence for drawn in draws])
    members = np.clip(_MEMBER_ROWS / rows, _FEWEST_MEMBERS, _MOST_MEMBERS)
    parts = []
    for candidate, drawn, probability in zip(candidates, draws, probabilities, strict=True):
        pairs = round(members * probability / 2)
        if pairs >= 2:
            spread = candidate.layout.unpack(drawn.vectors).log_variance.min(axis=-1).sum(axis=-1)
            vectors, weights = drawn.thinned(pairs, np.argsort(spread, kind="stable"))
            parts.append(_members(problem, candidate, vectors, weights * probability))
        elif probability > _NEGLIGIBLE:
            parts.append(_members(problem, candidate, candidate.peak.point[None], np.array([probability])))
    return parts


def _members(problem: Problem, candidate: Candidate, vectors: Array, probability: Array) -> Ensemble:
    return problem.ensemble(candidate.layout.unpack(vectors), probability)


def _probabilities(log_evidence: list[float]) -> Array:
    return normalised(np.array(log_evidence))[0]


def _vague(problem: Problem) -> Ensemble:
    """A prior at the rows' centre that is worth next to nothing: at most about half an event."""
    readings, centre = problem.cells.readings, problem.frame.centre
    if is_unbounded(readings):
        return Ensemble.single(centre, 400 * (np.ptp(readings.raw) ** 2 + 1 / readings.precision.min()))
    mean = readings.family.unlink(np.array(centre))
    return Ensemble.single(centre, float(2 * mean / readings.family.slope(mean)))
