"""Formats that name and type their own columns: Parquet and JSON."""

import io
import json
import re

import numpy as np
import polars as pl

from shrinkwise.common.errors import InputError
from shrinkwise.io.layout import Grid
from shrinkwise.io.limits import MAX_NESTING, check_columns, check_grid

PARQUET = b"PAR1"
JSON = re.compile(rb'\s*((?:#|//|```).*\s+)?(\[\s*)?\{\s*["}]')
LIST = re.compile(rb"\s*\[")
CONSTANTS = {"NaN": None, "Infinity": "inf", "-Infinity": "-inf"}
FAILURES = (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError)
STRING = re.compile(rb'"[^"\\]*(?:\\.[^"\\]*)*"')
NOT_BRACKETS = bytes(set(range(256)) - set(b"[]{}"))


def read_parquet(data: bytes) -> Grid:
    try:
        check_columns(len(pl.read_parquet_schema(io.BytesIO(data))))
        frame = pl.read_parquet(io.BytesIO(data))
    except FAILURES as error:
        raise InputError(f"The Parquet file is damaged ({_first_line(error)}). Was it cut short?") from None
    return Grid(frame.columns, frame, typed=True)


def read_json(data: bytes) -> Grid:
    """One object a line, or one list of objects."""
    _check_nesting(data)
    try:
        frame = _read_strict(data)
    except FAILURES:
        try:
            frame = _read_strict(_made_strict(data))
        except FAILURES as error:
            raise InputError(f"This JSON is not a table of one object a row ({_first_line(error)}).") from None
    return Grid(frame.columns, frame, typed=True)


def _read_strict(data: bytes) -> pl.DataFrame:
    if LIST.match(data):
        return pl.read_json(io.BytesIO(data), infer_schema_length=None)
    schema = pl.scan_ndjson(io.BytesIO(data), infer_schema_length=None).collect_schema()
    check_grid(data.count(b"\n"), len(schema), len(data))
    return pl.read_ndjson(io.BytesIO(data), schema=schema)


def _made_strict(data: bytes) -> bytes:
    """Python writes NaN and Infinity, which JSON does not allow. Its parser also says which line is at fault."""
    lines = []
    for number, line in enumerate([data] if LIST.match(data) else data.splitlines()):
        try:
            if line.strip():
                lines.append(json.dumps(json.loads(line, parse_constant=CONSTANTS.get)))
        except ValueError as error:
            number += getattr(error, "lineno", 1)
            raise InputError(f"Line {number:,} is not valid JSON. JSON Lines has one whole object a line.") from None
    return "\n".join(lines).encode()


def _check_nesting(data: bytes) -> None:
    """The parser recurses, and would crash. Brackets within strings are removed only if it matters."""
    if _depth(data) > MAX_NESTING and _depth(STRING.sub(b"", data)) > MAX_NESTING:
        raise InputError(f"The JSON is nested deeper than the limit of {MAX_NESTING} levels. Is it a table?")


def _depth(data: bytes) -> int:
    brackets = np.frombuffer(data.translate(None, NOT_BRACKETS), np.uint8)
    return int(np.where(np.isin(brackets, list(b"[{")), 1, -1).cumsum().max(initial=0))


def _first_line(error: BaseException) -> str:
    return str(error).partition("\n")[0][:200]
