"""A table of text, for a report or a notebook."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import accumulate, takewhile

from shrinkwise.common.arrays import Array
from shrinkwise.common.wording import one_line, percent

WHOLE_ROWS, LEADING_ROWS = 6000, 1000  # a longer table than the first is listed only as far as the second
LONGEST_LABEL = 120
_LABEL_BYTES = 600_000  # in one report, so that long names cannot make it too large to send
_ESCAPED = str.maketrans(dict.fromkeys("<>&'\"", "&quot;"))


@dataclass(frozen=True)
class Column:
    """`look` is "text", "number", "main" for the number that matters most, or "minor" for one that a phone omits."""

    heading: str
    cells: Sequence[str]
    look: str = "number"


@dataclass(frozen=True, eq=False)
class Listing:
    """`strips` has the rows raw, shrunk, low and high, on a linear scale, to be drawn beside the numbers."""

    columns: Sequence[Column]
    strips: Array | None = None
    searchable: bool = False

    def __len__(self) -> int:
        return len(self.columns[0].cells)

    @property
    def rows(self) -> list[tuple[str, ...]]:
        return list(zip(*(column.cells for column in self.columns), strict=True))

    @property
    def with_header(self) -> list[tuple[str, ...]]:
        return [tuple(column.heading for column in self.columns), *self.rows]

    @property
    def text_columns(self) -> list[int]:
        return [place for place, column in enumerate(self.columns) if column.look == "text"]


def text_column(heading: str, labels: Iterable[str]) -> Column:
    return Column(one_line(heading, LONGEST_LABEL), [one_line(label, LONGEST_LABEL) for label in labels], "text")


def number_cells(values: Array, style: str, unit: str = "") -> list[str]:
    """Blank where a value is missing."""
    return ["" if math.isnan(value) else f"{value:{style}}{unit}" for value in values.tolist()]


def interval_column(level: float, lows: Sequence[str], highs: Sequence[str]) -> Column:
    return Column(f"{percent(level)} interval", [f"{low} to {high}" for low, high in zip(lows, highs, strict=True)])


def rows_to_list(ranked: int, share: float = 1.0) -> int:
    """How many of a table's ranked rows are listed within a `share` of a report."""
    return ranked if ranked <= share * WHOLE_ROWS else max(round(share * LEADING_ROWS), 1)


def rows_that_fit(labels: Iterable[str], share: float = 1.0) -> int:
    """How many of these labels fit within a `share` of a report."""
    sizes = (len(label[: 2 * LONGEST_LABEL].translate(_ESCAPED).encode(errors="replace")) for label in labels)
    return len(list(takewhile(lambda total: total <= share * _LABEL_BYTES, accumulate(sizes))))
