"""Posteriors that are finite mixtures, evaluated a cache-sized block of units at a time."""

from abc import abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from shrinkwise.common.arrays import Array, ArrayLike, Rows, Seed
from shrinkwise.common.errors import InputError
from shrinkwise.common.threads import blocks, thread_map
from shrinkwise.distributions.components import NODES
from shrinkwise.distributions.mixture import Mixture
from shrinkwise.distributions.posterior import Posterior
from shrinkwise.distributions.quantiles import mixture_quantile

BLOCK = 2**16  # components times units held at once


class MixturePosterior(Posterior):
    """A subclass says how to get the mixture of some units; it need never hold them all."""

    @property
    @abstractmethod
    def width(self) -> int:
        """The number of components."""

    @abstractmethod
    def mixture(self, rows: Rows) -> Mixture:
        """The mixture of the units at these positions."""

    def map_blocks(self, work: Callable[[Mixture, slice], Array], *, cost: int = 1) -> Array:
        """Join `work` over blocks of units along its last axis. `cost` is its memory for each component."""
        parts = blocks(len(self), BLOCK // (self.width * cost))
        first = work(self.mixture(parts[0]), parts[0])
        result = np.empty((*first.shape[:-1], len(self)), first.dtype)
        result[..., parts[0]] = first
        thread_map(lambda rows: np.copyto(result[..., rows], work(self.mixture(rows), rows)), parts[1:])
        return result

    @cached_property
    def moments(self) -> Array:
        """The means and the sds, stacked."""
        return self.map_blocks(lambda mixture, _: mixture.moments())

    def mean(self) -> Array:
        return self.moments[0].copy()

    def sd(self) -> Array:
        return self.moments[1].copy()

    def mode(self) -> Array:
        return self.map_blocks(lambda mixture, _: mixture.mode())

    def pdf(self, t: ArrayLike) -> Array:
        return self._at(Mixture.pdf, t)

    def cdf(self, t: ArrayLike) -> Array:
        return self._at(Mixture.cdf, t)

    def sf(self, t: ArrayLike) -> Array:
        return self._at(Mixture.sf, t)

    def _quantile(self, q: Array) -> Array:
        return self._at(mixture_quantile, q)

    def expect(self, f: Callable[[Array], Array]) -> Array:
        return self.map_blocks(lambda mixture, _: mixture.expect(f), cost=NODES)

    def sample(self, size: int, rng: Seed = None) -> Array:
        seed = int(np.random.default_rng(rng).integers(2**63))
        return self.map_blocks(lambda mixture, rows: mixture.sample(size, np.random.default_rng([seed, rows.start])))

    def _at(self, function: Callable[[Mixture, Array], Array], points: ArrayLike) -> Array:
        """`function` at points that broadcast against the units."""
        points, shape = against_units(points, len(self))

        def work(mixture: Mixture, rows: slice) -> Array:
            units = np.arange(len(mixture))
            parts = [points[some, rows] for some in blocks(len(points), BLOCK // max(mixture.weights.size, 1))]
            tiled = [mixture if len(part) == 1 else mixture.take(np.tile(units, len(part))) for part in parts]
            return np.vstack(
                [function(m, part.ravel()).reshape(part.shape) for m, part in zip(tiled, parts, strict=True)]
            )

        return self.map_blocks(work).reshape(shape)


@dataclass(frozen=True, eq=False, repr=False)
class StoredMixture(MixturePosterior):
    """A posterior whose weights and components are all in memory."""

    stored: Mixture

    def __len__(self) -> int:
        return len(self.stored)

    @property
    def width(self) -> int:
        return len(self.stored.weights)

    def mixture(self, rows: Rows) -> Mixture:
        return self.stored.take(rows)

    def take(self, rows: Rows) -> "StoredMixture":
        return StoredMixture(self.stored.take(rows))


def against_units(points: ArrayLike, units: int) -> tuple[Array, tuple[int, ...]]:
    """Points as an array of shape (points, units), and the shape that the result should have."""
    points = np.asarray(points, float)
    try:
        shape = np.broadcast_shapes(points.shape, (units,))
    except ValueError:
        raise InputError(
            f"An array of shape {points.shape} does not broadcast against {units:,} units. "
            "To use every point with every unit, pass a column, such as points[:, None]."
        ) from None
    return np.broadcast_to(points, shape).reshape(-1 if units else int(np.prod(shape[:-1])), units), shape
