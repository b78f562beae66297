"""`read_table`: any table as people save it."""

import re
from collections.abc import Sequence
from dataclasses import replace

import polars as pl

from shrinkwise.common.errors import InputError
from shrinkwise.common.names import listed, unique_names
from shrinkwise.io import records, workbooks
from shrinkwise.io.delimited import read_delimited
from shrinkwise.io.layout import Grid, filled
from shrinkwise.io.limits import MAX_CELL_LENGTH, long_cell
from shrinkwise.io.numbers import MARKS, Decimal
from shrinkwise.io.source import Source, as_utf8, load
from shrinkwise.io.table import SavedTable

MARKUP = re.compile(rb"(?i)\s*<(!doctype|html|\?xml|table|meta)")


def read_table(
    source: Source,
    *,
    sheet: str | int | None = None,
    encoding: str | None = None,
    decimal: Decimal | None = None,
    exclude: str | Sequence[str] = (),
    keep_totals: bool = False,
) -> SavedTable:
    """Read CSV, TSV, Excel, Parquet or JSON Lines from a path or a binary stream, compressed or not.

    Titles, blank rows and footnotes are skipped. Totals and the rows that match `exclude` (VALUE or COLUMN=VALUE,
    with * for any text) stay in the table but give no numbers. `decimal` is "point" or "comma"; it is needed only
    where a column could be read either way.

    >>> table = read_table("films.csv")
    >>> fit = shrink(Ratings(table.numbers("rating"), table.counts("votes")))
    >>> fit.table(table.frame)
    """
    if decimal is not None and decimal not in MARKS:
        raise InputError(f"'decimal' must be point or comma, not {decimal}.")
    grid = _named(_grid(load(source), sheet, encoding))
    if grid.body.is_empty():
        raise InputError(f"The table has a header ({listed(filled(grid.header))}) but no rows. Did the export fail?")
    _check_cells(grid.body)
    patterns = [exclude] if isinstance(exclude, str) else exclude
    return SavedTable(grid, decimal=decimal, exclude=patterns, keep_totals=keep_totals)


def _grid(data: bytes, sheet: str | int | None, encoding: str | None) -> Grid:
    """The content tells the format, since endings are often wrong and a pipe has none."""
    if data.startswith(workbooks.MAGIC):
        return workbooks.read_workbook(data, sheet)
    if sheet is not None:
        raise InputError("--sheet is for workbooks, and this file is not one.")
    if data.startswith(records.PARQUET):
        return records.read_parquet(data)
    text, found = as_utf8(data, encoding)
    if MARKUP.match(text):
        raise InputError("This is a web page or XML, not a table. Download it again, or save it as CSV or .xlsx.")
    grid = records.read_json(text) if records.JSON.match(text) else read_delimited(text)
    if encoding or found.lower().startswith(("ascii", "utf")):
        return grid
    return replace(grid, notes=(f"The text was read as {found}. If accents look wrong, give --encoding.", *grid.notes))


def _named(grid: Grid) -> Grid:
    """Unique names, and no column that has neither a name nor a value."""
    columns = zip(grid.header, unique_names(grid.header), grid.body, strict=True)
    body = pl.DataFrame({name: cells for typed, name, cells in columns if filled([typed]) or cells.count()})
    return replace(grid, body=body)


def _check_cells(frame: pl.DataFrame) -> None:
    for column in frame.select(pl.col(pl.String)):
        if (column.str.len_bytes() > MAX_CELL_LENGTH).any() and (column.str.len_chars() > MAX_CELL_LENGTH).any():
            raise long_cell(f"of '{column.name[:80]}'")
