"""The posterior of a candidate's parameters, by adaptive importance sampling on fixed points.

Points come in mirrored pairs, which differ in the sign of every location. The result for negated data is then
the negated result, and symmetric data give a symmetric prior.
"""

from dataclasses import dataclass
from functools import cache
from math import lgamma, log, pi

import numpy as np
from scipy import special

from shrinkwise.common.arrays import Array
from shrinkwise.common.threads import blocks
from shrinkwise.distributions.mixture import normalised
from shrinkwise.empirical.auto.search import Candidate
from shrinkwise.empirical.finite import Parameters, Problem, log_softmax

_FREEDOM = 6.0  # of the Student-t proposal
_ROUNDS = 3
_MARGIN = 5.0  # frame units beyond the data, past which no component may lie or spread


@dataclass(frozen=True, eq=False)
class Draws:
    """`vectors` has shape (pairs, 2, parameters), and `weights`, which sum to 1, (pairs, 2)."""

    vectors: Array
    weights: Array
    log_evidence: float

    def thinned(self, pairs: int, order: Array) -> tuple[Array, Array]:
        """About `pairs` pairs, taken at even steps of probability along `order`, and their weights.

        They are moved to the mean of all the draws, which removes most of the noise of thinning.
        """
        totals = self.weights.sum(axis=1)
        steps = np.searchsorted(np.cumsum(totals[order]), (np.arange(pairs) + 0.5) / pairs)
        chosen, times = np.unique(order[np.minimum(steps, len(order) - 1)], return_counts=True)
        weights = (self.weights[chosen] * (times / pairs / totals[chosen])[:, None]).ravel()
        kept = weights > 0.02 / pairs
        vectors, weights = self.vectors[chosen].reshape(len(weights), -1)[kept], weights[kept] / weights[kept].sum()
        return vectors + (np.tensordot(self.weights, self.vectors, 2) - weights @ vectors), weights


def draw(problem: Problem, candidate: Candidate, pairs: int) -> Draws:
    """Each round fits its proposal to the draws so far. All the draws are weighted against all the proposals."""
    size = len(candidate.layout)
    mirror = np.stack([np.ones(size), candidate.layout.each(-1, 1, -1, 1, 1)])
    proposals = [_Proposal(candidate.mode.point, 1.2 * candidate.covariance)]
    vectors, log_posterior = np.zeros((0, size)), np.zeros(0)
    for points in _points(size, pairs):
        fresh = proposals[-1].place((points[:, None] * mirror).reshape(-1, size))
        vectors = np.vstack([vectors, fresh])
        log_posterior = np.append(log_posterior, _log_posterior(problem, candidate, fresh))
        log_proposal = normalised(np.array([proposal.log_density(vectors) for proposal in proposals]))[1]
        log_weights = log_posterior - log_proposal - log(2 * pairs)
        if not np.isfinite(log_weights).any():
            return Draws(np.tile(candidate.mode.point, (1, 2, 1)), np.full((1, 2), 0.5), candidate.log_evidence)
        # Capping the largest weights trades a little bias for much less noise.
        weights, log_total = normalised(
            np.minimum(log_weights, special.logsumexp(log_weights) - 0.5 * log(len(vectors)))
        )
        proposals.append(proposals[-1].toward(vectors, weights))
    return Draws(vectors.reshape(-1, 2, size), weights.reshape(-1, 2), float(log_total))


def _log_posterior(problem: Problem, candidate: Candidate, vectors: Array) -> Array:
    layout, cells = candidate.layout, problem.cells
    allowed = np.flatnonzero(_allowed(problem, layout.unpack(vectors), candidate.parameters))
    result = np.full(len(vectors), -np.inf)
    with np.errstate(all="ignore"):
        for part in blocks(len(allowed), 2**15 // (len(cells) * layout.components)):
            result[allowed[part]] = problem.mixed(layout.unpack(vectors[allowed[part]])) @ cells.counts
    return np.nan_to_num(result + candidate.hyperprior.log_density(vectors), nan=-np.inf, neginf=-np.inf)


def _allowed(problem: Problem, drawn: Parameters, peak: Parameters) -> Array:
    """Within reach of the data, and with components in the peak's order, so that no mixture is counted twice."""
    values = (problem.cells.likelihoods.linked()[0] - problem.frame.centre) / problem.frame.unit
    low, high = min(values.min(), peak.location.min()) - _MARGIN, max(values.max(), peak.location.max()) + _MARGIN
    within = (drawn.location > low) & (drawn.location < high) & (drawn.log_variance < 2 * np.log(high - low))

    def traits(parameters: Parameters) -> Array:
        each = np.stack([parameters.location, parameters.log_variance / 3, log_softmax(parameters.logits) / 2], axis=-1)
        return each[..., None, :] - each[..., None, :, :]

    ordered = (np.einsum("mjkt,jkt->mjk", traits(drawn), traits(peak)) >= 0).all(axis=(1, 2))
    return within.all(axis=1) & ordered & (np.abs(drawn.spread_trend - peak.spread_trend) < 2).all(axis=1)


class _Proposal:
    """A multivariate Student t."""

    def __init__(self, centre: Array, covariance: Array) -> None:
        self.centre, self.covariance = centre, covariance
        sd = np.sqrt(np.diag(covariance))
        values, axes = np.linalg.eigh(covariance / sd / sd[:, None])
        roots = np.sqrt(np.maximum(values, 1e-12))
        self._root, self._inverse = (axes * roots) @ axes.T * sd, (axes / roots) @ axes.T / sd[:, None]
        normal = lgamma((_FREEDOM + len(sd)) / 2) - lgamma(_FREEDOM / 2) - len(sd) / 2 * log(_FREEDOM * pi)
        self._constant = normal - np.log(roots * sd).sum()

    def place(self, points: Array) -> Array:
        return self.centre + points @ self._root

    def log_density(self, vectors: Array) -> Array:
        points = (vectors - self.centre) @ self._inverse
        squares = np.einsum("ij,ij->i", points, points)
        return self._constant - (_FREEDOM + len(self.centre)) / 2 * np.log1p(squares / _FREEDOM)

    def toward(self, vectors: Array, weights: Array) -> "_Proposal":
        """Moved toward the weighted draws, as far as their effective number allows."""
        trust = 1 / (1 + 2 * len(self.centre) * (weights @ weights))
        centre = self.centre + trust * (weights @ vectors - self.centre)
        spread = (vectors - centre).T * weights @ (vectors - centre)
        return _Proposal(centre, trust * spread + (1 - trust) * self.covariance)


@cache
def _points(size: int, pairs: int) -> Array:
    """Standard Student-t points of shape (rounds, pairs, size), from an evenly spread additive sequence."""
    primes = [n for n in range(2, 400) if all(n % d for d in range(2, int(n**0.5) + 1))]
    uniform = (0.5 + np.outer(np.arange(1, _ROUNDS * pairs + 1), np.sqrt(primes[: size + 1]))) % 1
    radius = np.sqrt(_FREEDOM / special.chdtri(_FREEDOM, uniform[:, -1:]))
    return (special.ndtri(uniform[:, :-1]) * radius).reshape(_ROUNDS, pairs, size)
