"""Ranks from joint draws, for rows that err together through the effects that they share."""

from dataclasses import dataclass

import numpy as np

from shrinkwise.common.arrays import Array
from shrinkwise.distributions.components import Components
from shrinkwise.distributions.mixture_posterior import MixturePosterior

MOST_ROWS = 40_000
_VALUES, _FEWEST_DRAWS, _MOST_DRAWS = 4_000_000, 200, 2000


@dataclass(frozen=True, eq=False)
class DrawnLeague:
    """Rows that are ranked against each other, highest first. `ranks` has shape (draws, rows)."""

    rows: Array
    ranks: Array

    @classmethod
    def of(cls, rows: Array, values: Array) -> "DrawnLeague":
        ranks = np.empty(values.shape, np.float32)
        np.put_along_axis(ranks, np.argsort(-values, axis=1), np.arange(1, len(rows) + 1)[None], axis=1)
        return cls(rows, ranks)

    @property
    def expected(self) -> Array:
        return self.ranks.mean(axis=0, dtype=float)

    def interval(self, level: float) -> Array:
        return np.quantile(self.ranks, [(1 - level) / 2, (1 + level) / 2], axis=0, method="inverted_cdf").astype(float)

    def flipped(self, ranks: Array) -> Array:
        return len(self.rows) + 1 - ranks

    def chance_in_top(self, k: int, *, lowest: bool) -> Array:
        return ((self.flipped(self.ranks) if lowest else self.ranks) <= k).mean(axis=0)


def joint_draws(posterior: MixturePosterior) -> Array:
    """Of shape (draws, rows), on the link scale, with a fixed seed. A faint jitter breaks ties at random."""
    rng, size = np.random.default_rng(0), int(np.clip(_VALUES / len(posterior), _FEWEST_DRAWS, _MOST_DRAWS))
    values = posterior.draws(size, rng, Components.roughly_at_score)
    return values + 1e-12 * np.abs(values).mean() * rng.random(values.shape, np.float32)
