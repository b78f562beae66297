"""Posteriors with no closed form."""

from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from shrinkwise.common.arrays import Array, ArrayLike, Rows
from shrinkwise.common.errors import InputError
from shrinkwise.distributions.blockwise import must_exist
from shrinkwise.distributions.kernel import Kernel
from shrinkwise.distributions.modes import NoPosteriorError
from shrinkwise.distributions.posterior import HEAVY_TAILS, Posterior
from shrinkwise.distributions.tabulated import Tabulated
from shrinkwise.distributions.tabulation import tabulate

_KEPT = 64  # blocks whose tables stay in memory; the others are tabulated each time they are needed


@dataclass(frozen=True, eq=False, repr=False)
class QuadraturePosterior(Posterior):
    """A kernel, normalised by adaptive quadrature. The noise of a ratio adds to its logarithm."""

    source: Kernel
    is_ratio: bool = False
    _tables: dict[int, Tabulated] = field(default_factory=dict, init=False)

    def __len__(self) -> int:
        return len(self.source)

    @property
    def block_size(self) -> int:
        points = len(self.source.points) + sum(map(len, self.source.landmarks))
        return int(np.clip(2**19 // max(points, 1), 1, 1024))

    def take(self, rows: Rows) -> "QuadraturePosterior":
        return QuadraturePosterior(self.source.take(rows), self.is_ratio)

    def kernel(self, rows: slice) -> Kernel:
        """Its own quantiles stand in for the landmarks of all but the first prior, lest those pile up."""
        marks = self.quantile(np.array([1e-6, 0.02, 0.16, 0.5, 0.84, 0.98, 1 - 1e-6])[:, None])
        return replace(self.source, landmarks=(*self.source.landmarks[:1], marks)).take(rows)

    def block(self, rows: slice) -> Tabulated:
        if rows.start in self._tables:
            return self._tables[rows.start]
        try:
            made = tabulate(self.source.take(rows))
        except NoPosteriorError as error:
            where = f" for row {rows.start + error.unit + 1}" if len(self) > 1 else ""
            raise InputError(f"There is no posterior{where}: {error.reason}.") from None
        if len(self._tables) < _KEPT:
            self._tables[rows.start] = made
        return made

    def checked(self) -> "QuadraturePosterior":
        """Itself, if every unit's posterior is proper."""
        self.map_rules(lambda table: table.share)
        return self

    @cached_property
    def _mean(self) -> Array:
        def work(table: Tabulated) -> Array:
            units = np.arange(len(table.share))
            pivot = table.points[0] if table.curve is None else table.curve.density.change.centre
            return pivot + table.average(np.subtract, units, pivot)

        return self.map_rules(work)

    @cached_property
    def _variance(self) -> Array:
        return self._average(lambda theta, mean: (theta - mean) ** 2, self._mean)

    def mean(self) -> Array:
        return must_exist(self._mean.copy(), "The posterior mean", HEAVY_TAILS)

    def sd(self) -> Array:
        return np.sqrt(must_exist(self._variance, "The posterior sd", HEAVY_TAILS))

    def mode(self) -> Array:
        return self.map_rules(lambda table: table.mode())

    def pdf(self, t: ArrayLike) -> Array:
        return self._on_blocks(Tabulated.pdf, t)

    def cdf(self, t: ArrayLike) -> Array:
        return self._on_blocks(Tabulated.cdf, t)

    def sf(self, t: ArrayLike) -> Array:
        return self._on_blocks(Tabulated.sf, t)

    def _quantile(self, q: Array) -> Array:
        return self._on_blocks(Tabulated.quantile, q)
