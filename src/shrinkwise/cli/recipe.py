"""How a command made its observations, put so that a database or a worker can do the same."""

import inspect
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any

from shrinkwise.common.errors import InputError

if TYPE_CHECKING:
    from shrinkwise.tables.table import SavedTable


@dataclass(frozen=True)
class Recipe:
    """A call of `build` on columns that were drawn from `table`."""

    table: "SavedTable"
    build: Callable[..., Any]
    columns: tuple[Any, ...]
    named: Mapping[str, Any]

    @property
    def kind(self) -> Callable[..., Any]:
        return self.build.func if isinstance(self.build, partial) else self.build

    def arguments(self, purpose: str) -> dict[str, Any]:
        """The arguments of `kind`, with columns by their names."""
        options = self.build.keywords if isinstance(self.build, partial) else {}
        given = inspect.signature(self.kind).bind(*self.columns, **self.named, **options).arguments
        return {role: self._by_name(role, value, purpose) for role, value in given.items() if value is not None}

    def _by_name(self, role: str, value: Any, purpose: str) -> Any:
        import polars as pl

        if isinstance(value, pl.DataFrame):
            return value.columns
        if not isinstance(value, pl.Series):
            return value
        if value.name not in self.table.frame.columns and value.n_unique() == 1 and role in ("se", "df"):
            return value[0]
        if role == "item" or self.table.is_as_drawn(value):
            return value.name
        raise InputError(f"{purpose} needs a column of {role}: it does not work them out from rates or p-values.")
