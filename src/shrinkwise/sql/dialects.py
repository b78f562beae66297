"""How each database spells a formula. Every name and label is quoted by SQLGlot."""

from dataclasses import dataclass
from string import Template
from typing import Any

import numpy as np
from sqlglot import exp

from shrinkwise.common.errors import InputError
from shrinkwise.sql.algebra import Column, Formula, Label, Verbatim


@dataclass(frozen=True)
class Dialect:
    name: str
    quotes_like: str
    """The dialect whose quotes are put around names."""
    fence: str
    """What ends a subquery so that the planner does not paste its formulas into each place where they are used."""
    double: str = "DOUBLE PRECISION"
    number: str = "NULLIF(CAST({} AS DOUBLE PRECISION), 'NaN')"
    greatest: str = "GREATEST"
    least: str = "LEAST"

    def text(self, part: Any, names: dict[Formula, str] | None = None) -> str:
        """SQL for a formula or any part of one. Formulas that have `names` are referred to by them."""
        if not isinstance(part, Formula):
            return self._leaf(part)
        if names and part in names:
            return names[part]
        return Template(part.template).substitute(vars(self)).format(*(self.text(each, names) for each in part.parts))

    def _leaf(self, leaf: Any) -> str:
        if isinstance(leaf, Verbatim):
            return leaf.text
        if isinstance(leaf, Column):
            return exp.to_identifier(_checked(leaf.name), quoted=True).sql(self.quotes_like)
        if isinstance(leaf, Label):
            return exp.convert(_checked(leaf.value)).sql(self.name)
        if leaf is None or isinstance(leaf, bool | np.bool_):
            return "NULL" if leaf is None else str(leaf).upper()
        digits = repr(float(leaf) + 0.0)
        return digits if "e" in digits or len(digits) < 6 else f"{digits}e0"  # DuckDB would read it as a decimal


DIALECTS = {
    "postgres": Dialect("postgres", "postgres", " OFFSET 0"),
    "duckdb": Dialect("duckdb", "duckdb", "", "DOUBLE", "NULLIF(CAST({} AS DOUBLE), 'NaN')"),
    # SQLite takes a misspelled name in double quotes for text, and so for 0. In backticks it is an error.
    "sqlite": Dialect("sqlite", "mysql", " LIMIT -1 OFFSET 0", "REAL", "CAST(NULLIF({}, '') AS REAL)", "MAX", "MIN"),
}


def dialect_named(name: str) -> Dialect:
    found = DIALECTS.get(str(name).lower().replace("postgresql", "postgres"))
    if found is None:
        raise InputError(f"'dialect' must be one of {', '.join(DIALECTS)}, not {name!r}.")
    return found


def _checked(value: Any) -> Any:
    if isinstance(value, str) and "\0" in value:
        raise InputError(f"{value!r} holds a NUL character, which SQL cannot. Was the text decoded wrongly?")
    return value
