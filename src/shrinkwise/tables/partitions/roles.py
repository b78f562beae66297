"""How the columns of one part become observations, groups and covariates."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import polars as pl

from shrinkwise.common.labels import GROUP_JOINER
from shrinkwise.observations.measured import Measured
from shrinkwise.tables.partitions.description import column_names, names_columns

_COUNTED = ("successes", "trials", "events", "votes", "counts")  # arguments in which 12.451 is twelve thousand


@dataclass(frozen=True, eq=False)
class Roles:
    kind: Callable[..., Measured]
    arguments: Mapping[str, Any]
    by: list[str]
    covariates: list[str]
    frequencies: str | None

    @property
    def numeric(self) -> dict[str, bool]:
        """The columns that must hold numbers, and whether those are counts."""
        named = {role: given for role, given in self.arguments.items() if names_columns(given) and role != "item"}
        columns = {name: role in _COUNTED for role, given in named.items() for name in column_names(given, role)}
        return columns | ({self.frequencies: True} if self.frequencies else {})

    @property
    def columns(self) -> list[str]:
        return list(dict.fromkeys([*self.numeric, *self.by, *self.covariates]))

    def observations(self, frame: pl.DataFrame) -> Measured:
        return self.kind(
            **{role: frame[given] if names_columns(given) else given for role, given in self.arguments.items()}
        )

    def conditions(self, frame: pl.DataFrame) -> dict[str, Any]:
        """The arguments `by` and `covariates` of `shrink`."""
        return {"by": self.groups(frame), "covariates": frame[self.covariates] if self.covariates else None}

    def groups(self, frame: pl.DataFrame) -> pl.Series | None:
        """Several columns make one label."""
        if len(self.by) <= 1:
            return frame[self.by[0]] if self.by else None
        joined = pl.concat_str(pl.col(self.by).cast(pl.String).fill_null(""), separator=GROUP_JOINER)
        return frame.select(joined.alias(GROUP_JOINER.join(self.by))).to_series()

    def categories(self, frame: pl.DataFrame) -> list[pl.Series]:
        """The groups, and the covariates that hold labels."""
        labels = [frame[name] for name in self.covariates if not frame[name].dtype.is_numeric()]
        return labels if (groups := self.groups(frame)) is None else [groups, *labels]


def as_text(labels: pl.Series) -> pl.Series:
    """Labels in a form on which parts agree, although pandas makes floats of integers where one is missing."""
    text = labels.cast(pl.String)
    return (text.str.strip_suffix(".0") if labels.dtype.is_float() else text).fill_null("\0")
