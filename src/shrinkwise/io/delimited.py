"""CSV, TSV and their relatives, read as text."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice

import polars as pl

from shrinkwise.common.cells import is_number, is_word
from shrinkwise.common.errors import InputError
from shrinkwise.io.layout import HEAD_ROWS, Grid, body_rows, filled, find_header
from shrinkwise.io.limits import MAX_CELL_LENGTH, check_columns, check_grid, long_cell

SEPARATORS = "\t;,|"
HEAD_BYTES = 1 << 20
SEPARATOR_LINE = re.compile(rb'"?sep=(.)"?\r?\n')
LONE_RETURN = re.compile(rb"\r[^\n]")
BATCH_ROWS = 50_000
NARROW = 12
"""A table of so few columns cannot be much larger in memory than on disk."""


def read_delimited(data: bytes) -> Grid:
    """The table in UTF-8 text. Every column is text, exactly as it was typed."""
    if b"\r" in data and LONE_RETURN.search(data):
        data = re.sub(rb"\r+\n|\r", b"\n", data)
    declared = SEPARATOR_LINE.match(data)
    head = data[:HEAD_BYTES].decode(errors="ignore")
    separator = declared[1].decode() if declared else _separator(head)
    rows, first_lines = _head_rows(head, separator)
    check_columns(max(map(len, rows), default=0))
    if not any(map(filled, rows)):
        raise InputError("The file has no text in its first rows. Did the export fail?")
    at = find_header(rows)
    if len(rows[at]) > NARROW:
        check_grid(data.count(b"\n"), len(rows[at]), len(data))
    row_names = separator in "\t " and _has_row_names(rows[at], rows[at + 1 :])
    top = at + row_names
    grid = _parse(data, separator, first_lines[top], len(rows[top]), padded=f'{separator} "' in head)
    header, below = (("", *rows[at]), grid) if row_names else (grid.row(0), grid.slice(1))
    keep, notes = body_rows(header, below, titles=sum(bool(filled(row)) for row in rows[:at]))
    return Grid(header, below if keep.all() else below.filter(keep), notes, separator=separator)


def _head_rows(head: str, separator: str) -> tuple[list[list[str]], list[int]]:
    """The first rows, and the number of lines above each."""
    reader = csv.reader(io.StringIO(head), delimiter=separator, skipinitialspace=True)
    rows, first_lines = [], [0]
    try:
        for row in islice(reader, HEAD_ROWS):
            rows.append(row)
            first_lines.append(reader.line_num)
    except csv.Error:
        if not rows:
            raise long_cell("in line 1") from None
    return rows, first_lines


def _has_row_names(header: list[str], below: list[list[str]]) -> bool:
    """R's write.table leaves the first column out of the header."""
    return {len(row) for row in below[:-1] or below} == {len(header) + 1} and all(row[-1] for row in below if row)


def _separator(head: str) -> str:
    """The mark that splits the header and frees the most numbers. Spaces count only where no other mark does."""
    merits = {separator: _merit(head, separator) for separator in SEPARATORS if separator in head}
    best = max(merits, key=merits.__getitem__, default=None)
    if best and any(merits[best]):
        return best
    return " " if _merit(head, " ")[0] >= min(head.count("\n"), HEAD_ROWS) / 2 else "\t"


def _merit(head: str, separator: str) -> tuple[int, int]:
    """How many numbers the split rows hold, and how many rows have the usual width."""
    try:
        every = [row for row in _head_rows(head, separator)[0] if row]
    except InputError:
        return 0, 0
    rows = [row[:HEAD_ROWS] for row in every if len(row) > 1]
    only_decimal_commas = every and len(every[0]) == 1 and not any(is_word(cell) for row in rows for cell in row)
    if 2 * len(rows) < min(len(every), 4) or not rows or only_decimal_commas:
        return 0, 0
    return sum(is_number(cell.strip()) for row in rows for cell in row), max(Counter(map(len, rows)).values())


def _parse(data: bytes, separator: str, skip_lines: int, width: int, *, padded: bool) -> pl.DataFrame:
    """The header and all below it. Many TSV writers never quote, so there a quote may be only a character."""
    if separator != "\t" or b'"' not in data:
        return _parse_quoted(data, separator, skip_lines, width, padded=padded)
    with suppress(InputError):
        grid = _parse_quoted(data, separator, skip_lines, width, padded=padded)
        tab_in_cell = any(column.str.contains("\t", literal=True).any() for column in grid)
        if not (tab_in_cell and _lines_are_rows(data, skip_lines, width)):
            return grid
    return _parse_slowly(data, separator, skip_lines, width, quoted=False)


def _lines_are_rows(data: bytes, skip_lines: int, width: int) -> bool:
    """Whether no quote is escaped and every line has its tabs. Then quotes that span a tab are strays, paired up."""
    lines = filter(bytes.strip, islice(io.BytesIO(data), skip_lines, None))
    return b'""' not in data and all(line.count(b"\t") == width - 1 for line in lines)


def _parse_quoted(data: bytes, separator: str, skip_lines: int, width: int, *, padded: bool) -> pl.DataFrame:
    """Polars is quick but strict; stray quotes and ragged rows take the slow road."""
    if separator != " " and not padded:
        with suppress(pl.exceptions.PolarsError):
            return pl.read_csv(data, separator=separator, has_header=False, skip_lines=skip_lines, infer_schema=False)
    return _parse_slowly(data, separator, skip_lines, width, quoted=True)


def _parse_slowly(data: bytes, separator: str, skip_lines: int, width: int, *, quoted: bool) -> pl.DataFrame:
    rows = _rows(data, separator, skip_lines, width, quoted=quoted)
    schema = {f"column_{index}": pl.String for index in range(width)}
    batches = iter(lambda: list(islice(rows, BATCH_ROWS)), [])
    grid = pl.concat(pl.DataFrame(list(zip(*batch, strict=True)), schema, orient="col") for batch in batches)
    return grid.select(pl.all().replace("", None))


def _rows(data: bytes, separator: str, skip_lines: int, width: int, *, quoted: bool) -> Iterator[list[str]]:
    """Rows of equal width. One that holds more than the header has lost its alignment, unless it is prose."""
    lines = islice(io.TextIOWrapper(io.BytesIO(data), "utf-8", newline=""), skip_lines, None)
    quote = '"' if quoted else None
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True, quotechar=quote)
    line = skip_lines + 1
    try:
        for row in reader:
            if len(row) > width and filled(row[width:]):
                row = [_prose(row, separator, width, line)]
            yield row if len(row) == width else (row + [""] * width)[:width]
            line = skip_lines + reader.line_num + 1
    except UnicodeDecodeError:
        raise InputError("The file is not UTF-8 text. Name its encoding with --encoding.") from None
    except csv.Error as error:
        if str(MAX_CELL_LENGTH) in str(error):
            raise long_cell(f"in line {line:,}") from None
        raise InputError(f"Line {line:,} has a quote that is not closed where its cell ends.") from None


def _prose(row: list[str], separator: str, width: int, line: int) -> str:
    if any(map(is_number, filled(row))):
        raise InputError(
            f"Line {line:,} has {len(row)} cells, but the header has {width}: {separator.join(row)[:80]}\n"
            f"Does a cell hold {separator!r} with no quotes around it, or does the header lack a name?"
        )
    return f"{separator} ".join(row)
