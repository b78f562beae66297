"""A user's covariates and groups, as named columns of numbers or of labels."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from shrinkwise.common.arrays import Array, ArrayLike, Rows, is_missing, name_of, numbers, refuse
from shrinkwise.common.errors import InputError
from shrinkwise.common.labels import factorise
from shrinkwise.common.wording import plural

MOST_COVARIATES = 1000


@dataclass(frozen=True, eq=False)
class Labels:
    """A categorical column: its distinct `levels`, and each row's position among them."""

    name: str
    levels: list[Hashable]
    codes: Array

    @classmethod
    def read(cls, values: ArrayLike, name: str, rows: int) -> "Labels":
        levels, codes = factorise(values, name)
        return cls(name, levels, _for_rows(codes, values, name, rows))

    def take(self, rows: Rows) -> "Labels":
        return Labels(self.name, self.levels, self.codes[rows])

    def positions(self, known: Mapping[Hashable, int]) -> Array:
        """Each row's position among known levels, or -1. A number and its text count as the same label."""
        found = [known.get(level, -1) for level in self.levels]
        if -1 in found:
            by_text = {str(level): position for level, position in known.items() if level is not None}
            found = [
                by_text.get(str(level), -1) if at < 0 else at for level, at in zip(self.levels, found, strict=True)
            ]
        return np.array(found, np.intp)[self.codes]


@dataclass(frozen=True, eq=False)
class Covariates:
    """Columns by name, each an array of numbers or `Labels`."""

    columns: dict[str, Array | Labels]

    @classmethod
    def read(cls, given: Any, rows: int, wanted: Sequence[str] = ()) -> "Covariates":
        """From a frame, a mapping of names to columns, one column, or an array of shape (rows, covariates).

        Where all the `wanted` columns are there, any others are passed over.
        """
        named = named_columns(given)
        names = wanted if wanted and set(wanted) <= set(named) else named
        return cls({name: _column(named[name], name, rows) for name in names})

    def take(self, rows: Rows) -> "Covariates":
        return Covariates(
            {name: c.take(rows) if isinstance(c, Labels) else c[rows] for name, c in self.columns.items()}
        )

    def matched(self, names: list[str]) -> "Covariates":
        """The columns that a prior was fitted with. Columns without names are matched by their order."""
        if set(names) <= set(self.columns):
            return self
        unnamed = "covariate 1" in self.columns or "covariate 1" in names
        if unnamed and len(names) == len(self.columns):
            return Covariates(dict(zip(names, self.columns.values(), strict=True)))
        absent = ", ".join(f"'{name}'" for name in names if name not in self.columns)
        raise InputError(f"The prior depends on {absent}. Give the same covariates as when it was fitted.")

    def numeric(self, name: str) -> Array:
        column = self.columns[name]
        if isinstance(column, Labels):
            raise InputError(f"'{name}' held numbers when the prior was fitted, but holds labels here.")
        return column

    def labels(self, name: str) -> Labels:
        column = self.columns[name]
        if isinstance(column, Labels):
            return column
        return Labels.read([int(x) if x % 1 == 0 else x for x in column.tolist()], name, len(column))


def named_columns(given: Any) -> dict[str, ArrayLike]:
    """Covariates in any accepted form, split into columns."""
    if given is None:
        named = {}
    elif isinstance(given, Mapping) or hasattr(given, "columns"):
        named = {str(name): given[name] for name in getattr(given, "columns", given)}
    elif (table := np.asarray(given, object if isinstance(given, list | tuple) else None)).ndim == 2:
        named = {f"covariate {place + 1}": column for place, column in enumerate(table.T[: MOST_COVARIATES + 1])}
    else:
        named = {name_of(given, "covariate 1"): given}
    if len(named) > MOST_COVARIATES:
        raise InputError(f"'covariates' has more than {MOST_COVARIATES:,} columns. Is it transposed?")
    return named


def _column(values: ArrayLike, name: str, rows: int) -> Array | Labels:
    array = np.atleast_1d(np.asarray(values, object if isinstance(values, list | tuple) else None))
    if array.dtype.kind in "mM":
        raise InputError(f"'{name}' holds dates or times. Give it as a number, such as the year.")
    numeric = array.dtype.kind in "biuf" or all(isinstance(x, int | float | np.number) or is_missing(x) for x in array)
    if not numeric or str(getattr(values, "dtype", "")) == "category":
        return Labels.read(values, name, rows)
    column = numbers(array, name)
    refuse(np.isinf(column), f"'{name}' is infinite", column, "Is it the log of 0? Give such rows as missing.")
    return _for_rows(column, values, name, rows)


def _for_rows(column: Array, given: ArrayLike, name: str, rows: int) -> Array:
    if len(column) == rows:
        return column
    if len(column) == 1 and np.ndim(given) == 0:
        return np.broadcast_to(column, rows)
    raise InputError(
        f"'{name}' has {plural(len(column), 'row')}, but the observations have {rows:,}. Are they from the same table?"
    )
