"""Tweedie's formula: posterior moments from the marginal density alone."""

from typing import Literal, overload

import numpy as np

from shrinkwise.common.arrays import Array, ArrayLike, numbers
from shrinkwise.common.threads import single_blas_thread
from shrinkwise.empirical.splines import check_df
from shrinkwise.marginal.lindsey import Marginal, z_values


@overload
def tweedie(z: ArrayLike, spline_df: int = 5, *, at: ArrayLike = None, variance: Literal[False] = False) -> Array: ...
@overload
def tweedie(
    z: ArrayLike, spline_df: int = 5, *, at: ArrayLike = None, variance: Literal[True]
) -> tuple[Array, Array]: ...
def tweedie(
    z: ArrayLike, spline_df: int = 5, *, at: ArrayLike = None, variance: bool = False
) -> Array | tuple[Array, Array]:
    """E[theta | z] = z + l'(z) for z ~ Normal(theta, 1), where l is the log marginal density. Missing rows give NaN.

    spline_df: the degrees of freedom of the natural spline for l.
    at: where to give the estimate, if not at each z.
    variance: whether to return the pair of the estimates and their posterior variances, 1 + l''(z) or else 0.
    """
    z, ordered = z_values(z)
    z = z if at is None else numbers(at, "at")
    with single_blas_thread():
        marginal = Marginal.of(ordered, [check_df(spline_df, "spline_df")])
        if not variance:
            return z + marginal.curve(lambda points: marginal.slopes(points)[0], z)
        slope, curvature = marginal.curve(marginal.slopes, z)
    return z + slope, np.maximum(1 + curvature, 0)
