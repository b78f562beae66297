"""Values that were rounded for print. A rounding error is noise: uniform, with variance step^2 / 12."""

from dataclasses import replace

import numpy as np

from shrinkwise.common.arrays import Array
from shrinkwise.latent.working import is_unbounded
from shrinkwise.observations.normal_noise import EXACT
from shrinkwise.observations.row_likelihoods import Likelihoods

_MATTERS = 0.2  # rounding variance, as a share of the noise variance of the most precise row
_FEWEST_VALUES = 4  # that lie on a grid of tenths by chance once in 10,000 tables
_MOST_ROWS = 5000  # of the most precise, that are looked at


def rounding_step(likelihoods: Likelihoods) -> float:
    """The coarsest power of ten, or half of one, that all the raw estimates are multiples of; 0 if none matters.

    A rate that was multiplied back into a whole count is off its grid by up to half a count, so only rows of many
    trials can show the grid.
    """
    if len(likelihoods) > _MOST_ROWS:
        likelihoods = likelihoods.take(np.argpartition(-likelihoods.precision, _MOST_ROWS)[:_MOST_ROWS])
    raw, precision = likelihoods.raw, likelihoods.precision
    noise = likelihoods.family.variance_function(likelihoods.softened()) / precision
    slack = 2e-7 * np.abs(raw) + (0 if is_unbounded(likelihoods) else 0.501 / precision)  # single precision will do
    finest, spread = np.sqrt(12 * _MATTERS * noise.min()), np.ptp(raw)
    if not spread > finest:
        return 0.0
    for power in range(int(np.ceil(np.log10(spread))), int(np.floor(np.log10(finest))) - 1, -1):
        for step in (10.0**power, 10.0**power / 2):
            places, telling = np.rint(raw / step), slack < step / 20
            on_grid = step >= finest and (np.abs(raw - places * step) <= slack).all()
            if on_grid and len(np.unique(places[telling])) >= _FEWEST_VALUES:
                return step
    return 0.0


def with_rounding(likelihoods: Likelihoods, step: float) -> Likelihoods:
    """The rows, each made as much less precise as rounding to `step` leaves it. Exact rows stay so."""
    if not step:
        return likelihoods
    precision = likelihoods.precision
    lost = precision * _variance(likelihoods, step) * (precision < EXACT / 2)
    return replace(likelihoods, precision=precision / (1 + lost))


def without_rounding(likelihoods: Likelihoods, step: float) -> Array:
    """The precisions that rows had before `with_rounding`."""
    return likelihoods.precision / np.maximum(1 - likelihoods.precision * _variance(likelihoods, step), 1e-12)


def _variance(likelihoods: Likelihoods, step: float) -> Array | float:
    """In the units of 1 / precision. A rate printed as 0 is taken to be a quarter of a step."""
    if not step:
        return 0.0
    low, high = likelihoods.family.support
    return (
        step**2 / 12 / likelihoods.family.variance_function(np.clip(likelihoods.raw, low + step / 4, high - step / 4))
    )
