"""The methods of a fit that decide between its rows."""

from abc import ABC, abstractmethod
from dataclasses import replace

import numpy as np

from shrinkwise.common.arrays import Array, ArrayLike
from shrinkwise.distributions.mixture import Mixture
from shrinkwise.distributions.mixture_posterior import MixturePosterior, StoredMixture
from shrinkwise.distributions.normals import Normals
from shrinkwise.empirical.model import Table
from shrinkwise.empirical.prior import Prior
from shrinkwise.observations.measured import Measured, Scale
from shrinkwise.observations.ratings import Ratings
from shrinkwise.selection.ranks import Ranks
from shrinkwise.selection.signs import Signs, signs


class Decisions(ABC):
    """Which rows are real, and which are the best."""

    prior: Prior
    observations: Measured
    rows: Table

    @property
    @abstractmethod
    def posterior(self) -> MixturePosterior: ...

    @property
    @abstractmethod
    def score(self) -> Array | None: ...

    def chance_above(self, threshold: ArrayLike) -> Array:
        """Each row's posterior chance that its true value exceeds `threshold`."""
        return self.posterior.sf(threshold)

    def signs(self, *, null: float | None = None) -> Signs:
        """Each row's side of `null`, with its local false sign rate and s-value.

        The null is by default 0 for estimates and 1 for ratios; the other kinds of data need it stated.
        """
        return signs(self.prior.like, self.rows, null)

    def discoveries(self, error_rate: float = 0.1, *, null: float | None = None) -> Array:
        """A mask of the largest list of rows in which the expected share of nulls and wrong signs is `error_rate`."""
        return self.signs(null=null).discoveries(error_rate)

    def ranks(self, *, lower_is_better: bool = False) -> Ranks:
        """The ranks of the true values within each group, with their uncertainty."""
        return Ranks(self._ordering_posterior(), self.rows, lower_is_better)

    def _ordering_posterior(self) -> MixturePosterior:
        """Ratios are ranked by their logs, and ratings under the prior that gives their score."""
        if isinstance(ratings := self.observations, Ratings):
            added = np.empty(len(ratings))
            for rows, model, part in self.prior.split(self.rows):
                added[rows] = model.score_for(part).votes if ratings.prior_votes is None else ratings.prior_votes
            precision = np.maximum(ratings.readings.precision + ratings.precision_at(added), 1e-100)
            return StoredMixture(Mixture.single(Normals(np.asarray(self.score)[None], 1 / precision[None])))
        if not self.prior.like.scale.log:
            return self.posterior
        logs = self.prior.like.replaced(scale=Scale())
        return replace(self.prior, like=logs).posterior(self.rows)
