"""The options that say which prior a table command uses."""

from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from shrinkwise.cli.columns import Columns
from shrinkwise.common.errors import InputError

if TYPE_CHECKING:
    import polars as pl

    from shrinkwise.api.fit import Fit
    from shrinkwise.observations.measured import Measured
    from shrinkwise.tables.table import Table

Family = Literal["auto", "conjugate", "moments", "scale_mixture", "npmle", "smooth", "log_spline"]
GROUP_JOINER = " / "


def prior(text: str, **more: Any) -> Any:
    return typer.Option(help=text, rich_help_panel="Prior", **more)


@dataclass(frozen=True)
class Model:
    by: Annotated[list[str] | None, prior("A prior, and ranks, for each group. Repeatable.", metavar="COL")] = None
    covariate: Annotated[list[str] | None, prior("Let the prior follow a column. Repeatable.", metavar="COL")] = None
    frequencies: Annotated[str | None, prior("How often each row occurs.", metavar="COL")] = None
    family: Annotated[
        Family | None,
        prior("auto (the default), conjugate, moments, scale_mixture, npmle, smooth or log_spline.", metavar="NAME"),
    ] = None
    size_trend: Annotated[bool | None, prior("Let the prior move with a row's size. By default, auto decides.")] = None

    def fit(self, observations: "Measured", columns: Columns) -> "Fit":
        import polars as pl

        from shrinkwise.api.shrink import shrink

        table = columns.table
        covariates = {table.name(name): _covariate(table, name) for name in self.covariate or ()}
        return columns.observe(
            partial(shrink, observations, family=self.family or "auto", size_trend=self.size_trend),
            by=self.groups(table),
            covariates=pl.DataFrame(covariates) if covariates else None,
            frequencies=table.counts(self.frequencies) if self.frequencies else None,
        )

    def groups(self, table: "Table") -> "pl.Series | None":
        """Each row's group. Several columns make one label."""
        return joined_labels(table, self.by) if self.by else None


def joined_labels(table: "Table", names: list[str]) -> "pl.Series":
    import polars as pl

    columns = [table.labels(name) for name in names]
    if len(columns) == 1:
        return columns[0]
    joined = pl.concat_str([column.cast(pl.String).fill_null("") for column in columns], separator=GROUP_JOINER)
    return pl.select(joined.alias(GROUP_JOINER.join(column.name for column in columns))).to_series()


def _covariate(table: "Table", name: str) -> "pl.Series":
    """Numbers if the column mostly holds them, and otherwise the levels of a category."""
    labels = table.labels(name)
    if labels.dtype.is_temporal():
        raise InputError(f"'{labels.name}' holds dates or times. As a covariate, give a number such as the year.")
    return table.numbers(name) if table.holds_numbers(name) else labels
