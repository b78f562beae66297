"""Where the table lies in a grid of text: its header, its rows, and what is only title or footnote."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from statistics import median_low

import polars as pl

from shrinkwise.common.cells import is_number, is_word
from shrinkwise.common.wording import plural

Row = Sequence[str | None]

HEAD_ROWS = 200
"""The header is looked for among this many rows, and footnotes among as many."""
FOOTNOTE = re.compile(r"(?i)[*†‡©]|# |```|-{3}|\(\d+ rows?|(notes?|sources?|footnotes?)\s*(:|$)|(generated|exported) ")
FOOTNOTE_WORDS = 3


@dataclass(frozen=True)
class Grid:
    """What a format's reader gives: the header as it was typed, and the rows below it."""

    header: Row
    body: pl.DataFrame
    notes: tuple[str, ...] = ()
    typed: bool = False
    """Whether the file itself tells numbers from text."""
    separator: str | None = None


def filled(row: Row) -> list[str]:
    return [text for cell in row if cell and (text := cell.strip())]


def find_header(rows: Sequence[Row]) -> int:
    """The header is the wordiest of the wide rows above the first records. Its first cell may be blank."""
    cells = {index: filled(row) for index, row in enumerate(rows) if filled(row)}
    usual = median_low([len(row) for row in cells.values() if len(row) > 1] or [1])
    records = {index for index, row in cells.items() if len(row) >= usual and any(map(is_number, row))}
    start = next((index for index, after in pairwise([*cells, None]) if {index, after or index} <= records), None)
    wide = [index for index, row in cells.items() if 2 * (len(row) + (not rows[index][0])) > usual]
    if start is None:
        return min(wide, default=0)

    def merit(index: int) -> tuple[int, int, int]:
        names = {cell for cell in cells[index] if is_word(cell) and not cell.endswith(":") and cell[:2] != "# "}
        blank_rows_above = index - list(cells).index(index)
        return len(names), index < start, blank_rows_above

    return max((index for index in wide if index <= start), key=merit)


def body_rows(header: Row, below: pl.DataFrame, titles: int) -> tuple[pl.Series, tuple[str, ...]]:
    """Which rows below the header belong to the table, and a note on the others that hold any text."""
    footnotes = _footnotes(below.tail(HEAD_ROWS).rows())
    repeats = _rows_where(below, [pl.col(name).eq_missing(cell) for name, cell in _named(below, header)])
    blank = _rows_where(below, [pl.col(name).str.contains(r"^\s*$").fill_null(True) for name in below.columns])
    keep = pl.repeat(True, below.height, eager=True)
    keep = keep.scatter(pl.concat([repeats, blank]), False)
    keep = keep.scatter(range(below.height - footnotes, below.height), False) if footnotes else keep
    skipped = {
        "title row": titles,
        "repeated header": len(repeats),
        "footnote": sum(bool(filled(row)) for row in below.tail(footnotes).rows()),
    }
    listed = " and ".join(plural(count, noun) for noun, count in skipped.items() if count)
    return keep, (f"Skipped {listed}.",) if listed else ()


def _named(frame: pl.DataFrame, header: Row) -> list[tuple[str, str]]:
    return [(name, cell) for name, cell in zip(frame.columns, header, strict=False) if cell]


def _rows_where(frame: pl.DataFrame, tests: list[pl.Expr]) -> pl.Series:
    """The positions of rows that pass every test. Few pass the first, so the others cost nothing."""
    rows = frame.select(pl.arg_where(tests[0] if tests else pl.lit(False))).to_series()
    return rows.filter(frame[rows].select(pl.all_horizontal(tests)).to_series()) if len(rows) else rows


def _footnotes(tail: Sequence[Row]) -> int:
    """How many of the last rows are footnotes. A bare name with no numbers is still a unit, so it takes more."""
    start = len(tail)
    while start and not _has_data(tail[start - 1]):
        start -= 1
    for index in range(start, len(tail)):
        text = " ".join(filled(tail[index]))
        set_apart = index > 0 and not filled(tail[index - 1]) and len(text.split()) >= FOOTNOTE_WORDS
        if set_apart or FOOTNOTE.match(text):
            return len(tail) - index
    return 0


def _has_data(row: Row) -> bool:
    cells = filled(row)
    if not cells or (FOOTNOTE.match(cells[0]) and len(cells) == 1):
        return False
    return any(map(is_number, cells)) or len(cells) > max(2, len(row) / 2)
