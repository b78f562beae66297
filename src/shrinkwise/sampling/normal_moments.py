"""The mean and covariance of normal rows: fitted, conditioned and drawn.

Draws cost the same for any number of rows. Their means have shape (draws, k) and their covariances (draws, k, k).
"""

from typing import NamedTuple

import numpy as np

from shrinkwise.common.arrays import Array
from shrinkwise.common.errors import InputError
from shrinkwise.common.wording import plural

COLLINEAR = 1e-14


class Moments(NamedTuple):
    """A mean of shape (..., k) and a covariance of shape (..., k, k)."""

    mean: Array
    covariance: Array


def moments_of(table: Array) -> Moments:
    """The mean and maximum-likelihood covariance of a table of shape (..., rows, k)."""
    shifted = table - table[..., :1, :]  # makes a constant column's variance exactly zero
    offset = shifted.mean(axis=-2, keepdims=True)
    centred = shifted - offset
    return Moments((table[..., :1, :] + offset)[..., 0, :], centred.mT @ centred / table.shape[-2])


def normal_obstacle(table: Array) -> str | None:
    """Why no normal model fits a table, if none does."""
    rows, columns = table.shape
    if rows <= columns:
        return f"A normal model of {plural(columns, 'column')} needs {columns + 1} complete rows, and there are {rows}."
    covariance = moments_of(table).covariance
    sd = np.sqrt(np.diag(covariance))
    if (sd == 0).any():
        return f"A normal model needs values that vary, and column {sd.argmin() + 1} is constant."
    if np.linalg.eigvalsh(covariance / np.outer(sd, sd))[0] < COLLINEAR:
        return "No normal model fits, since one column is a linear function of the others. Is one a copy or a total?"
    return None


def fit_normal(table: Array) -> Moments:
    """The maximum-likelihood mean and covariance, which has full rank."""
    if obstacle := normal_obstacle(table):
        raise InputError(obstacle)
    return moments_of(table)


def condition(normal: Moments, known: Array, values: Array) -> Moments:
    """The mean and covariance of the other columns, given `values`, of shape (..., known), where `known` is true."""
    mean, covariance = normal
    across = covariance[known][:, ~known]
    slopes = np.linalg.solve(covariance[known][:, known], across)
    shift = (values - mean[known]) @ slopes
    return Moments(mean[~known] + shift, covariance[~known][:, ~known] - across.T @ slopes)


def normal_rows(normal: Moments, shape: tuple[int, ...], rng: np.random.Generator) -> Array:
    """Independent rows, of shape (*shape, k)."""
    noise = rng.standard_normal((*shape, len(normal.covariance)))
    return normal.mean + np.tensordot(noise, np.linalg.cholesky(normal.covariance).T, 1)


def sample_moments(normal: Moments, rows: int, draws: int, rng: np.random.Generator) -> Moments:
    """The means and maximum-likelihood covariances of samples of `rows` rows."""
    factor = np.linalg.cholesky(normal.covariance) @ _bartlett(len(normal.mean), rows - 1, draws, rng)
    means = normal_rows(Moments(normal.mean, normal.covariance / rows), (draws,), rng)
    return Moments(means, factor @ factor.mT / rows)


def jeffreys_moments(fitted: Moments, rows: int, draws: int, rng: np.random.Generator) -> Moments:
    """The true mean and covariance, given their maximum-likelihood fit to `rows` rows.

    Under Jeffreys' prior, det(covariance)^(-(k + 2) / 2), the covariance is inverse Wishart with `rows`
    degrees of freedom, and the mean is normal given the covariance.
    """
    columns = len(fitted.mean)
    factor = np.linalg.cholesky(fitted.covariance) @ np.linalg.inv(_bartlett(columns, rows, draws, rng)).mT
    noise = factor @ rng.standard_normal((draws, columns, 1))
    return Moments(fitted.mean + noise[..., 0], rows * factor @ factor.mT)


def _bartlett(columns: int, df: int, draws: int, rng: np.random.Generator) -> Array:
    """Lower triangles A such that A A' is standard Wishart."""
    triangles = np.zeros((draws, columns, columns))
    below, diagonal = np.tril_indices(columns, -1), np.arange(columns)
    triangles[:, *below] = rng.standard_normal((draws, len(below[0])))
    triangles[:, diagonal, diagonal] = np.sqrt(rng.chisquare(df - diagonal, (draws, columns)))
    return triangles
