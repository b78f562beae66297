"""Weigh the candidates by their evidence, and keep a few hyperparameter draws to stand for them all."""

from dataclasses import replace

import numpy as np

from shrinkwise.common.arrays import Array
from shrinkwise.distributions.mixture import normalised
from shrinkwise.empirical.auto.draws import Draws, draw
from shrinkwise.empirical.auto.search import Candidate
from shrinkwise.empirical.finite import Problem
from shrinkwise.empirical.mixing import MixingDistribution

FEWEST_ROWS = 4  # with fewer, a flat prior on the spread gives no proper posterior, and nothing is learned
CAUTION, _CAUTION_ROWS = 1.5, 100  # in standard errors; half as much at this many rows, where the hyperprior does it
_LAPLACE_SUFFICES = 500  # rows, from which Laplace's approximation gives the evidence
_PEAKS_SUFFICE = 10_000  # rows, beyond which doubt about a candidate's parameters no longer shows
_MEMBER_ROWS, _FEWEST_MEMBERS, _MOST_MEMBERS = (
    16_000,
    12,
    400,
)  # hyperparameter draws times rows, and the limits on hyperparameter draws
_PAIRS = 144  # of draws, in each round of importance sampling
_NEGLIGIBLE = 0.01  # a candidate's probability


class Average:
    """Some candidates, each with its probability among them, and the `log_evidence` of them all.

    Those that are negligible beside a `rival` log evidence are not worth the cost of importance sampling.
    """

    def __init__(self, problem: Problem, candidates: list[Candidate], rival: float = -np.inf) -> None:
        self._problem = problem
        self._draws: dict[Candidate, Draws] = {}
        evidence = np.array([candidate.log_evidence for candidate in candidates])
        if problem.cells.total < _LAPLACE_SUFFICES:
            worthwhile = normalised(np.append(evidence, rival))[0][:-1] > _NEGLIGIBLE / 2
            if worthwhile.any():
                candidates = [candidate for candidate, kept in zip(candidates, worthwhile, strict=True) if kept]
                evidence = np.array([self._drawn(candidate).log_evidence for candidate in candidates])
        self._candidates = candidates
        self._chances, self.log_evidence = normalised(np.maximum(evidence, -1e300))

    def hyperdraws(self, share: float = 1.0) -> MixingDistribution:
        """Each plausible candidate's draws, or else its peak alone, with weights that sum to 1.

        `share` is about the probability of all these candidates together, and sets how many draws they get.
        """
        problem, rows, parts = self._problem, self._problem.cells.total, []
        hyperdraws = np.clip(_MEMBER_ROWS / rows, _FEWEST_MEMBERS, _MOST_MEMBERS) if rows <= _PEAKS_SUFFICE else 0
        least = min((_NEGLIGIBLE if rows < _LAPLACE_SUFFICES else 3 * _NEGLIGIBLE) / share, self._chances.max())
        for candidate, chance in zip(self._candidates, self._chances, strict=True):
            if (pairs := round(hyperdraws * share * chance / 2)) >= 2:
                draws = self._drawn(candidate)
                spread = candidate.layout.unpack(draws.vectors).log_variance.min(axis=-1).sum(axis=-1)
                vectors, weights = draws.thinned(pairs, np.argsort(spread, kind="stable"))
                parts.append(_hyperdraws(problem, candidate, vectors, weights * chance))
            elif chance >= least:
                parts.append(_hyperdraws(problem, candidate, candidate.mode.point[None], np.array([chance])))
        joined = MixingDistribution.join(parts)
        return replace(joined, weights=joined.weights / joined.weights.sum())

    def _drawn(self, candidate: Candidate) -> Draws:
        if candidate not in self._draws:
            self._draws[candidate] = draw(self._problem, candidate, _PAIRS)
        return self._draws[candidate]


def _hyperdraws(problem: Problem, candidate: Candidate, vectors: Array, probability: Array) -> MixingDistribution:
    """The caution is part of each variance's standard error: too narrow loses more coverage than too wide gains."""
    rows = problem.cells.total
    error = np.minimum(np.sqrt(np.diag(candidate.covariance)[candidate.layout.slices[3]]), 1)
    error /= 1 + 2 * np.exp(candidate.parameters.log_variance)  # a wide component leaves the interval to the noise
    inflation = np.tile(CAUTION * rows / (rows + _CAUTION_ROWS) * error, len(vectors))
    return replace(problem.mixing(candidate.layout.unpack(vectors), probability), inflation=inflation)
