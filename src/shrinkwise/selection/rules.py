"""Quadrature rules for the components of a learned prior, which show where their mass lies."""

from functools import singledispatch

import numpy as np
from scipy import special

from shrinkwise.common.arrays import Array
from shrinkwise.distributions.betas import BELOW_ONE, Betas
from shrinkwise.distributions.components import Components
from shrinkwise.distributions.gammas import Gammas
from shrinkwise.distributions.normals import Normals

NODES = 96
TAIL = 40.0  # the rules leave out a probability of about exp(-TAIL)
_SCORES = np.linspace(-10, 10, NODES)
_WEIGHTS = special.softmax(-0.5 * _SCORES**2)


@singledispatch
def quadrature_rule(parts: Components) -> tuple[Array, Array]:
    """A rule for each component: points, and weights that sum to 1, along a new first axis."""
    raise NotImplementedError(f"no learned prior has {type(parts).__name__}")


@quadrature_rule.register
def _of_normals(parts: Normals) -> tuple[Array, Array]:
    centre, sd = np.broadcast_arrays(parts.centre, np.sqrt(parts.dispersion))
    points = parts.unlink(centre + np.multiply.outer(_SCORES, sd))
    return points, np.multiply.outer(_WEIGHTS, np.ones_like(sd))


@quadrature_rule.register
def _of_gammas(parts: Gammas) -> tuple[Array, Array]:
    centre, shape = np.broadcast_arrays(parts.centre, parts.shape)
    sd = 1 / np.sqrt(shape)
    offsets, widths = _stretched_rule(np.minimum(3 * sd, 1.5), TAIL / shape + 9 * sd, np.log1p(TAIL / shape + 11 * sd))
    # A small shape holds its mass where log(rate * theta) is below 0, which lies above the log of its mean.
    offsets = offsets + np.log1p(0.5 / shape**2 / (1 + 1 / shape))
    weights = widths * np.exp(shape * (offsets - np.expm1(offsets)))
    return centre * np.exp(np.maximum(offsets, -600)), weights / weights.sum(axis=0)


@quadrature_rule.register
def _of_betas(parts: Betas) -> tuple[Array, Array]:
    a, b = np.broadcast_arrays(parts.a, parts.b)
    sd, middle = np.sqrt(1 / a + 1 / b), (a + 0.5 / (1 + a)) / (a + 0.5 / (1 + a) + b + 0.5 / (1 + b))
    offsets, widths = _stretched_rule(np.minimum(3 * sd, 1.5), TAIL / a + 10 * sd, TAIL / b + 10 * sd)
    up, down = np.expm1(np.minimum(offsets, 0)), np.expm1(np.minimum(-offsets, 0))
    rise = np.log1p(middle * up + (1 - middle) * down)
    log_density = a * (np.minimum(offsets, 0) - rise) - b * (np.maximum(offsets, 0) + rise)
    # Rounding swamps the density of a component that is all but a point, where any weights will do.
    weights = widths * special.softmax(np.where(sd > 1e-12, log_density, 0), axis=0)
    share = np.clip(special.expit(special.logit(middle) + offsets), 1e-300, BELOW_ONE)
    return parts.low + parts.span * share, weights / weights.sum(axis=0)


def _stretched_rule(scale: Array, below: Array, above: Array) -> tuple[Array, Array]:
    """Offsets from -below to above, spaced as sinh so that they crowd within `scale` of 0, and their widths."""
    first, last = -np.arcsinh(below / scale), np.arcsinh(above / scale)
    steps = first + np.multiply.outer(np.linspace(0, 1, NODES), last - first)
    return scale * np.sinh(steps), np.cosh(steps)
