"""The column means of resamples, from how often each row is picked.

Drawing and tallying an index for every pick costs more than using the tally. But independent Poisson counts, given
their total, are the tally of that many uniform picks. So each row gets a Poisson count with a mean a little under 1,
read from a table by 16 random bits, and only the few picks that a resample then lacks are drawn one by one.

Every resample has exactly as many rows as the data. Rounding the Poisson chances to 16 bits changes the variance of
a count by a few parts in 10,000 at most, which is far below the Monte Carlo error of any bootstrap.
"""

from functools import lru_cache

import numpy as np
from scipy import special

from shrinkwise.common.arrays import Array
from shrinkwise.common.order import even_shares
from shrinkwise.common.threads import blocks

POISSON_FROM_ROWS = 1000
LONGEST_PIECE = 2**11
SHORTFALL_IN_SDS = 2.5
LEVELS = 2**16
COUNTS_PER_WORD = 4
LARGEST_COUNT = 12


def resampled_means(table: Array, size: int, rng: np.random.Generator) -> Array:
    """The means of `size` resamples of a table's rows, of shape (size, columns)."""
    rows = len(table)
    if rows < POISSON_FROM_ROWS:
        cells = rng.integers(rows, size=(size, rows)) + rows * np.arange(size)[:, None]
        return np.bincount(cells.ravel(), minlength=cells.size).reshape(cells.shape).astype(float) @ table / rows
    sums, picked = _poisson_sums(table, size, rng)
    while (full := picked >= rows).any():
        sums[full], picked[full] = _poisson_sums(table, full.sum(), rng)
    lacking = rows - picked
    extra = table.take(rng.integers(rows, size=lacking.sum()), axis=0)
    return (sums + np.add.reduceat(extra, lacking.cumsum() - lacking)) / rows


def _poisson_sums(table: Array, size: int, rng: np.random.Generator) -> tuple[Array, Array]:
    """Sums of the rows times Poisson counts, and the counts' totals. Goes by pieces that fit the processor's cache."""
    quantiles = _poisson_quantiles(1 - SHORTFALL_IN_SDS / np.sqrt(len(table)))
    sums, picked = np.zeros((size, table.shape[1])), np.zeros(size, int)
    for part in blocks(len(table), LONGEST_PIECE):
        cells = size * (part.stop - part.start)
        bits = rng.bit_generator.random_raw(cells // COUNTS_PER_WORD + 1).view(np.uint16)[:cells]
        counts = quantiles.take(bits, mode="wrap").reshape(size, -1)
        sums += counts.astype(float) @ table[part]
        picked += counts.sum(axis=1, dtype=np.uint16)
    return sums, picked


@lru_cache(maxsize=8)
def _poisson_quantiles(mean: float) -> Array:
    chances = special.pdtr(np.arange(LARGEST_COUNT), mean)
    return np.searchsorted(chances, even_shares(LEVELS)).astype(np.uint8)
