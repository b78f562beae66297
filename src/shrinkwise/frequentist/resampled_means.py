"""The column means of a resample, without building the resample.

Drawing an index below an arbitrary bound costs more than using it. So the rows are cut into pieces whose lengths are
powers of two, a multinomial draw says how many picks fall in each piece, and a pick within a piece is just some
random bits. The result has exactly the bootstrap's distribution, and each piece stays in the processor's cache.
"""

import numpy as np

from shrinkwise.common.arrays import Array

LONGEST_PIECE = 2**14
PICKS_PER_WORD = 4


def resampled_means(table: Array, size: int, rng: np.random.Generator) -> Array:
    """The means of `size` resamples of a table's rows, of shape (size, columns)."""
    rows = len(table)
    lengths = _piece_lengths(rows)
    picks_in_piece = rng.multinomial(rows, lengths / rows, size).T
    pieces = np.split(table, lengths.cumsum()[:-1])
    return (
        np.sum([_sums(piece, picks, rng) for piece, picks in zip(pieces, picks_in_piece, strict=True)], axis=0) / rows
    )


def _piece_lengths(rows: int) -> Array:
    whole, rest = divmod(rows, LONGEST_PIECE)
    return np.array([LONGEST_PIECE] * whole + [2**bit for bit in range(rest.bit_length()) if rest >> bit & 1])


def _sums(piece: Array, picks: Array, rng: np.random.Generator) -> Array:
    """For each resample, the sum of that many rows picked from the piece."""
    total, length = picks.sum(), len(piece)
    bits = rng.bit_generator.random_raw(total // PICKS_PER_WORD + 1).view(np.uint16)
    bits &= length - 1
    if piece.shape[1] == 1:
        # The spare picks at the end close the last resample's run; reduceat cannot give an empty sum itself.
        sums = np.add.reduceat(piece[:, 0].take(bits, mode="wrap"), np.append(0, picks.cumsum()))[:-1]
        return np.where(picks > 0, sums, 0)[:, None]
    cells = np.repeat(np.arange(len(picks)) * length, picks)
    cells += bits[:total]
    return np.bincount(cells, minlength=len(picks) * length).reshape(-1, length).astype(float) @ piece
