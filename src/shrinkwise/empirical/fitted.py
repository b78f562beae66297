"""The posterior of a table's rows under a learned prior. Only the rows are stored, never rows by components."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from shrinkwise.common.arrays import Array, Rows
from shrinkwise.common.order import number_rows
from shrinkwise.common.threads import blocks, thread_map
from shrinkwise.distributions.assembled import Assembled
from shrinkwise.distributions.components import Components
from shrinkwise.distributions.mixture import Mixture, normalised
from shrinkwise.distributions.mixture_posterior import BLOCK, MixturePosterior
from shrinkwise.empirical import lattice
from shrinkwise.empirical.ensemble import Ensemble
from shrinkwise.latent.effects import Effects, Placement
from shrinkwise.latent.sizes import Sizes
from shrinkwise.observations.conditions import Table
from shrinkwise.observations.measured import Scale
from shrinkwise.observations.normal_noise import PARTS, StudentReadings
from shrinkwise.observations.readings import Readings

_EXACT_WORK = 300_000  # rows times components, beyond which quantiles need only be close
_SMALL = 512  # rows whose two counts are both whole and below this are worked out once each


@dataclass(frozen=True, eq=False, repr=False)
class RowPosterior(MixturePosterior):
    """Without a `placement`, a row's place follows from its precision."""

    ensemble: Ensemble
    sizes: Sizes
    scale: Scale
    readings: Readings
    placement: Placement | None = None
    shared: tuple[Effects, Table] | None = None
    """The effects that the rows share, and the rows, for joint draws."""

    def __len__(self) -> int:
        return len(self.readings)

    @property
    def width(self) -> int:
        return len(self.ensemble) * (PARTS if isinstance(self.readings, StudentReadings) else 1)

    def take(self, rows: Rows) -> "RowPosterior":
        placement = None if self.placement is None else self.placement.take(rows)
        shared = self.shared and (self.shared[0], self.shared[1].take(np.arange(len(self))[rows]))
        return replace(self, readings=self.readings.take(rows), placement=placement, shared=shared)

    @property
    def shares_effects(self) -> bool:
        return self.shared is not None and self.shared[0].uncertain and self.shared[0].sampler is not None

    def copula(self, rows: Array, size: int, rng: np.random.Generator) -> Array:
        """Rows move together through their effects, or else by taking the same member of the ensemble in each draw."""
        drawn = super().copula(rows, size, rng)
        if self.shared and self.shares_effects:
            drawn[1] = self.shared[0].normal_scores(self.shared[1].take(rows), size, rng)
        elif len(self.ensemble.members) > 1 and self.width == len(self.ensemble):
            chances = self.ensemble.member_chances
            member = rng.choice(len(chances), size, p=chances)[:, None]
            drawn[0] = np.cumsum(chances)[member] - drawn[0] * chances[member]
        return drawn

    def mixture(self, rows: Rows) -> Mixture:
        readings, components = self._with_prior(rows)
        posterior = self.ensemble.posterior(readings, components)
        return self.ensemble.presented(posterior, components, self.scale, self._placement(readings, rows).size)

    def log_marginal(self) -> Array:
        """Of each row under the prior, constants included."""

        def block(rows: slice) -> Array:
            readings, components = self._with_prior(rows)
            terms = readings.log_marginal(components) + np.log(self.ensemble.weights)[:, None]
            return normalised(terms)[1] + readings.log_constant()

        return np.concatenate(thread_map(block, blocks(len(self), BLOCK // self.width)))

    def without_repeats(self) -> MixturePosterior:
        """The same posterior, worked out once for each pair of small whole counts."""
        if (
            len(self) < 1000
            or not self._has_coordinates
            or not self._repeating(self.readings.take(slice(1000)))[0].mean() > 0.2
        ):
            return self
        small, keys = self._repeating(self.readings)
        numbered, count = number_rows(keys[None])
        index = np.empty(len(self), np.intp)
        index[small], others = numbered, np.flatnonzero(~small)
        index[others] = count + np.arange(len(others))
        member = np.empty(count + len(others), np.intp)
        member[index] = np.arange(len(self))
        return Assembled([self.take(member)], index)

    @staticmethod
    def _repeating(readings: Readings) -> tuple[Array, Array]:
        """Which rows have small whole coordinates, and one number for each such pair."""
        first, second = readings.coordinates()
        small = (np.abs(first) < _SMALL) & (second < _SMALL) & (first == np.rint(first)) & (second == np.rint(second))
        return small, (first[small] * _SMALL + second[small]).astype(np.int64)

    @cached_property
    def _has_coordinates(self) -> bool:
        """Whether two numbers determine a row's posterior."""
        one_df = not isinstance(self.readings, StudentReadings) or np.ptp(1 / self.readings.df) == 0
        return self.placement is None and one_df

    def _quantile(self, q: Array) -> Array:
        alike = q.shape[-1:] in ((), (1,)) and ((q > 1e-6) & (q < 1 - 1e-6)).all()
        many = len(self) >= lattice.FEWEST_ROWS
        costly = self.width > 1 and self.ensemble.variance.any() and (many or len(self) * self.width > _EXACT_WORK)
        if not (alike and costly):
            return super()._quantile(q)
        if many and self._has_coordinates:
            found = lattice.lattice_quantiles(self, *self.readings.coordinates(), self._at_coordinates, q.ravel())
        else:
            found = np.array([lattice.rough_quantile(self, level) for level in q.ravel()])
        return np.clip(found, *self.mixture(slice(1)).components.support).reshape(*q.shape[:-1], len(self))

    def _at_coordinates(self, first: Array, second: Array) -> MixturePosterior:
        moved = type(self.readings).from_coordinates(first, second)
        like = self.readings.take(np.zeros(len(first), int))
        return replace(self, readings=replace(like, raw=moved.raw, precision=moved.precision))

    def _with_prior(self, rows: Rows) -> tuple[Readings, Components]:
        """Some rows, and the prior's components for each."""
        readings = self.readings.take(rows)
        return readings, self.ensemble.components(readings.family, self.sizes, self._placement(readings, rows))

    def _placement(self, readings: Readings, rows: Rows) -> Placement:
        if self.placement is not None:
            return self.placement.take(rows)
        return Placement(np.log(np.maximum(readings.precision, 1e-300)) if self.ensemble.follows_size else np.zeros(1))
