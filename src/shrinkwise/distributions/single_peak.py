"""The most probable window of a smooth mixture with one peak: the one at whose two ends the density is equal.

That takes a few values of the density, where a search takes dozens of the cdf.
"""

import numpy as np

from shrinkwise.common.arrays import Array
from shrinkwise.distributions.mixture import Mixture

_NEGLIGIBLE = 1e-10  # a component's weight
_LOPSIDED = 0.6  # widths from a component's centre to its mode, beyond which it may have a cliff or a pole
_CONCAVE = 0.7  # widths on each side of its mode, within which the density of any other is concave
_GRID_STEPS = (3, 8, 24)  # between the outermost modes; each unit gets the fewest that resolve its components
_WIDEST = 4.0  # sds on each side; a window that reaches further holds everything, wherever it is
_CLOSE = 1e-6  # sds; the secant step that is this short leaves a far smaller error
_MOST_STEPS = 12


def balanced_centres(mixture: Mixture, reach: float) -> Array:
    """The centre of each unit's most probable window, which extends `reach` each way. NaN where it takes a search."""
    mixture = Mixture(np.where(mixture.weights > _NEGLIGIBLE, mixture.weights, 0), mixture.components)
    (low, high), centres = _peak_between(mixture), np.full(len(mixture), np.nan)
    if (units := np.flatnonzero(~np.isnan(low))).size:
        centres[units] = _balance(mixture.take(units), reach, low[units] - reach, high[units] + reach)
    return centres


def _peak_between(mixture: Mixture) -> tuple[Array, Array]:
    """Bounds on the mode, or NaN if there may be several.

    The density rises up to the first of its components' modes and falls after the last. Between them it is concave
    if they are close, and is otherwise looked at on a grid.
    """
    parts, used = mixture.components, mixture.weights > 0
    mode, (centre, width) = parts.mode(), parts.bulk()
    is_bell = (np.abs(centre - mode) < _LOPSIDED * width) & (width < centre - parts.support[0])
    first, last = np.where(used, mode, np.inf).min(axis=0), np.where(used, mode, -np.inf).max(axis=0)
    needed = (last - first) / (_CONCAVE * np.where(used, width, np.inf).min(axis=0))
    needed[(used & ~is_bell).any(axis=0)] = np.inf
    low, high = np.where(needed <= 1, [first, last], np.nan)
    grid = np.searchsorted(_GRID_STEPS, needed)
    for which, steps in enumerate(_GRID_STEPS):
        if (units := np.flatnonzero((grid == which) & (needed > 1))).size:
            points, step = np.linspace(first[units], last[units], steps + 1, retstep=True)
            rises = np.diff(_density(mixture.take(units), points), axis=0) > 0
            rises_again = (rises[1:] & ~rises[:-1]).any(axis=0)
            top = np.where(rises_again, np.nan, first[units] + step * rises.sum(axis=0))
            low[units], high[units] = top - step, top + step
    return low, high


def _balance(mixture: Mixture, reach: float, low: Array, high: Array) -> Array:
    """By secants on the log of the ratio of the two densities, which is linear for a normal.

    NaN unless they end on a maximum between `low` and `high`.
    """

    def tilt(some: Mixture, centre: Array) -> Array:
        below, above = _density(some, np.stack([centre - reach, centre + reach]))
        log_ratio = np.log(above / below)
        return np.where(np.isfinite(log_ratio), log_ratio, np.nan)

    mean, sd = mixture.moments()
    centre, found = np.clip(mean, low, high), np.full(len(mean), np.nan)
    last_tilt = tilt(mixture, centre)
    step, going = last_tilt * sd**2 / (2 * reach), np.flatnonzero(reach < _WIDEST * sd)
    for _ in range(_MOST_STEPS):
        centre[going] += step[going]
        done = going[np.abs(step[going]) < _CLOSE * sd[going]]
        uphill = done[step[done] * last_tilt[done] >= 0]
        found[uphill] = centre[uphill]
        going = going[np.abs(step[going]) >= _CLOSE * sd[going]]
        if not going.size:
            break
        now = tilt(mixture.take(going), centre[going])
        step[going] *= now / (last_tilt[going] - now)
        last_tilt[going] = now
    return np.where((found >= low) & (found <= high), found, np.nan)


def _density(mixture: Mixture, t: Array) -> Array:
    """At points of shape (points, units). NaN outside the support."""
    each = np.exp(mixture.components.log_pdf(t[:, None]))
    return np.where(mixture.weights > 0, mixture.weights * each, 0).sum(axis=1)
