"""Counts from rates: a share with its trials, or a rate with its exposure."""

import re

import numpy as np
import polars as pl

from shrinkwise.common.arrays import Array, refuse

PERCENT_NAME = re.compile(r"(?i)%|pct|per ?cent")
MOST_DECIMALS = 9
NEARLY_ALL = 0.95
TELLING_ROWS = 5
"""So many rows do not all come out whole by chance."""


def count_from_rate(rate: pl.Series, size: pl.Series) -> pl.Series:
    """rate * size, as the whole number that it was wherever the rate's rounding explains the difference."""
    product, slack = _product(rate.to_numpy(), size.to_numpy())
    return pl.Series(rate.name, np.where(_is_whole(product, slack), np.round(product), product), nan_to_null=True)


def whole_of(share: pl.Series, trials: pl.Series, *, percent_sign: bool) -> int:
    """100 if the shares are percentages and 1 if they are fractions.

    Shares that are all below 1 may still be percentages, as click rates are. They are if that gives whole successes.
    """
    values = share.to_numpy()
    refuse((values < 0) | (values > 100), f"'{share.name}' is not a share", values, "Is it a count of successes?")
    if percent_sign or (values > 1).any():
        return 100
    product, slack = _product(values, trials.to_numpy() / 100)
    telling = (product > 0) & (slack < 0.1)
    whole = _is_whole(product, slack)[product > 0]
    plausible = bool(PERCENT_NAME.search(share.name)) or telling.sum() >= TELLING_ROWS
    return 100 if plausible and whole.size and whole.mean() >= NEARLY_ALL else 1


def _product(rate: Array, size: Array) -> tuple[Array, Array]:
    """The count, and how far off the rounding of the rate could have put it."""
    exact = (places for places in range(MOST_DECIMALS) if np.array_equal(rate.round(places), rate, equal_nan=True))
    return rate * size, 0.5000001 * 10.0 ** -next(exact, MOST_DECIMALS) * size


def _is_whole(product: Array, slack: Array) -> Array:
    with np.errstate(invalid="ignore"):
        return np.abs(product - np.round(product)) <= slack
