"""A statistic under the normal model: its true value, its acceleration, and its posterior under Jeffreys' prior."""

from collections.abc import Sequence

import numpy as np

from shrinkwise.common.arrays import Array
from shrinkwise.frequentist.statistic import POPULATION_ROWS, Generator, Statistic
from shrinkwise.sampling.normal_moments import Moments, jeffreys_moments
from shrinkwise.sampling.streams import draw_in_blocks

STEP = 0.05
"""In standard deviations: long enough to see the trend of a statistic that moves in jumps, such as a share."""
NEGLIGIBLE_SHARE_OF_SE = 0.05


def true_value(statistic: Statistic, normals: Sequence[Moments], rows: int = POPULATION_ROWS) -> float:
    """The statistic of whole normal populations."""
    return float(statistic.of_normals([Moments(mean[None], covariance[None]) for mean, covariance in normals], rows)[0])


def jeffreys_draws(
    statistic: Statistic, fits: Sequence[Moments], rows: Sequence[int], count: int, rng: Generator
) -> Array:
    """Draws of the statistic's true value, with all other parameters integrated out."""

    def draw(size: int, rng: Generator) -> Array:
        return statistic.of_normals([jeffreys_moments(fit, n, size, rng) for fit, n in zip(fits, rows, strict=True)])

    return draw_in_blocks(draw, count, sum(fit.covariance.size for fit in fits), rng, statistic.threads)


def normal_acceleration(statistic: Statistic, normals: Sequence[Moments], rows: Sequence[int], se: float) -> float:
    """A sixth of the skewness of the score along the direction in which the statistic is hardest to estimate.

    For a standardised row z that score is g'z + z'Gz - tr G, where g and G are the statistic's slopes.
    Where those are nothing beside its `se`, the model fixes the statistic, and there is no such direction.
    """
    variance = third = 0.0
    for sample, length in enumerate(rows):
        g, big_g = _slopes(statistic, normals, sample)
        variance += (g @ g + 2 * np.trace(big_g @ big_g)) / length
        third += (6 * g @ big_g @ g + 8 * np.trace(big_g @ big_g @ big_g)) / length**2
    return float(third / variance**1.5 / 6) if np.sqrt(variance) > NEGLIGIBLE_SHARE_OF_SE * se else 0.0


def _slopes(statistic: Statistic, normals: Sequence[Moments], sample: int) -> tuple[Array, Array]:
    """By central differences in one sample's mean and covariance, measured in units of that covariance."""
    mean, covariance = normals[sample]
    root = np.linalg.cholesky(covariance)

    def slope(of_mean: Array | float, of_covariance: Array | float) -> float:
        moved = [Moments(mean + step * of_mean, covariance + step * of_covariance) for step in (STEP, -STEP)]
        up, down = (true_value(statistic, [*normals[:sample], normal, *normals[sample + 1 :]]) for normal in moved)
        return (up - down) / (2 * STEP)

    big_g = np.empty_like(root)
    for row, column in zip(*np.triu_indices(len(mean)), strict=True):
        product = np.outer(root[:, row], root[:, column])
        big_g[row, column] = big_g[column, row] = slope(0, (product + product.T) / 2)
    return np.array([slope(direction, 0) for direction in root.T]), big_g
