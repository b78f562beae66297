"""Summaries of mixtures, worked out once for each distinct row."""

from collections.abc import Callable

import numpy as np

from shrinkwise.common.arrays import Array
from shrinkwise.distributions.assembled import Assembled
from shrinkwise.distributions.mixture import Mixture
from shrinkwise.distributions.mixture_posterior import MixturePosterior


def summarise(posterior: MixturePosterior, summary: Callable[[Mixture], Array]) -> Array:
    """`summary` of each unit, along the last axis."""
    if isinstance(posterior, Assembled):
        return np.concatenate([summarise(part, summary) for part in posterior.parts], axis=-1)[..., posterior.index]
    return posterior.map_blocks(lambda mixture, _: summary(mixture))
