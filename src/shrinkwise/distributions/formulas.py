"""Closed forms that decisions need from each family of components."""

from functools import singledispatch

import numpy as np
from scipy import special

from shrinkwise.common.arrays import Array
from shrinkwise.distributions.betas import Betas
from shrinkwise.distributions.components import Components
from shrinkwise.distributions.gammas import Gammas
from shrinkwise.distributions.mixture import Mixture, normalised
from shrinkwise.distributions.normals import LogNormals, Normals
from shrinkwise.distributions.paretos import Paretos


def mixture_excess(mixture: Mixture, t: Array) -> Array:
    """E max(theta - t, 0)."""
    parts = mixture.components
    with np.errstate(all="ignore"):
        spread = np.where((parts.dispersion > 0) & (parts.pdf(t) < np.inf), _stein_term(parts, t), 0)
        each = (parts.mean() - t) * parts.sf(t) + spread
        return np.maximum(np.where(mixture.weights > 0, mixture.weights * each, 0).sum(axis=0), 0)


def _stein_term(parts: Components, t: Array) -> Array:
    """E (theta - mean) [theta > t]."""
    if isinstance(parts, LogNormals):
        sd = np.sqrt(parts.dispersion)
        score = (np.log(np.maximum(t, 0)) - parts.centre) / sd
        return parts.mean() * (special.ndtr(sd - score) - special.ndtr(-score))
    if isinstance(parts, Paretos):
        return np.maximum(t - parts.centre, 0) * parts.sf(t) * parts.mean() / parts.centre
    size = parts.centre if isinstance(parts, Gammas) else parts.span if isinstance(parts, Betas) else 1
    return parts.pdf(t) * parts.slope(t) * parts.dispersion * size


def mixture_log_mgf(mixture: Mixture, s: float) -> Array:
    """log E exp(s theta). Infinite where it does not exist, and NaN where there is no closed form."""
    parts = mixture.components
    with np.errstate(all="ignore"):
        each = np.where(parts.dispersion > 0, _log_mgf(parts, s), s * parts.mean())
        each = np.where(mixture.weights > 0, each + np.log(mixture.weights), -np.inf)
        return np.where((each == np.inf).any(axis=0), np.inf, normalised(each)[1])


def _log_mgf(parts: Components, s: float) -> Array | float:
    if isinstance(parts, LogNormals | Paretos):
        return np.inf if s > 0 else np.nan
    if isinstance(parts, Gammas):
        return -parts.shape * np.log1p(-np.minimum(s / parts.rate, 1))
    if isinstance(parts, Betas):
        return s * parts.low + _log_kummer(parts.a, parts.b, s * parts.span)
    return s * parts.centre + s * s * parts.dispersion / 2


def _log_kummer(a: Array, b: Array, z: float) -> Array:
    """log E exp(z Beta(a, b)), or NaN where that is out of the range of floats."""
    value = special.hyp1f1(a, a + b, z)
    return np.where((value > 1e-300) & (value < np.inf), np.log(value), np.nan)


@singledispatch
def log_pdf(parts: Components, t: Array) -> Array:
    """For t within the support and dispersions above 0. Unlike the density itself, it never underflows."""
    return np.log(parts.pdf(t))


@log_pdf.register
def _(parts: Normals, t: Array) -> Array:
    link = parts.link(t)
    normal = (link - parts.centre) ** 2 * (-0.5 / parts.dispersion) - 0.5 * np.log(2 * np.pi * parts.dispersion)
    return normal - link if isinstance(parts, LogNormals) else normal


@log_pdf.register
def _(parts: Gammas, t: Array) -> Array:
    change = (t - parts.centre) / parts.centre
    fall = (parts.shape - 1) * _log_ratio(t / parts.centre, change) - parts.shape * change
    return fall + (parts._log_height - np.log(parts.centre))


@log_pdf.register
def _(parts: Betas, t: Array) -> Array:
    below, above = parts.span * parts.centre, parts.span * (1 - parts.centre)
    step = t - parts.mean()
    rise = (parts.a - 1) * _log_ratio((t - parts.low) / below, step / below)
    fall = (parts.b - 1) * _log_ratio((parts.support[1] - t) / above, -step / above)
    return rise + fall + (parts._log_height - np.log(parts.span))


@log_pdf.register
def _(parts: Paretos, t: Array) -> Array:
    return np.where(t >= parts.centre, np.log(parts.shape / t) - parts.shape * np.log(t / parts.centre), -np.inf)


def _log_ratio(ratio: Array, change: Array) -> Array:
    """log(ratio), where change = ratio - 1 has the digits that a ratio near 1 has lost."""
    return np.where(ratio > 0.5, np.log1p(change), np.log(ratio))


def end_mass(mixture: Mixture, t: Array, side: int) -> Array:
    """The mass between t and a finite end of the support: the lower for side 0, and the upper for side 1."""
    parts = mixture.components
    if side and isinstance(parts, Betas):
        return (mixture.weights * special.betainc(parts.b, parts.a, (parts.support[1] - t) / parts.span)).sum(axis=0)
    return mixture.sf(t) if side else mixture.cdf(t)


def bulk(parts: Components) -> tuple[Array, Array]:
    """A typical value and a typical distance from it, which exist even where the mean does not."""
    if isinstance(parts, Paretos):
        return parts.centre * (1 + parts.dispersion), parts.centre * parts.dispersion
    if isinstance(parts, LogNormals):
        return np.exp(parts.centre), np.exp(parts.centre) * np.sqrt(parts.dispersion)
    return parts.mean(), np.sqrt(parts.variance())
