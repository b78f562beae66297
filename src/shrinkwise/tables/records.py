"""Formats that name and type their own columns: Parquet and JSON."""

import io
import re

import numpy as np
import polars as pl

from shrinkwise.common.errors import InputError
from shrinkwise.tables.layout import Grid
from shrinkwise.tables.limits import MAX_NESTING, check_columns, check_grid

PARQUET = b"PAR1"
JSON = re.compile(rb'\s*(\[\s*)?\{\s*["}]')
STRING = re.compile(rb'"[^"\\]*(?:\\.[^"\\]*)*"')
NOT_BRACKETS = bytes(set(range(256)) - set(b"[]{}"))


def read_parquet(data: bytes) -> Grid:
    try:
        check_columns(len(pl.read_parquet_schema(io.BytesIO(data))))
        frame = pl.read_parquet(io.BytesIO(data))
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError) as error:
        raise InputError(f"The Parquet file is damaged ({_first_line(error)}). Was it cut short?") from None
    return Grid(frame.columns, frame, typed=True)


def read_json(data: bytes) -> Grid:
    """One object a line, or one list of objects."""
    _check_nesting(data)
    try:
        if data.lstrip().startswith(b"["):
            frame = pl.read_json(io.BytesIO(data), infer_schema_length=None)
        else:
            schema = pl.scan_ndjson(io.BytesIO(data), infer_schema_length=None).collect_schema()
            check_grid(data.count(b"\n"), len(schema), len(data))
            frame = pl.read_ndjson(io.BytesIO(data), schema=schema)
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
        raise InputError(f"This is not JSON Lines, with one object on each line ({_first_line(error)}).") from None
    return Grid(frame.columns, frame, typed=True)


def _check_nesting(data: bytes) -> None:
    """The parser recurses, and would crash. Brackets within strings are removed only if it matters."""
    if _depth(data) > MAX_NESTING and _depth(STRING.sub(b"", data)) > MAX_NESTING:
        raise InputError(f"The JSON is nested deeper than the limit of {MAX_NESTING} levels. Is it a table?")


def _depth(data: bytes) -> int:
    brackets = np.frombuffer(data.translate(None, NOT_BRACKETS), np.uint8)
    return int(np.where(np.isin(brackets, list(b"[{")), 1, -1).cumsum().max(initial=0))


def _first_line(error: BaseException) -> str:
    return str(error).partition("\n")[0][:200]
