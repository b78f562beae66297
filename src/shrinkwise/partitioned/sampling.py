"""A weighted sample of a partitioned table, which holds every row of its small groups."""

from collections import Counter
from dataclasses import dataclass
from functools import partial

import dask
import numpy as np
import polars as pl

from shrinkwise.common.arrays import Array
from shrinkwise.common.errors import InputError
from shrinkwise.empirical.learn import ALWAYS_OWN_ROWS
from shrinkwise.observations.roles import Roles
from shrinkwise.partitioned.parts import Parts, as_text, fold, joined
from shrinkwise.partitioned.spread import spread_sums

LEVEL_ROWS = 1.2 * ALWAYS_OWN_ROWS  # are sampled from each group or level; so any that is thinned has its own prior
MOST_LEVEL_ROWS = 5_000_000  # in all, unless the sample may be larger
WEIGHT = "shrunk_weight"


@dataclass(frozen=True)
class Census:
    rows: int
    with_data: int
    levels: dict[str, Counter[str]]
    """For the groups and each covariate of labels, the rows with data at each level."""
    spread: Array
    """For ratings, what `spread_sums` gives."""


def take_census(parts: Parts, roles: Roles, sample_rows: int) -> Census:
    """Check every row, and count."""
    merge = partial(_merged, most=max(MOST_LEVEL_ROWS, sample_rows))
    return fold(merge, parts.map(partial(_count, roles), columns=roles.columns)).compute()


def _count(roles: Roles, frame: pl.DataFrame, _: int) -> Census:
    observations = roles.observations(frame)
    has_data, spread = (
        observations.likelihoods.precision > 0,
        spread_sums(observations, from_stars="counts" in roles.arguments),
    )
    counted = {labels.name: as_text(labels.filter(has_data).alias("level")) for labels in _factors(roles, frame)}
    levels = {name: Counter(dict(text.value_counts().iter_rows())) for name, text in counted.items()}
    return Census(frame.height, int(has_data.sum()), levels, spread)


def _merged(censuses: list[Census], *, most: int) -> Census:
    levels: dict[str, Counter[str]] = {}
    for census in censuses:
        for name, counts in census.levels.items():
            levels.setdefault(name, Counter()).update(counts)
    for name, counts in levels.items():
        if sum(min(count, LEVEL_ROWS) for count in counts.values()) > most:
            raise InputError(
                f"'{name}' has too many levels, at least {len(counts):,}. One process must hold up to "
                f"{LEVEL_ROWS:,.0f} rows of each, and the limit is {most:,} in all. Use fewer, or raise 'sample_rows'."
            )
    rows, with_data, spread = (
        sum(getattr(each, name) for each in censuses) for name in ("rows", "with_data", "spread")
    )
    return Census(rows, with_data, levels, np.asarray(spread))


def draw_sample(parts: Parts, roles: Roles, census: Census, sample_rows: int) -> pl.DataFrame:
    """The rows, in order, each with the number of rows that it stands for. A small table comes whole."""
    work = _whole if census.rows <= sample_rows else partial(_thinned, roles, census, sample_rows)
    return pl.concat(dask.compute(*parts.map(work, columns=roles.columns)), how="vertical_relaxed")


def _whole(frame: pl.DataFrame, _: int) -> pl.DataFrame:
    return frame.with_columns(pl.lit(1.0).alias(WEIGHT))


def _thinned(roles: Roles, census: Census, sample_rows: int, frame: pl.DataFrame, number: int) -> pl.DataFrame:
    observations = roles.observations(frame)
    chance = np.full(frame.height, min(sample_rows / max(census.with_data, 1), 1))
    for labels in _factors(roles, frame):
        chances = {level: min(LEVEL_ROWS / count, 1.0) for level, count in census.levels[labels.name].items()}
        chance = np.maximum(chance, as_text(labels).replace_strict(chances, default=1.0).to_numpy())
    with_data = np.flatnonzero(observations.likelihoods.precision > 0)
    chance[_extremes(with_data, observations.raw, observations.size)] = 1
    drawn = with_data[np.random.default_rng(number).random(len(with_data)) < chance[with_data]]
    return frame[drawn].with_columns(pl.Series(WEIGHT, 1 / chance[drawn]))


def _factors(roles: Roles, frame: pl.DataFrame) -> list[pl.Series]:
    """The groups, and the covariates that hold labels."""
    labelled = [[name] for name in roles.covariates if not frame[name].dtype.is_numeric()]
    return [labels for names in (roles.by, *roles.groups, *labelled) if (labels := joined(frame, names)) is not None]


def _extremes(rows: Array, *columns: Array) -> list[int]:
    """Scales, bounds and the range of sizes are told from these rows."""
    return [rows[end(column[rows])] for column in columns for end in (np.argmin, np.argmax) if len(rows)]
