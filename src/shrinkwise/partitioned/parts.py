"""A table in parts, and work on each part as a Dask task."""

import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import dask
import polars as pl
from dask.delayed import Delayed

from shrinkwise.common.errors import InputError
from shrinkwise.common.labels import GROUP_JOINER
from shrinkwise.common.names import find_name
from shrinkwise.common.wording import plural
from shrinkwise.partitioned.files import Files, RowGroups, TextFile, blaming, first_rows, parquet_pieces

FAN_IN = 16  # results that one task merges
Work = Callable[..., Any]


@dataclass(frozen=True, eq=False)
class Parts:
    """Pieces of files, delayed Polars frames, or the partitions of a Dask frame."""

    pieces: Any
    files: Sequence[Path] = ()
    notes: tuple[str, ...] = ()

    @property
    def are_text(self) -> bool:
        return isinstance(self.pieces, list) and isinstance(self.pieces[0], TextFile)

    def map(self, work: Work, *shared: Any, columns: Sequence[str] | None = None) -> list[Delayed]:
        """work(frame, its number, *shared) for each part, read with only these columns. `shared` may be delayed."""
        held = [dask.delayed(item, traverse=False) for item in ([work], *shared)]
        columns = columns and list(dict.fromkeys(columns))
        return [dask.delayed(_run)(piece, number, columns, *held) for number, piece in enumerate(self._read(columns))]

    def _read(self, columns: Sequence[str] | None) -> list[Any]:
        if isinstance(self.pieces, list):
            return [piece if isinstance(piece, Delayed) else _Opaque(piece) for piece in self.pieces]
        return (self.pieces if columns is None else self.pieces[columns]).to_delayed()


class _Opaque:
    """Dask would take a record apart in search of delayed values."""

    def __init__(self, piece: RowGroups | TextFile) -> None:
        self.place, self.read = piece.place, piece.read


def _run(piece: Any, number: int, columns: Sequence[str] | None, work: list[Work], *shared: Any) -> Any:
    is_file = isinstance(piece, _Opaque)
    with blaming(piece.place if is_file else f"partition {number}"):
        frame = piece.read(columns) if is_file else piece if isinstance(piece, pl.DataFrame) else pl.from_pandas(piece)
        return work[0](frame.select(columns) if columns else frame, number, *shared)


def fold(merge: Callable[[list[Any]], Any], results: list[Delayed]) -> Delayed:
    """Merge in a fixed tree, so that the answer does not depend on which worker did what, or when."""
    while True:
        results = [dask.delayed(merge)(results[start : start + FAN_IN]) for start in range(0, len(results), FAN_IN)]
        if len(results) == 1:
            return results[0]


def joined(frame: pl.DataFrame, names: Sequence[str]) -> pl.Series | None:
    """One label for each row, from any number of columns."""
    if len(names) <= 1:
        return frame[names[0]] if names else None
    text = pl.concat_str([as_text(frame[name]).replace("\0", "") for name in names], separator=GROUP_JOINER)
    return pl.select(text.alias(GROUP_JOINER.join(names))).to_series()


def as_text(labels: pl.Series) -> pl.Series:
    """Labels in a form on which parts agree, although pandas makes floats of integers where one is missing."""
    text = labels.cast(pl.String)
    return (text.str.strip_suffix(".0") if labels.dtype.is_float() else text).fill_null("\0")


def open_parts(
    source: Any, numeric: Mapping[str, bool], labels: Sequence[str], either: Sequence[str], reading: Mapping[str, Any]
) -> Parts:
    """The parts of a source that has all these columns. Those in `either` may hold numbers or labels."""
    needed = [*numeric, *labels, *either]
    if not isinstance(source, str | os.PathLike):
        return _of_frame(source, needed)
    if "exclude" in reading:
        raise InputError("'exclude' does not apply to partitioned input. Filter it beforehand, or give a Dask frame.")
    files = Files.find(source)
    notes = (
        (f"Skipped {plural(len(files.skipped), 'file')} of no known format, such as {files.skipped[0].name}.",)
        if files.skipped
        else ()
    )
    if files.are_parquet:
        if reading:
            raise InputError(f"'{next(iter(reading))}' does not apply to partitioned Parquet.")
        return Parts(_of_parquet(files, needed), files.paths, notes)
    first = first_rows(files, reading)
    _check_columns(needed, first.frame.columns)
    numeric = {**dict.fromkeys(filter(first.holds_numbers, either), False), **numeric}
    header, labels = first.frame.columns, [*labels, *either]
    pieces = [
        TextFile(str(path.relative_to(files.base)), path, header, numeric, labels, reading) for path in files.paths
    ]
    return Parts(pieces, files.paths, notes)


def _of_frame(frame: Any, needed: list[str]) -> Parts:
    """An index that has a name becomes a column."""
    if not hasattr(frame, "to_delayed") or not hasattr(frame, "columns"):
        raise InputError(
            f"'source' should be a Dask frame, a folder or a glob, not a {type(frame).__name__}. "
            "A table that fits in memory needs no Partitioned."
        )
    if frame.index.name is not None and frame.index.name not in frame.columns:
        frame = frame.reset_index()
    _check_columns(needed, list(map(str, frame.columns)))
    return Parts(frame)


def _of_parquet(files: Files, needed: list[str]) -> list[RowGroups]:
    pieces, lacking = parquet_pieces(files)
    _check_columns(needed, pieces[0].schema.names)
    for place, absent in lacking.items():
        if name := next((name for name in needed if name in absent), None):
            raise InputError(f"{place} has no column '{name}', which other files have. Are they parts of one table?")
    return pieces


def _check_columns(needed: list[str], columns: list[str]) -> None:
    for name in needed:
        if (found := find_name(name, columns)) != name:
            raise InputError(f"There is no column '{name}'. Did you mean '{found}'?")
