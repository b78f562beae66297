"""What treatments that share a control say about each other.

A lucky control makes all of them look bad, and variants of one idea tend to work alike. Under a normal working
model with both kinds of correlation, all of a test's contrasts amount to one sharper reading of each. That reading
then meets the learned prior like any other.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy import special

from shrinkwise.ab_tests.contrasts import Contrasts
from shrinkwise.common.arrays import Array
from shrinkwise.common.threads import blocks

_LIKENESSES = np.linspace(0.025, 0.925, 10)  # correlations of true effects, equally likely before the data
_BLOCK = 2**18  # matrix entries held at once


@dataclass(frozen=True, eq=False)
class Siblings:
    """Contrasts, the group whose control each shares, and the `centre` and `spread` of each one's true value."""

    contrasts: Contrasts
    group: Array
    centre: Array
    spread: Array

    def likeness(self) -> float:
        """The posterior mean of the correlation between the true effects within a group."""
        log_likelihoods = [sum(self._log_likelihood(rows, rho) for rows in self._batches()) for rho in _LIKENESSES]
        return float(special.softmax(log_likelihoods) @ _LIKENESSES)

    def likelihoods(self, likeness: float) -> tuple[Array, Array]:
        """For each contrast, the value and se of the one reading that says as much about it as its whole group."""
        value, se = self.contrasts.value.copy(), self.contrasts.se
        for rows in self._batches():
            effects, observed = self._covariances(rows, likeness)
            gains = np.linalg.solve(observed, effects)
            explained = (gains * effects).sum(axis=1) / self.spread[rows] ** 2
            value[rows] = self.centre[rows] + (gains * self._residuals(rows)).sum(axis=1) / explained
            se[rows] = self.spread[rows] * np.sqrt(np.maximum(1 / explained - 1, np.finfo(float).eps))
        return value, se

    def _batches(self) -> Iterator[Array]:
        """The positions of groups of two or more, in arrays of shape (groups, members)."""
        known = np.flatnonzero(self.contrasts.known)
        ordered = known[np.argsort(self.group[known], kind="stable")]
        hyperdraws = np.bincount(self.group[ordered])[self.group[ordered]]
        for size in np.unique(hyperdraws[hyperdraws > 1]):
            rows = ordered[hyperdraws == size].reshape(-1, size)
            yield from (rows[some] for some in blocks(len(rows), _BLOCK // size**2))

    def _covariances(self, rows: Array, likeness: float) -> tuple[Array, Array]:
        """Of the true effects, and of the contrasts: each of shape (groups, members, members)."""
        same, spread = np.eye(rows.shape[1]), self.spread[rows, None]
        effects = spread * spread.mT * (likeness + (1 - likeness) * same)
        noise = same * self.contrasts.own_variance[rows, None] + self.contrasts.control_variance[rows, None]
        return effects, effects + noise

    def _residuals(self, rows: Array) -> Array:
        return (self.contrasts.value[rows] - self.centre[rows])[..., None]

    def _log_likelihood(self, rows: Array, likeness: float) -> float:
        observed, residuals = self._covariances(rows, likeness)[1], self._residuals(rows)
        return -(np.linalg.slogdet(observed)[1].sum() + (residuals * np.linalg.solve(observed, residuals)).sum()) / 2
