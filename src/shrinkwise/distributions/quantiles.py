"""Quantiles of mixtures, by a safeguarded Newton method on the link scale."""

import numpy as np
from scipy import special

from shrinkwise.common.arrays import Array
from shrinkwise.common.search import first_true
from shrinkwise.distributions.mixture import Mixture

_MOST_STEPS = 120
_CLOSE, _ROUGHLY_CLOSE = 1e-5, 1e-3  # in log odds; the Newton step that follows squares it
_NEGLIGIBLE, _ROUGHLY_NEGLIGIBLE = 1e-10, 5e-5  # a component's weight, as a share of the tail sought
_MANY = 20  # components, from which it pays to find those near the quantile first
_LINK_RANGE = 700.0  # beyond this, the inverse of a log or logit is 0 or infinite


def mixture_quantile(mixture: Mixture, q: Array, start: Array | None = None, *, rough: bool = False) -> Array:
    """The smallest t with cdf(t) >= q, for q of shape (units,). `start` is a guess at it.

    A `rough` answer has a cdf within about 1e-4 of q. It is the first guess at an exact one.
    """
    components = mixture.components
    if len(mixture.weights) == 1:
        return components[0].quantile(q)
    found = _point_mass_at(mixture, q)
    ends = np.flatnonzero((q == 0) | (q == 1))
    extremes = components[:, ends].quantile(q[ends])
    found[ends] = np.where(q[ends] == 0, extremes.min(axis=0), extremes.max(axis=0))
    if not len(rest := np.flatnonzero(np.isnan(found))):
        return found
    with np.errstate(all="ignore"):
        mixture, q = mixture if len(rest) == len(q) else mixture.take(rest), q[rest]
        guess = _newton(mixture, q, None if start is None else start[rest], rough=True)
        found[rest] = guess if rough else _newton(mixture, q, guess, rough=False)
    return found


def _point_mass_at(mixture: Mixture, q: Array) -> Array:
    """The point mass at which the cdf steps across q, or NaN where there is none."""
    is_point = ~mixture.components.dispersion.any(axis=1)
    if not is_point.any():
        return np.full(len(q), np.nan)
    chosen = slice(None) if is_point.all() else is_point
    points, masses = mixture.components[chosen].mean(), mixture.weights[chosen]
    if (points[1:] < points[:-1]).any():
        order = points.argsort(axis=0)
        points, masses = np.take_along_axis(points, order, axis=0), np.take_along_axis(masses, order, axis=0)
    stepped, units = masses.cumsum(axis=0), np.arange(len(q))
    if is_point.all():
        return points[np.minimum((stepped < q).sum(axis=0), len(points) - 1), units]
    smooth = Mixture(mixture.weights[~is_point], mixture.components[~is_point])

    def cdf_at(place: Array) -> Array:
        return stepped[place, units] + smooth.cdf(points[place, units])

    first = first_true(lambda place: cdf_at(place) >= q, np.zeros(len(q), int), np.full(len(q), len(points) - 1))
    after = cdf_at(first)
    return np.where((after >= q) & (after - masses[first, units] < q), points[first, units], np.nan)


def _newton(mixture: Mixture, q: Array, start: Array | None, *, rough: bool) -> Array:
    """Solve logit cdf = logit q, which is nearly linear in the link of t, over the components that matter."""
    family, target = mixture.components, special.logit(q)
    low, high, position, scale = _bracket(mixture, q)
    matters, below = mixture.weights > (_ROUGHLY_NEGLIGIBLE if rough else _NEGLIGIBLE) * np.minimum(q, 1 - q), 0 * q
    if rough and len(matters) > _MANY:
        least, most, matters, below = _nearby(mixture, q, matters)
        low, high = np.fmax(low, family.link(least)), np.fmin(high, family.link(most))
    if start is not None:
        position = np.where(np.isnan(start), position, family.link(np.clip(start, *family.support)))
    position = np.clip(position, low, high)
    anchor, last_step = position.copy(), np.full(len(q), np.inf)
    unit = np.nonzero(matters)[1]
    weights, parts = mixture.weights[matters], family[matters]
    open_units = np.ones(len(q), bool)
    for _ in range(_MOST_STEPS):
        t = family.unlink(position)
        each = parts.rough(t[unit]) if rough else (parts.cdf(t[unit]), parts.pdf(t[unit]))
        cdf, density = (np.bincount(unit, weights * values, len(q)) for values in each)
        cdf, density = np.minimum(below + cdf, 1), density * family.variance_function(t)
        gap = special.logit(cdf) - target
        low, high = np.where(gap < 0, position, low), np.where(gap >= 0, position, high)
        step = gap * cdf * (1 - cdf) / density
        close = np.abs(gap) < (_ROUGHLY_CLOSE if rough else _CLOSE)
        trusted = (position - step >= low) & (position - step <= high) & (np.abs(step) < 0.7 * last_step)
        trusted &= ~close | (np.abs(step) < 1e-3 * scale)  # a last step is not checked, and must not cross a gap
        middle = anchor + scale * np.sinh(
            (np.arcsinh((low - anchor) / scale) + np.arcsinh((high - anchor) / scale)) / 2
        )
        moved = np.where(trusted, position - step, np.where(close, position, np.clip(middle, low, high)))
        last_step = np.abs(moved - position)
        position = np.where(open_units, moved, position)
        open_units &= ~close & (last_step > 0)
        if not open_units.any():
            break
        kept = open_units[unit]
        if not kept.all():
            unit, weights, parts = unit[kept], weights[kept], parts[kept]
    return family.unlink(position)


def _nearby(mixture: Mixture, q: Array, matters: Array) -> tuple[Array, Array, Array, Array]:
    """Bounds on the quantile, the components that reach between them, and the weight that lies wholly below.

    The bounds hold for any order of the components, and are tight for a grid of narrow ones in ascending order.
    """
    parts = mixture.components
    mean, reach = parts.mean(), np.where(parts.is_nearly_normal(), 5.5 * np.sqrt(parts.variance()), np.inf)
    starts, ends = np.where(matters, mean - reach, np.inf), np.where(matters, mean + reach, -np.inf)
    through = mixture.weights.cumsum(axis=0)
    least = np.where(through >= q - 1e-4 * np.minimum(q, 1 - q), starts, np.inf).min(axis=0)
    most = np.where(through - mixture.weights <= q + 1e-4 * np.minimum(q, 1 - q), ends, -np.inf).max(axis=0)
    under = ends < least
    return least, most, matters & ~under & (starts <= most), (mixture.weights * (under & matters)).sum(axis=0)


def _bracket(mixture: Mixture, q: Array) -> tuple[Array, Array, Array, Array]:
    """On the link scale: Cantelli's bounds on the quantile, a first guess, and the size of a typical step."""
    family = mixture.components
    mean, sd = mixture.moments()
    odds = np.sqrt(q / (1 - q))
    low, high = (
        np.nan_to_num(family.link(np.clip(bound, *family.support)), nan=limit, posinf=_LINK_RANGE, neginf=-_LINK_RANGE)
        for bound, limit in ((mean - sd / odds, -_LINK_RANGE), (mean + sd * odds, _LINK_RANGE))
    )
    centre = np.nan_to_num(family.link(mean), posinf=0, neginf=0)
    scale = np.maximum(np.nan_to_num(sd / family.variance_function(mean), nan=1, posinf=1), 1e-300)
    return low, high, np.clip(centre + scale * special.ndtri(q), low, high), scale
