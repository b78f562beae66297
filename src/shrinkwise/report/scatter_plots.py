"""Plots with a mark for each row: shrunk against raw, the funnel, and the forest."""

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap, LogNorm

from shrinkwise.common.arrays import Array
from shrinkwise.common.wording import one_line
from shrinkwise.report.marks import (
    draw_diagonal,
    draw_forest,
    joint_span,
    legend_on_top,
    mark_style,
    outside,
    remark,
    set_axis,
    thinned,
)
from shrinkwise.report.style import BLUE, INK, RAW, SHRUNK, finish, log_ticks, span
from shrinkwise.report.view import View

_SIZE_COLOURS = ListedColormap(colormaps["viridis"](np.linspace(0.92, 0, 64)))  # from little evidence to much
_NAMED_POINTS = 12
_NOISE_REACH = 1.96


def draw_shrinkage(view: View, ax: Axes) -> None:
    """Shrunk against raw, coloured by size."""
    rows = thinned(view.has_data, view.raw, view.shrunk)
    rows = rows[np.argsort(view.rows.likelihoods.precision[rows], kind="stable")]
    raw, shrunk, marks = view.raw[rows], view.shrunk[rows], mark_style(len(rows))
    draw_diagonal(ax, raw, shrunk, of=int(view.has_data.sum()), log=view.log)
    options = {"s": marks["markersize"] ** 2 * 1.3, "linewidths": 0, "rasterized": marks["rasterized"]}
    if view.sizes_vary:
        sizes = view.size[rows[view.is_noisy[rows]]]
        colours = _SIZE_COLOURS.reversed() if view.observations.size_name == "se" else _SIZE_COLOURS
        shades = np.clip(view.size[rows], sizes.min(), sizes.max())
        points = ax.scatter(raw, shrunk, c=shades, cmap=colours, norm=LogNorm(), **options)
        bar = ax.figure.colorbar(points, ax=ax, aspect=30, pad=0.02)
        bar.set_label(one_line(view.size_name, 40), color=INK, parse_math=False)
        bar.ax.set_frame_on(False)
        bar.ax.tick_params(which="both", length=0, labelsize="small", labelcolor=INK)
        log_ticks(bar.ax.yaxis)
    else:
        ax.scatter(raw, shrunk, color=BLUE, **options)
    if view.labels is not None and len(rows) <= _NAMED_POINTS:
        for row in rows:
            name, place = one_line(view.label(row), 16), (view.raw[row], view.shrunk[row])
            ax.annotate(name, place, (0, 6), textcoords="offset points", ha="center", size="small", parse_math=False)
    finish(ax, "Shrunk against raw", f"raw {view.quantity}", f"shrunk {view.quantity}", legend="upper left")


def draw_funnel(view: View, ax: Axes) -> None:
    """Raw and shrunk by size, with the limits that noise alone would keep 95% of the raw values within."""
    rows = thinned(view.is_noisy, view.raw, view.size)
    size, raw, marks = view.size[rows], view.raw[rows], mark_style(len(rows))
    across = span(size, log=True)
    grid = np.geomspace(*across, 120)
    centre, *ends = _noise_limits(view, grid)
    usual = np.array([np.interp(np.median(size), grid, end) for end in ends])
    limits = joint_span(raw, view.shrunk[rows], usual, log=view.log)
    set_axis(ax, "x", across, log=True)
    set_axis(ax, "y", limits, log=view.log)
    ax.plot(size, raw, markeredgewidth=marks["markersize"] / 5, alpha=0.7, label="raw", **RAW, **marks)
    ax.plot(size, view.shrunk[rows], markeredgewidth=0, label="shrunk", **SHRUNK, **marks)
    ax.plot(grid, centre, color=INK, linewidth=1.2, label="prior's centre")
    inside = np.where(outside(np.transpose(ends), limits), np.nan, np.transpose(ends))
    ax.plot(grid, inside, color=INK, linewidth=0.9, linestyle="--", label=["95% of pure noise", "_"])
    hidden = outside(raw, limits) | outside(size, across)
    remark(ax, drawn=len(rows), of=int(view.is_noisy.sum()), hidden=int(hidden.sum()))
    finish(ax, "Funnel", one_line(view.size_name, 40), view.quantity, legend=None)
    legend_on_top(ax, rows=2)


def _noise_limits(view: View, sizes: Array) -> list[Array]:
    """The prior's centre at each size, and the limits of noise below and above it."""
    schema = view.prior.schema
    centre = view.linear(view.centres(view.prior.at(size=sizes)))
    noise = _NOISE_REACH / np.sqrt(schema.precision_at(sizes))
    lines = [schema.likelihoods.unstabilise(schema.likelihoods.stabilise(centre) + side * noise) for side in (0, -1, 1)]
    if view.log:
        return [np.exp(np.clip(line, -700, 700)) for line in lines]
    return [np.clip(line, *schema.scale.bounds or (-np.inf, np.inf)) for line in lines]


def draw_leaders(view: View, ax: Axes, top: int) -> None:
    """The best rows with their intervals; with groups, the best of each."""
    rows = view.leaders(top)
    labels = [view.label(row) + ("" if view.rows.by is None else f" ({view.group(row)})") for row in rows]
    title = f"{'Lowest' if view.lower_is_better else 'Top'} {len(rows)}"
    if view.score is not None:
        title += " by weighted rating"
    if view.rows.by is not None:
        title += ", within groups"
    draw_forest(ax, labels, view.estimates(rows), level=view.level, title=title, x=view.quantity, log=view.log)
