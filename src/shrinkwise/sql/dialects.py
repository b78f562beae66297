"""How each database spells a formula. Every name and label is quoted by SQLGlot."""

import json
from dataclasses import dataclass
from decimal import Decimal
from string import Template
from typing import Any

import numpy as np
from sqlglot import exp

from shrinkwise.common.errors import InputError
from shrinkwise.sql.algebra import Column, Formula, Label, Pairs, Verbatim


@dataclass(frozen=True)
class Dialect:
    name: str
    quotes_like: str
    """The dialect whose quotes are put around names."""
    fence: str
    """What ends a subquery so that the planner does not paste its formulas into each place where they are used."""
    by_text: str
    by_integer: str
    by_number: str
    """The number in the JSON object {0} for the label {1}, or NULL, without reading the whole object for each row."""
    text_of: str = "CAST({0} AS TEXT)"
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
        if isinstance(leaf, Pairs):
            pairs = {_key(label): float(value) for label, value in leaf.values.items()}
            return exp.convert(json.dumps(pairs, ensure_ascii=False, separators=(",", ":"))).sql(self.name)
        if leaf is None or isinstance(leaf, bool | np.bool_):
            return "NULL" if leaf is None else str(leaf).upper()
        digits = repr(float(leaf) + 0.0)
        return digits if "e" in digits or len(digits) < 6 else f"{digits}e0"  # DuckDB would read it as a decimal


# PostgreSQL searches a constant JSONB by bisection, DuckDB makes a hash join, and SQLite builds an index once.
_JSONB = "CAST(CAST({{0}} AS JSONB) ->> {key} AS DOUBLE PRECISION)"
_JSONB_NUMBER = _JSONB.format(key="CAST(TRIM_SCALE(CAST(CAST({1} AS TEXT) AS NUMERIC)) AS TEXT)")
_MAP = """(SELECT MAX(sw_value) FROM (SELECT UNNEST(MAP_ENTRIES(CAST(CAST({{0}} AS JSON) AS MAP({type}, DOUBLE))),
    recursive := TRUE)) AS sw_pairs(sw_key, sw_value) WHERE sw_key = {{1}})"""
_EACH = """(WITH sw_pairs(sw_key, sw_value) AS MATERIALIZED (SELECT CAST(key AS {type}), value FROM JSON_EACH({{0}}))
    SELECT sw_value FROM sw_pairs WHERE sw_key = {{1}})"""

DIALECTS = {
    "postgres": Dialect(
        "postgres",
        quotes_like="postgres",
        fence=" OFFSET 0",
        by_text=_JSONB.format(key="{1}"),
        by_integer=_JSONB_NUMBER,
        by_number=_JSONB_NUMBER,
    ),
    "duckdb": Dialect(
        "duckdb",
        quotes_like="duckdb",
        fence="",
        by_text=_MAP.format(type="TEXT"),
        by_integer=_MAP.format(type="HUGEINT"),
        by_number=_MAP.format(type="DOUBLE"),
        text_of="CASE WHEN TYPEOF({0}) IN ('DOUBLE', 'FLOAT') THEN REGEXP_REPLACE(CAST({0} AS TEXT), '[.]0$', '') "
        "ELSE CAST({0} AS TEXT) END",
        double="DOUBLE",
        number="NULLIF(CAST({} AS DOUBLE), 'NaN')",
    ),
    "sqlite": Dialect(
        "sqlite",
        quotes_like="mysql",  # a misspelled name in double quotes would pass for text. In backticks it is an error.
        fence=" LIMIT -1 OFFSET 0",
        by_text=_EACH.format(type="TEXT"),
        by_integer=_EACH.format(type="NUMERIC"),
        by_number=_EACH.format(type="NUMERIC"),
        text_of="CAST(CASE WHEN TYPEOF({0}) = 'real' AND {0} = CAST({0} AS INTEGER) THEN CAST({0} AS INTEGER) "
        "ELSE {0} END AS TEXT)",
        double="REAL",
        number="CAST(NULLIF({}, '') AS REAL)",
        greatest="MAX",
        least="MIN",
    ),
}


def dialect_named(name: str) -> Dialect:
    found = DIALECTS.get(str(name).lower().replace("postgresql", "postgres"))
    if found is None:
        raise InputError(f"'dialect' must be one of {', '.join(DIALECTS)}, not {name!r}.")
    return found


def _key(label: Any) -> str:
    """A number is written in full, with no trailing zeros."""
    return _checked(label) if isinstance(label, str) else f"{Decimal(repr(label)).normalize():f}"


def _checked(value: Any) -> Any:
    if isinstance(value, str) and "\0" in value:
        raise InputError(f"{value!r} holds a NUL character, which SQL cannot. Was the text decoded wrongly?")
    return value
