"""The prior of one pool of rows, as plain data, and how it turns rows into posteriors."""

from dataclasses import dataclass, replace

import numpy as np

from shrinkwise.common.arrays import Array
from shrinkwise.distributions.assembled import Assembled
from shrinkwise.distributions.mixture import Mixture
from shrinkwise.distributions.mixture_posterior import MixturePosterior, StoredMixture
from shrinkwise.distributions.normals import Normals
from shrinkwise.empirical.cells import Placement
from shrinkwise.empirical.ensemble import Ensemble
from shrinkwise.empirical.fitted import RowPosterior
from shrinkwise.empirical.regression.covariates import Covariates, Labels
from shrinkwise.empirical.regression.effects import Effects
from shrinkwise.empirical.sizes import Sizes
from shrinkwise.observations.measured import Scale
from shrinkwise.observations.normal_noise import EXACT
from shrinkwise.observations.readings import Readings

EXACT_RATIO = 1e24  # a row whose precision is this many times the median is taken as exact


@dataclass(frozen=True, eq=False)
class Table:
    """Rows with all that a prior may depend on."""

    readings: Readings
    covariates: Covariates
    by: Labels | None = None
    counts: Array | None = None
    """How often each row occurs."""
    nominal: Array | None = None
    """The precision that sets each row's place on a size trend, where that is not its own. NaN if it is unknown."""

    def __len__(self) -> int:
        return len(self.readings)

    def take(self, rows: Array) -> "Table":
        """The rows at these positions."""
        if len(rows) == len(self) and (rows[1:] > rows[:-1]).all():
            return self
        by = None if self.by is None else self.by.take(rows)
        counts, nominal = (None if column is None else column[rows] for column in (self.counts, self.nominal))
        return Table(self.readings.take(rows), self.covariates.take(rows), by, counts, nominal)

    @property
    def total(self) -> float:
        return len(self) if self.counts is None else float(self.counts.sum())


@dataclass(frozen=True)
class Score:
    """The weighted rating (R v + C m) / (v + m), where C is `centre` and m is `votes`."""

    centre: float | Array
    votes: float

    def __call__(self, mean: Array, votes: Array) -> Array:
        return self.centre + (mean - self.centre) * (votes / np.maximum(votes + self.votes, 1e-300))


@dataclass(frozen=True, eq=False)
class Model:
    """A shape, the sizes along which it moves, any effects, and for ratings the score that orders them."""

    ensemble: Ensemble
    sizes: Sizes
    effects: Effects | None = None
    score: Score | None = None

    def is_exact(self, readings: Readings) -> Array:
        return readings.precision >= min(EXACT_RATIO * np.exp(self.sizes.median), EXACT / 2)

    def size_of(self, precision: Array) -> Array:
        """Log precisions. A row with no data counts as the smallest seen, and one of unknown size as the median."""
        return np.nan_to_num(np.log(np.maximum(precision, np.exp(self.sizes.smallest))), nan=self.sizes.median)

    def posterior(self, table: Table, scale: Scale) -> MixturePosterior:
        """Exact rows keep their value, and rows without data get the prior."""
        exact, empty = self.is_exact(table.readings), table.readings.precision == 0
        if not (exact.any() or empty.any()):
            return self.rows(table, scale).without_repeats()
        regular, exact, empty = (np.flatnonzero(mask) for mask in (~(exact | empty), exact, empty))
        sure = table.readings.take(exact)
        own = Normals(sure.raw[None], (sure.precision < EXACT / 2) / sure.precision[None])
        return Assembled.of(
            [
                (regular, self.rows(table.take(regular), scale).without_repeats()),
                (empty, self.rows(table.take(empty), scale)),
                (exact, StoredMixture(Mixture.single(scale.present(own)))),
            ]
        )

    def rows(self, table: Table, scale: Scale) -> RowPosterior:
        return RowPosterior(self.ensemble, self.sizes, scale, table.readings, self.placement(table))

    def placement(self, table: Table) -> Placement | None:
        """None where a row's own precision says all."""
        own_size = table.nominal is None or np.array_equal(table.nominal, table.readings.precision)
        if self.effects is None and own_size:
            return None
        size = self.size_of(table.readings.precision if table.nominal is None else table.nominal)
        if self.effects is None:
            return Placement(size)
        return self.effects.place_rows(table.readings, self.sizes, size, table.covariates, table.by)

    def score_for(self, table: Table) -> Score:
        """The score of ratings, centred on each row's group."""
        assert self.score is not None
        if self.effects is None or self.effects.groups is None or table.by is None:
            return self.score
        groups = self.effects.groups
        return replace(self.score, centre=self.score.centre + groups.effects[table.by.positions(groups.index)])

    def typical(self, readings: Readings, scale: Scale) -> MixturePosterior:
        """The prior of one row of median size and average covariates, from a group that was not seen."""
        between = 0.0 if self.effects is None or self.effects.groups is None else self.effects.groups.variances[-1]
        placement = Placement(np.array([self.sizes.median]), doubt=np.array([between]))
        components = self.ensemble.components(readings.family, self.sizes, placement)
        return StoredMixture(
            self.ensemble.presented(Mixture(self.ensemble.weights[:, None], components), components, scale)
        )
