"""A learned prior as its user sees it."""

from collections.abc import Hashable, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from shrinkwise.common.arrays import Array, ArrayLike, Rows, name_of, numbers, refuse
from shrinkwise.common.errors import InputError
from shrinkwise.common.markup import card
from shrinkwise.common.wording import plural
from shrinkwise.distributions.assembled import Assembled
from shrinkwise.distributions.mixture import Mixture
from shrinkwise.distributions.mixture_posterior import MixturePosterior
from shrinkwise.empirical.describe import describe, effect_lines, prior_weight
from shrinkwise.empirical.model import Model, Table
from shrinkwise.empirical.regression.covariates import Covariates, Labels, named_columns
from shrinkwise.empirical.rounding import with_rounding
from shrinkwise.empirical.working import is_unbounded
from shrinkwise.observations.measured import Measured

if TYPE_CHECKING:
    from shrinkwise.empirical.moderation import Moderation


@dataclass(frozen=True, eq=False, repr=False)
class Prior(MixturePosterior):
    """What was learned about the true values, and none of the rows.

    It has every method of a posterior, for one typical unit: of median size, with average covariates, and from no
    group in particular. `at` gives the prior of other units.
    """

    family: str
    like: Measured
    """Observations of the kind that was fitted, with no rows."""
    pooled: Model
    own: dict[Hashable, Model] = field(default_factory=dict)
    """The groups that were fitted apart. Others use `pooled`."""
    covariates: tuple[str, ...] = ()
    by: str | None = None
    """The name of the column of groups, if there was one."""
    moderation: "Moderation | None" = None
    """What was learned about standard errors that were estimated from samples."""
    rounding: float = 0.0
    """The step to which the values were rounded, if that matters."""

    @cached_property
    def _typical(self) -> MixturePosterior:
        return self.pooled.typical(self.like.readings, self.like.scale)

    def __len__(self) -> int:
        return 1

    @property
    def width(self) -> int:
        return self._typical.width

    def mixture(self, rows: Rows) -> Mixture:
        return self._typical.mixture(rows)

    def take(self, rows: Rows) -> MixturePosterior:
        return self._typical.take(rows)

    @property
    def weight(self) -> float:
        """The size of a row that would say as much as the prior does: trials, exposure, votes, or an se."""
        return prior_weight(self.pooled, self.like)

    def __repr__(self) -> str:
        lines = [describe(self.pooled, self.like, self.family)]
        if self.by is not None:
            lines = [f"Pooled: {lines[0]}"]
            lines += [
                f"{self.by} {group}: {describe(model, self.like, self.family)}"
                for group, model in list(self.own.items())[:10]
            ]
            if len(self.own) > 10:
                lines.append(f"and {plural(len(self.own) - 10, 'more group')}")
        return "\n".join(lines + effect_lines(self.pooled, self.like))

    def _repr_html_(self) -> str:
        return card(f"Prior of {self.like.kind}, family {self.family}", repr(self).split("\n"))

    def at(self, *, size: ArrayLike = None, covariates: Any = None, group: ArrayLike = None) -> MixturePosterior:
        """The prior of units with this se, number of trials or votes, or exposure; these covariates; this group."""
        rows = max(np.size(part) for part in (size, group, *named_columns(covariates).values()))
        sizes = np.broadcast_to(numbers(size, "size"), rows)
        refuse(sizes < 0, "'size' is negative", sizes, f"It is the {self.like.size_name} of a row.")
        if covariates is None:
            covariates = dict.fromkeys(self.covariates)
        nothing = type(self.like.readings).from_coordinates(np.zeros(rows), np.zeros(rows))
        table = Table(nothing, *self.conditions(covariates, group, rows), nominal=self.like.precision_at(sizes))
        return self.posterior(table)

    def rows(self, observations: Measured, covariates: Covariates, by: Labels | None) -> tuple[Measured, Table]:
        """The observations and the table of these rows, with their noise as this prior reads it."""
        return read_rows(observations, covariates, by, self.moderation, self.rounding)

    def posterior(self, table: Table) -> MixturePosterior:
        if not self.own:
            return self.pooled.posterior(table, self.like.scale)
        return Assembled.of([(rows, model.posterior(part, self.like.scale)) for rows, model, part in self.split(table)])

    def split(self, table: Table) -> Iterator[tuple[Array, Model, Table]]:
        """The positions of the rows that each model serves, the model, and those rows."""
        if table.by is None or not self.own or not len(table):
            yield np.arange(len(table)), self.pooled, table
            return
        models = [self.pooled, *self.own.values()]
        for place, rows in rows_by_code(table.by.positions(self._own_index) + 1):
            yield rows, models[place], replace(table.take(rows), by=None) if place else table.take(rows)

    @cached_property
    def _own_index(self) -> dict[Hashable, int]:
        return {group: place for place, group in enumerate(self.own)}

    def conditions(self, covariates: Any, by: ArrayLike, rows: int) -> tuple[Covariates, Labels | None]:
        """The covariates and groups of new rows, checked against those that the prior was fitted with."""
        if by is not None and self.by is None:
            raise InputError("The prior was fitted without groups, so 'by' has no meaning for it.")
        given = Covariates.read(covariates, rows, self.covariates)
        if given.columns and not self.covariates:
            raise InputError("The prior was fitted without covariates, so it cannot use them.")
        return given.matched(list(self.covariates)), None if by is None else Labels.read(by, name_of(by, "by"), rows)


def read_rows(
    observations: Measured, covariates: Covariates, by: Labels | None, moderation: "Moderation | None", rounding: float
) -> tuple[Measured, Table]:
    """The moderated observations, and their table. A row without a value may still have a size."""
    observations, nominal = moderation(observations, by) if moderation else (observations, None)
    stated = observations.readings
    readings = with_rounding(stated, rounding)
    if nominal is None and stated.precision.all() and not rounding:
        return observations, Table(readings, covariates, by)
    nominal = observations.precision_at(observations.size) if nominal is None else nominal
    # What rounding costs a rate depends on the rate, so there only the stated precision can be the size.
    own = readings.precision if is_unbounded(readings) else stated.precision
    nominal = np.where(np.abs(nominal - stated.precision) <= 1e-9 * stated.precision, own, nominal)
    return observations, Table(
        readings, covariates, by, nominal=None if (nominal == readings.precision).all() else nominal
    )


def rows_by_code(codes: Array) -> Iterator[tuple[int, Array]]:
    """Each non-negative code that occurs, and its ascending positions."""
    order, counts = np.argsort(codes, kind="stable"), np.bincount(codes)
    ends = np.cumsum(counts)
    for code in np.flatnonzero(counts):
        yield int(code), order[ends[code] - counts[code] : ends[code]]
