"""Random work in blocks, so that memory is bounded and a seed gives one result on any number of threads."""

import math
from collections.abc import Callable

import numpy as np

from shrinkwise.common.arrays import Array
from shrinkwise.common.threads import blocks, single_blas_thread, thread_map

BLOCK_VALUES = 2**18
MOST_STREAMS = 64
MOST_DRAWS = 10**7

Draw = Callable[[int, np.random.Generator], Array]
"""Gives that many draws, along the first axis."""


def draw_in_blocks(draw: Draw, total: int, cost: int, rng: np.random.Generator, threads: int | None = None) -> Array:
    """`total` draws, each of which needs about `cost` numbers in memory.

    The draws are dealt to independent random streams in a way that depends on `total` and `cost` alone.
    """
    block = max(BLOCK_VALUES // cost, 1)
    shares = blocks(total, max(block, math.ceil(total / MOST_STREAMS)))
    seeds = np.random.SeedSequence(rng.integers(2**63, size=2)).spawn(len(shares))

    def run(place: int) -> Array:
        stream, share = np.random.default_rng(seeds[place]), shares[place]
        sizes = [part.stop - part.start for part in blocks(share.stop - share.start, block)]
        return np.concatenate([draw(size, stream) for size in sizes])

    with single_blas_thread(), np.errstate(all="ignore"):  # callers count the draws that fail
        return np.concatenate(thread_map(run, range(len(shares)), threads))
