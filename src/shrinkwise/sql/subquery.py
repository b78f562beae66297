"""Scalar subqueries: Bayes' rule over a list of components, and formulas that look up many labels."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from shrinkwise.common.arrays import Array
from shrinkwise.sql.algebra import Formula, Pairs, Term, Verbatim
from shrinkwise.sql.dialects import Dialect

PREFIX = "sw_"  # keeps the subquery's own names from hiding the user's
_NEGLIGIBLE = -100  # a log weight beside the largest; PostgreSQL raises an error on underflow


def written(term: Term, dialect: Dialect) -> str:
    """SQL for a formula. A look-up by key is long, so it is written once, however often the formula uses it."""
    lookups: dict[str, str] = {}
    names, seen, waiting = {}, set(), [term]
    while waiting:
        if isinstance(part := waiting.pop(), Formula) and part not in seen:
            seen.add(part)
            if part.parts and isinstance(part.parts[0], Pairs):
                names[part] = lookups.setdefault(dialect.text(part), f"{PREFIX}lookup_{len(lookups)}")
            else:
                waiting += part.parts
    if not lookups:
        return dialect.text(term)
    found = ",\n  ".join(f"{text} AS {name}" for text, name in lookups.items())
    table = f"{PREFIX}lookups"
    return f"(WITH {table} AS (SELECT\n  {found}{dialect.fence})\nSELECT {dialect.text(term, names)} FROM {table})"


class Listing:
    """A small table that is written out in the query. Its columns are terms; a constant one is just a number."""

    def __init__(self, name: str, columns: Mapping[str, Array]) -> None:
        self.name = PREFIX + name
        self._columns = columns
        self.terms: dict[str, Term] = {
            key: Formula(PREFIX + key) if np.ptp(values) else float(values[0]) for key, values in columns.items()
        }

    def text(self, dialect: Dialect) -> str:
        varying = [key for key, term in self.terms.items() if isinstance(term, Formula)] or list(self.terms)[:1]
        first, *others = ([dialect.text(x) for x in row] for row in zip(*map(self._columns.get, varying), strict=True))
        rows = [[f"CAST({x} AS {dialect.double})" for x in first], *others]
        values = ",\n".join(f"    ({', '.join(row)})" for row in rows)
        return f"{self.name}({', '.join(PREFIX + key for key in varying)}) AS (VALUES\n{values})"


@dataclass(frozen=True)
class Average:
    """Within each member, means are weighted by exp(log_weight). Members are then averaged by `probability`."""

    listings: list[Listing]
    applies: Any
    """The condition under which a listed component serves the row."""
    member: Term
    probability: Term
    log_weight: Term
    mean: Term

    def formula(self, dialect: Dialect) -> Formula:
        outputs = {key: getattr(self, key) for key in ("member", "probability", "log_weight", "mean")}
        steps = _Steps(dialect, {term for listing in self.listings for term in listing.terms.values()})
        steps.plan([self.applies, *outputs.values()])
        steps.select_all(per_component=False)
        steps.join(self.listings, self.applies)
        steps.select_all(per_component=True)
        steps.select({f"{PREFIX}{key}_": term for key, term in outputs.items()}, keep=False)
        lines = [*(listing.text(dialect) for listing in self.listings), *steps.lines]
        text = "(WITH\n  " + ",\n  ".join(lines) + _BAYES.format(terms=steps.last, greatest=dialect.greatest)
        return Formula("{}", (Verbatim(text),))


_BAYES = f""",
  sw_weighted AS (SELECT *, EXP({{greatest}}(
    sw_log_weight_ - MAX(sw_log_weight_) OVER (PARTITION BY sw_member_), {_NEGLIGIBLE})) AS sw_weight FROM {{terms}}),
  sw_members AS (SELECT MAX(sw_probability_) * SUM(sw_weight * sw_mean_) / SUM(sw_weight) AS sw_share
    FROM sw_weighted GROUP BY sw_member_)
  SELECT SUM(sw_share) FROM sw_members)"""


@dataclass
class _Steps:
    """Common table expressions that each add the named terms whose parts are known by then."""

    dialect: Dialect
    listed: set[Term]
    lines: list[str] = field(default_factory=list)
    last: str = ""
    _names: dict[Formula, str] = field(default_factory=dict)
    _stages: dict[Formula, tuple[bool, int]] = field(default_factory=dict)

    def plan(self, terms: list[Any]) -> None:
        for term in terms:
            self._stage(term)

    def _stage(self, term: Any) -> tuple[bool, int]:
        """Whether a term differs between components, and how many steps on that side of the join it takes."""
        if not isinstance(term, Formula):
            return False, 0
        if term not in self._stages:
            per_component, depth = max(map(self._stage, term.parts), default=(term in self.listed, 0))
            self._stages[term] = per_component, depth + (term.name is not None)
        return self._stages[term]

    def select_all(self, *, per_component: bool) -> None:
        wanted = [term for term, stage in self._stages.items() if term.name and stage[0] == per_component]
        for stage in sorted({self._stages[term] for term in wanted}):
            names = {term: f"{PREFIX}{term.name}_{at}" for at, term in enumerate(wanted) if self._stages[term] == stage}
            self.select({name: term for term, name in names.items()})
            self._names |= names

    def select(self, columns: Mapping[str, Any], *, keep: bool = True) -> None:
        items = [f"{self.dialect.text(term, self._names)} AS {name}" for name, term in columns.items()]
        source = f"\n    FROM {self.last}" if self.last else ""
        selected = ["*", *items] if keep and self.last else items
        self._add("SELECT " + ",\n    ".join(selected) + source)

    def join(self, listings: list[Listing], condition: Any) -> None:
        tables = " CROSS JOIN ".join([self.last, *(listing.name for listing in listings)])
        self._add(f"SELECT * FROM {tables} WHERE {self.dialect.text(condition, self._names)}")

    def _add(self, query: str) -> None:
        self.last = f"{PREFIX}step_{len(self.lines) + 1}"
        self.lines.append(f"{self.last} AS ({query}{self.dialect.fence})")
