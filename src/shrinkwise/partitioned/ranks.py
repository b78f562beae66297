"""Ranks across all parts, without sorting the table.

A *ladder* has a rung for each merit in each group, with the number of rows that stand on it. Below the leaders,
neighbouring rungs are merged, which keeps the ladder short and moves a rank by a small share of itself.
"""

import polars as pl

EXACT_RANKS = 10_000
STEP = 0.001  # the share of its rank by which one merging can flatter a row
_TIED = 1e-13  # merits that differ by less than this share are equal

_MERIT, _ROWS = pl.col("merit"), pl.col("rows")


def sketch(standings: pl.DataFrame) -> pl.DataFrame:
    """From each row's `group` and `merit`, which is null for a row that gets no rank."""
    return merged([standings.drop_nulls("merit").with_columns(rows=pl.lit(1, pl.Int64))])


def merged(sketches: list[pl.DataFrame]) -> pl.DataFrame:
    rungs = pl.concat(sketches).sort("merit", descending=True)
    rank = (_ROWS.cum_sum() - _ROWS + 1).over("group")
    step = pl.when(rank <= EXACT_RANKS).then(-rank).otherwise((rank.log() / STEP).floor())
    # Ties are judged by the first of them, so that a rung is never split.
    stepped = rungs.with_columns(step=step).with_columns(pl.col("step").first().over("group", "merit"))
    return stepped.group_by("group", "step").agg(_MERIT.min(), _ROWS.sum()).drop("step")


def ranks(standings: pl.DataFrame, rungs: pl.DataFrame) -> pl.Series:
    """One more than the number of rows in the same group that stand higher."""
    higher = rungs.sort("merit").select("group", "merit", above=_ROWS.cum_sum(reverse=True).over("group"))
    rows = standings.with_columns(_MERIT + _TIED * _MERIT.abs()).with_row_index().sort("merit")
    found = rows.join_asof(
        higher, on="merit", by="group", strategy="forward", allow_exact_matches=False, check_sortedness=False
    )
    return found.sort("index").select(pl.when(_MERIT.is_not_null()).then(pl.col("above").fill_null(0) + 1)).to_series()
