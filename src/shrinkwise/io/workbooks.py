"""Excel and OpenDocument sheets."""

import io
import re
import zipfile

import fastexcel
import polars as pl
from xlsxwriter.utility import xl_cell_to_rowcol

from shrinkwise.common.errors import InputError
from shrinkwise.common.names import find_name, listed
from shrinkwise.io.layout import HEAD_ROWS, Grid, body_rows, filled, find_header
from shrinkwise.io.limits import check_grid
from shrinkwise.io.source import ZIP

MAGIC = (ZIP, b"\xd0\xcf\x11\xe0")
LAST_CELL = re.compile(rb'<dimension ref="[A-Z]+\d+:([A-Z]+\d+)"')
EXACT_INTEGERS = 2**53


def read_workbook(data: bytes, sheet: str | int | None) -> Grid:
    """One sheet, by name or by number from 1. By default, the first visible one that holds a table."""
    try:
        _check_extent(data)
        book = fastexcel.read_excel(data)
        if sheet is not None:
            return _read_sheet(book, _sheet_name(str(sheet), book.sheet_names), ())
        name = next((name for name in book.sheet_names if _holds_table(book, name)), book.sheet_names[0])
        others = [other for other in book.sheet_names if other != name]
        notes = (f"Read the sheet '{name}'; --sheet picks another: {listed(others)}.",) if others else ()
        return _read_sheet(book, name, notes)
    except (fastexcel.FastExcelError, zipfile.BadZipFile) as error:
        reason = str(error).splitlines()[0]
        raise InputError(f"This is not a workbook that can be read ({reason}). Is it damaged or locked?") from error


def _check_extent(data: bytes) -> None:
    """A sheet is held as a full grid, so one far-off cell could take all memory."""
    if not data.startswith(ZIP):
        return
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        for part in archive.infolist():
            with archive.open(part) as stream:
                if found := LAST_CELL.search(stream.read(4096)):
                    row, column = xl_cell_to_rowcol(found[1].decode())
                    check_grid(row + 1, column + 1, part.file_size)


def _sheet_name(wanted: str, names: list[str]) -> str:
    if wanted not in names and wanted.isdecimal() and 1 <= int(wanted) <= len(names):
        return names[int(wanted) - 1]
    return find_name(wanted, names, "sheet")


def _holds_table(book: fastexcel.ExcelReader, name: str) -> bool:
    if len(book.sheet_names) == 1:
        return True
    sheet = book.load_sheet(name, header_row=None, dtypes="string")
    return sheet.visible == "visible" and sheet.width > 1 and sheet.height > 2


def _read_sheet(book: fastexcel.ExcelReader, name: str, notes: tuple[str, ...]) -> Grid:
    text = book.load_sheet(name, header_row=None, skip_rows=0, dtypes="string").to_polars()
    rows = text.head(HEAD_ROWS).rows()
    if not any(map(filled, rows)):
        raise InputError(f"The sheet '{name}' is empty. Pick another with --sheet.")
    at = find_header(rows)
    keep, skipped = body_rows(rows[at], text.slice(at + 1), titles=sum(bool(filled(row)) for row in rows[:at]))
    height = int(keep.arg_true()[-1]) + 1 if keep.any() else 0
    body = _with_types(book, name, text.slice(at + 1, height), at + 1) if height else text.clear()
    return Grid(rows[at], body.filter(keep.head(height)), notes + skipped, typed=True)


def _with_types(book: fastexcel.ExcelReader, name: str, text: pl.DataFrame, first_row: int) -> pl.DataFrame:
    """Columns of one type get it back. The others stay text, with their numbers at full precision."""

    def load(dtypes: fastexcel.DType | None) -> pl.DataFrame:
        return book.load_sheet(
            name, header_row=None, skip_rows=first_row, n_rows=text.height, schema_sample_rows=None, dtypes=dtypes
        ).to_polars()

    pure = [
        _narrowed(column)
        for column in load(None)
        if column.dtype != pl.String and column.null_count() == text[column.name].null_count()
    ]
    mixed = text.drop(column.name for column in pure)
    if any(column.cast(pl.Float64, strict=False).count() for column in mixed):
        exact = load("float")  # as text, numbers are rounded to nine decimals
        text = text.with_columns(_unrounded(column, exact[column.name]) for column in mixed)
    return text.with_columns(pure)


def _unrounded(text: pl.Series, exact: pl.Series) -> pl.Series:
    return exact.cast(pl.String).zip_with((text.cast(pl.Float64, strict=False) != exact).fill_null(False), text)


def _narrowed(column: pl.Series) -> pl.Series:
    """A sheet stores whole numbers as floats, and dates as times."""
    if column.dtype == pl.Float64 and ((column == column.round()) & (column.abs() < EXACT_INTEGERS)).all():
        return column.cast(pl.Int64)
    if column.dtype == pl.Datetime and (column == column.dt.truncate("1d")).all():
        return column.dt.date()
    return column
