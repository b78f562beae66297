"""From a table with one row a vote to one with one row an item."""

import polars as pl

from shrinkwise.common.arrays import Array
from shrinkwise.common.names import unique_names
from shrinkwise.io.layout import Grid
from shrinkwise.io.table import SavedTable


def item_numbers(items: pl.Series) -> pl.Series:
    """Each vote's item as 0, 1, ... in order of first appearance. A vote for no item stays null."""
    distinct = items.drop_nulls().unique(maintain_order=True)
    return items.replace_strict(distinct, pl.int_range(len(distinct), eager=True), default=None)


def items_table(votes: SavedTable, numbers: pl.Series, rating: str, mean: Array, count: Array) -> SavedTable:
    """One row for each item number, with the columns that all of an item's votes share, its mean and its votes."""
    frame = votes.frame.drop(rating).with_columns(votes.labels(numbers.name)).filter(votes.is_unit)
    numbers = numbers.filter(votes.is_unit).fill_null(len(mean) - 1)
    firsts = numbers.arg_unique()
    items = frame[firsts.gather(numbers[firsts].arg_sort())]
    named = frame[numbers.name].is_not_null()
    shared = [column for column in items if (column[numbers].eq_missing(frame[column.name]) | ~named).all()]
    columns = [*shared, pl.Series(mean, nan_to_null=True), pl.Series(count).cast(pl.Int64)]
    names = unique_names([*(column.name for column in shared), "mean", "votes"])
    grid = Grid(names, pl.DataFrame(dict(zip(names, columns, strict=True))), tuple(votes.notes), votes.has_types)
    return SavedTable(grid, decimal=votes.decimal, exclude=(), keep_totals=True)
