"""z-values from a column of p-values."""

import numpy as np
import polars as pl
from scipy import special

from shrinkwise.common.arrays import refuse
from shrinkwise.common.errors import InputError
from shrinkwise.common.wording import plural


def z_from_p(p: pl.Series, sign: pl.Series | None) -> tuple[pl.Series, tuple[str, ...]]:
    """The z-values of two-sided p-values, with the signs of `sign` or else their own, and notes on the reading."""
    values = p.to_numpy()
    size, signs = np.abs(values), np.copysign(1, values) if sign is None else np.sign(sign.to_numpy())
    refuse(size > 1, f"'{p.name}' is not a p-value", values, "Is it a percentage, or minus the log of one?")
    if sign is None and not (signs < 0).any():
        raise InputError(f"'{p.name}' has no signs. Name a column that has them, such as the effect, with --sign.")
    smallest = size[size > 0].min(initial=1)
    zeros = int((size == 0).sum())
    notes = [f"The p-values in '{p.name}' were turned into z-values, and the results are on that scale."]
    if zeros:
        notes.append(f"In {plural(zeros, 'row')} p is rounded to 0, and was taken as the least other, {smallest:.3g}.")
    return pl.Series(p.name, -signs * special.ndtri(np.maximum(size, smallest) / 2), nan_to_null=True), tuple(notes)
