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
from shrinkwise.empirical.sizes import MARGIN, Sizes
from shrinkwise.empirical.working import widest_variance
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
    def size(self) -> Array:
        """The log of the precision that sets each row's place on a size trend."""
        return np.log(self.readings.precision if self.nominal is None else self.nominal)

    @property
    def total(self) -> float:
        return len(self) if self.counts is None else float(self.counts.sum())


@dataclass(frozen=True)
class Score:
    """The weighted rating (R v + C m) / (v + m), where C is `centre` and m is `votes`.

    Those votes hold back an item that few have rated. They must not lift a poor one, so on the worse side of the
    centre m is only `worth`, the weight of the fitted prior.
    """

    centre: float | Array
    votes: float
    worth: float | None = None

    def added(self, mean: Array, *, lower_is_better: bool) -> Array:
        """The m of each row."""
        poor = mean > self.centre if lower_is_better else mean < self.centre
        return np.where(poor, self.votes if self.worth is None else self.worth, self.votes)

    def __call__(self, mean: Array, votes: Array, added: Array) -> Array:
        return self.centre + (mean - self.centre) * (votes / np.maximum(votes + added, 1e-300))


@dataclass(frozen=True, eq=False)
class Model:
    """A shape, the sizes along which it moves, any effects, and for ratings the score that orders them."""

    ensemble: Ensemble
    sizes: Sizes
    effects: Effects | None = None
    score: Score | None = None
    fence: tuple[float, ...] | None = None
    """If some rows were too wild to learn from, a centre and the distance from it that makes a row so."""

    def is_exact(self, readings: Readings) -> Array:
        return readings.precision >= min(EXACT_RATIO * np.exp(self.sizes.median), EXACT / 2)

    def size_of(self, precision: Array) -> Array:
        """Log precisions. A row with no data counts as the smallest seen, and one of unknown size as the median."""
        precision = np.where(precision < 1e-199, np.exp(self.sizes.smallest), precision)
        return np.nan_to_num(np.log(precision), nan=self.sizes.median)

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
        nominal = table.readings.precision if table.nominal is None else table.nominal
        own_size = table.nominal is None and nominal.all()
        outside = self.is_outside(table).any()
        if self.effects is None and not outside and (own_size or not self.ensemble.follows_size):
            return None
        size = self.size_of(nominal)
        if self.effects is None:
            placement = Placement(size)
        else:
            placement = self.effects.place_rows(table.readings, self.sizes, size, table.covariates, table.by)
        if not outside:
            return placement
        doubt = placement.doubt + (self.sizes.drift * self.sizes.beyond(size)) ** 2
        return replace(placement, doubt=np.minimum(doubt, widest_variance(table.readings)))

    def is_outside(self, table: Table) -> Array:
        """The rows whose size is so far from the fitted ones that their prior is widened."""
        sizes, nominal = self.sizes, table.readings.precision if table.nominal is None else table.nominal
        if not sizes.drift:
            return np.zeros(len(table), bool)
        too_small = (nominal < np.exp(sizes.smallest - MARGIN)) & (nominal > 1e-199)
        return too_small | ((nominal > np.exp(sizes.largest + MARGIN)) & ~self.is_exact(table.readings))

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
        mixture = Mixture(self.ensemble.weights[:, None], components)
        return StoredMixture(self.ensemble.presented(mixture, components, scale, placement.size))
