"""Find the files of a partitioned table, and cut them into pieces that one task reads."""

import glob
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import takewhile
from pathlib import Path
from typing import Any

import polars as pl
import pyarrow as pa
import pyarrow.dataset as ds

from shrinkwise.common.errors import InputError
from shrinkwise.common.files import PathLike
from shrinkwise.common.threads import thread_map
from shrinkwise.io.layout import Grid
from shrinkwise.io.reading import read_table
from shrinkwise.io.records import PARQUET
from shrinkwise.io.table import SavedTable
from shrinkwise.io.writing import WRITERS

FIRST_ROWS = 50_000
PIECE_ROWS = 1_000_000  # a file's row groups are read together up to this many rows


@dataclass(frozen=True)
class Files:
    """The tables under `base`, in order of name, and the other files that were found there."""

    given: Path
    base: Path
    paths: list[Path]
    skipped: list[Path]
    are_parquet: bool

    @classmethod
    def find(cls, source: PathLike) -> "Files":
        """Names that start with a dot or an underscore are bookkeeping, as Spark and Arrow have it."""
        given = Path(source).expanduser().absolute()
        base, found = (given, given.rglob("*")) if given.is_dir() else _matches(given)
        visible = sorted(path for path in found if path.is_file() and (path == given or not _is_hidden(path, base)))
        parquet = [path for path in visible if _is_parquet(path)]
        known = set(parquet)
        others = [path for path in visible if path not in known and (path == given or _ending(path) in WRITERS)]
        if parquet and others:
            raise InputError(f"{source} holds both Parquet and {others[0].name}. Choose one kind, as in '*.parquet'.")
        if not parquet and not others:
            raise InputError(f"{source} has no Parquet, CSV or JSON Lines files. Is the path right?")
        return cls(given, base, parquet or others, sorted(set(visible) - known - set(others)), bool(parquet))

    def would_take(self, path: Path, *, as_table: bool) -> bool:
        """Whether writing to `path` would replace one of these files, or add to them."""
        target = path.expanduser().resolve()
        if self.given.is_dir() and target.is_relative_to(self.base.resolve()):
            return as_table or target in map(Path.resolve, self.paths)
        return target in map(Path.resolve, self.paths) or (as_table and target.match(str(self.given)))


def first_rows(files: Files, reading: Mapping[str, Any]) -> SavedTable:
    """Enough of the table to tell what its columns are."""
    if not files.are_parquet:
        with blaming(files.paths[0].name):
            return read_table(files.paths[0], **reading)
    for piece in parquet_pieces(files)[0]:
        with blaming(piece.place):
            frame = pl.DataFrame(piece.fragment.scanner(schema=piece.schema).head(FIRST_ROWS))
        if frame.height:
            return SavedTable(Grid(frame.columns, frame, typed=True), decimal=None, exclude=(), keep_totals=True)
    raise InputError(f"{files.given} has no rows. Did the export fail?")


def _matches(pattern: Path) -> tuple[Path, Iterator[Path]]:
    if pattern.exists():
        return pattern.parent, iter([pattern])
    base = Path(*takewhile(lambda part: glob.escape(part) == part, pattern.parent.parts))
    matches = base.glob(str(pattern.relative_to(base)))
    return base, (path for match in matches for path in (match.rglob("*") if match.is_dir() else [match]))


def _is_hidden(path: Path, base: Path) -> bool:
    return any(part.startswith((".", "_")) and "=" not in part for part in path.relative_to(base).parts)


def _ending(path: Path) -> str:
    return Path(path.name.lower().removesuffix(".gz")).suffix


def _is_parquet(path: Path) -> bool:
    with blaming(path.name), path.open("rb") as file:
        return _ending(path) == ".parquet" or file.read(len(PARQUET)) == PARQUET


@contextmanager
def blaming(place: str) -> Iterator[None]:
    """Say where in a partitioned table an error arose."""
    try:
        yield
    except InputError as error:
        raise InputError(f"In {place}: {error}") from None
    except (OSError, pa.ArrowInvalid, pa.ArrowTypeError, pa.ArrowNotImplementedError) as error:
        raise InputError(f"Cannot read {place}: {str(error).splitlines()[0][:300]}") from None


@dataclass(frozen=True)
class RowGroups:
    """Consecutive row groups of a Parquet file, with any columns that the names of its folders give."""

    place: str
    fragment: Any
    schema: Any

    def read(self, columns: Sequence[str] | None) -> pl.DataFrame:
        return pl.DataFrame(self.fragment.to_table(self.schema, columns and list(columns), use_threads=False))


@dataclass(frozen=True)
class TextFile:
    """A file as `read_table` takes it. All columns but `numeric` are text, so that the files agree."""

    place: str
    path: Path
    header: list[str]
    numeric: Mapping[str, bool]
    """For each column of numbers, whether they are counts."""
    labels: Sequence[str]
    reading: Mapping[str, Any]

    def read(self, columns: Sequence[str] | None) -> pl.DataFrame:
        table = read_table(self.path, **self.reading)
        if len(table.frame.columns) > len(self.header):
            raise InputError("It has more columns than the first file. Are the files parts of one table?")

        def column(name: str) -> pl.Series:
            if name in self.numeric:
                return table.counts(name) if self.numeric[name] else table.numbers(name)
            cells = table.labels(name) if name in self.labels else table.frame[table.name(name)]
            return cells if cells.dtype.is_nested() else cells.cast(pl.String)

        return pl.DataFrame({name: column(name) for name in columns or self.header})


def parquet_pieces(files: Files) -> tuple[list[RowGroups], dict[str, set[str]]]:
    """The pieces, and for each file the columns that it lacks. Narrow types are widened until the files agree."""

    def footer(fragment: Any) -> Any:
        with blaming(place(fragment)):
            fragment.ensure_complete_metadata()
            return fragment.physical_schema.remove_metadata()

    def place(fragment: Any) -> str:
        return str(Path(fragment.path).relative_to(files.base))

    with blaming(str(files.base)):
        paths = list(map(str, files.paths))
        dataset = ds.dataset(paths, format="parquet", partitioning="hive", partition_base_dir=str(files.base))
    fragments = list(dataset.get_fragments())
    schemas = thread_map(footer, fragments)
    stored = {name for schema in schemas for name in schema.names}
    with blaming(str(files.base)):
        from_folders = pa.schema([field for field in dataset.schema if field.name not in stored])
        schema = pa.unify_schemas([*schemas, from_folders], promote_options="permissive")
    pieces = [RowGroups(place(each) + rows, cut, schema) for each in fragments for rows, cut in _cuts(each)]
    return pieces, {place(each): stored - set(own.names) for each, own in zip(fragments, schemas, strict=True)}


def _cuts(fragment: Any) -> Iterator[tuple[str, Any]]:
    """Runs of row groups, each with the words that say where it starts."""
    runs: dict[int, tuple[int, list[int]]] = {}
    before = 0
    for group in fragment.row_groups:
        runs.setdefault(before // PIECE_ROWS, (before, []))[1].append(group.id)
        before += group.num_rows
    if len(runs) <= 1:
        yield "", fragment
        return
    for start, groups in runs.values():
        yield f", after row {start:,}" if start else "", fragment.subset(row_group_ids=groups)
