"""Plots of distributions: the prior over the data, one unit's prior and posterior, and the model check."""

import numpy as np
from matplotlib.axes import Axes
from scipy import special

from shrinkwise.common.arrays import Array
from shrinkwise.common.wording import one_line
from shrinkwise.distributions.posterior import Posterior
from shrinkwise.empirical.check import Check
from shrinkwise.report.marks import outside, remark, set_axis
from shrinkwise.report.style import BLUE, GREEN, GREY, INK, ORANGE, PALE, RAW, VERMILION, finish, span
from shrinkwise.report.view import View

_CURVE_POINTS = 120
_CDF_BUDGET = 2500  # rows times components whose cdf is worked out at each point of a curve
_TALLEST = 3.5  # times the tallest bar, above which a spike of the prior is cut off
_BAND_STYLES = [(INK, "o", 2.0), (ORANGE, "v", 1.0), (GREEN, "s", 1.0), (BLUE, "^", 1.0)]


def draw_prior(view: View, ax: Axes) -> None:
    """The raw values, and the rows' priors averaged: the true values as they are thought to spread."""
    raw, weights = view.raw[view.sample], view.weights(view.sample)
    edges = _bin_edges(view.linear(raw), weights.sum())
    shares = np.histogram(view.linear(raw), edges, weights=weights)[0] / weights.sum()
    rows = _representatives(view)
    tails = view.linear(view.priors(rows).quantile([[0.05], [0.95]]))
    ends = min(edges[0], np.median(tails[0])), max(edges[-1], np.median(tails[1]))
    middles, density = _curve(view, view.priors(rows), ends)
    bars, shown = shares / np.diff(edges), np.exp if view.log else np.asarray
    ax.stairs(
        bars, shown(edges), fill=True, facecolor="#F3CDB0", edgecolor=VERMILION, linewidth=0.7, label="raw values"
    )
    ax.plot(middles, density, color=BLUE, linewidth=2, label="true values (the prior)")
    set_axis(ax, "x", tuple(shown(ends)), log=view.log)
    ax.set(ylim=(0, 1.25 * np.clip(density.max(), bars.max(), _TALLEST * bars.max())), yticks=[])
    remark(ax, drawn=len(raw), of=int(view.has_data.sum()), hidden=int(outside(view.linear(raw), ends).sum()))
    finish(ax, "The prior over the data", view.quantity, "density")


def draw_unit(view: View, ax: Axes, row: int) -> None:
    """One row's prior, its raw value, and the posterior that comes of them."""
    rows = np.array([row])
    prior, posterior, (raw, shrunk, low, high) = view.priors(rows), view.posterior.take(rows), view.estimates(rows)
    reach = view.linear(
        np.r_[prior.quantile([[0.02], [0.98]])[:, 0], posterior.quantile([[0.001], [0.999]])[:, 0], raw]
    )
    margin = 0.08 * (np.nanmax(reach) - np.nanmin(reach) or abs(reach[0]) or 1)
    ends = np.nanmin(reach) - margin, np.nanmax(reach) + margin
    ax.plot(*_curve(view, prior, ends), color=GREY, linewidth=1.6, linestyle="--", label="prior")
    middles, density = _curve(view, posterior, ends, finer=view.linear(posterior.quantile([[0.001], [0.999]])[:, 0]))
    ax.plot(middles, density, color=BLUE, linewidth=2, label="posterior")
    inside = (middles >= low) & (middles <= high)
    ax.fill_between(middles, density, where=inside, color="#C2DDED", lw=0, label=f"{100 * view.level:g}% interval")
    if view.has_data[row]:
        ax.plot(raw, [0], markersize=8, markeredgewidth=1.6, clip_on=False, zorder=4, label="raw", **RAW)
    ax.plot(shrunk, [0], "o", color=BLUE, markersize=7, clip_on=False, zorder=4, label="shrunk")
    set_axis(ax, "x", tuple(np.exp(ends) if view.log else ends), log=view.log)
    ax.set(ylim=(0, 1.15 * ax.get_ylim()[1]), yticks=[])
    finish(ax, one_line(view.label(row), 45), view.quantity, "density")


def draw_check(check: Check, ax: Axes) -> None:
    """For each range of residuals, how many more rows it holds than the model expects, in sds."""
    ax.axhspan(-2, 2, color=PALE, linewidth=0, label="chance")
    ax.axhline(0, color=GREY, linewidth=0.8)
    reach = 3.0
    for band, (colour, marker, width) in zip(check.bands, _BAND_STYLES, strict=False):
        shares = np.clip((np.cumsum(band.expected) - band.expected / 2) / band.expected.sum(), 1e-4, 1 - 1e-4)
        excess = (band.observed - band.expected) / np.sqrt(np.maximum(band.expected, 1))
        ax.plot(special.ndtri(shares), excess, color=colour, marker=marker, ms=4, linewidth=width, label=band.name)
        reach = max(reach, np.abs(excess).max())
    ax.set_xticks(special.ndtri([0.001, 0.05, 0.5, 0.95, 0.999]), ["0.1%", "5%", "50%", "95%", "99.9%"])
    ax.set(xlim=(-3.6, 3.6), ylim=(-1.1 * reach, 1.75 * reach))
    title = f"Model check: {'passed' if check.passed else 'failed'}"
    finish(ax, title, "where a raw value falls among the model's", "excess of rows, in sds", legend=None)
    ax.legend(loc="upper center", ncols=2, fontsize="small", frameon=False, labelcolor=INK, borderaxespad=0)


def _curve(view: View, units: Posterior, ends: tuple[float, float], finer: Array | None = None) -> tuple[Array, Array]:
    """The units' average density, from differences of the cdf so that point masses show. Ratios are taken in logs."""
    edges = np.linspace(*ends, _CURVE_POINTS)
    if finer is not None and np.ptp(finer) > 1e-3 * np.ptp(ends):
        edges = np.r_[edges[edges < finer[0]], np.linspace(*finer, _CURVE_POINTS), edges[edges > finer[1]]]
    shown = np.exp if view.log else np.asarray
    masses = np.diff(units.cdf(shown(edges)[:, None]).mean(axis=1))
    return shown((edges[1:] + edges[:-1]) / 2), masses / np.diff(edges)


def _representatives(view: View) -> Array:
    """A few rows, evenly spread over the range of the priors."""
    ordered = view.sample[np.lexsort((view.size[view.sample], view.expected(view.sample)))]
    total = np.cumsum(view.weights(ordered))
    count = int(np.clip(_CDF_BUDGET / view.posterior.width, 6, 100))
    return ordered[np.searchsorted(total, (np.arange(count) + 0.5) / count * total[-1])]


def _bin_edges(values: Array, count: float) -> Array:
    """Where the values are rounded, each bin holds equally many possible ones."""
    low, high = span(values)
    bins = int(np.clip(2 * np.sqrt(count), 6, 50))
    distinct = np.unique(values[(values >= low) & (values <= high)])
    step = np.diff(distinct).min() if len(distinct) > 1 else 0.0
    if step < (high - low) / (6 * bins):
        return np.linspace(*((distinct[0], distinct[-1]) if len(distinct) > 1 else (low, high)), bins + 1)
    width = step * max(1, round((high - low) / bins / step))
    return distinct[0] - step / 2 + width * np.arange(np.ceil((np.ptp(distinct) + step) / width - 1e-6) + 1)
