"""Risk curves."""

import textwrap
from itertools import cycle

import numpy as np
from matplotlib.axes import Axes

from shrinkwise.common.arrays import Array
from shrinkwise.common.wording import number
from shrinkwise.frequentist.risk_record import RiskRecord
from shrinkwise.report.style import BLUE, GREEN, INK, ORANGE, VERMILION, axes_or_new, finish

COLOURS = (BLUE, VERMILION, GREEN, ORANGE, INK)
DASHES = ("-", "--", "-.", ":")
FEW_POINTS = 15  # up to which each is marked
TITLE_WIDTH = 70


def plot_risk(record: RiskRecord, ax: Axes | None = None) -> Axes:
    """One curve for each estimator, under a line that says which dominates which."""
    ax = axes_or_new(ax)
    x, x_label = _abscissa(record.truth)
    order, marker = np.argsort(x), "o" if len(x) <= FEW_POINTS else ""
    for (name, curve), colour, dash in zip(record.curves.items(), cycle(COLOURS), cycle(DASHES)):
        ax.plot(x[order], curve[order], dash, color=colour, marker=marker, markersize=3, label=_label(record, name))
        if record.method == "simulation":
            low, high = (curve + side * record.se[name] for side in (-2, 2))
            ax.fill_between(x[order], low[order], high[order], color=colour, alpha=0.2, linewidth=0)
    if min(curve.min() for curve in record.curves.values()) >= 0:
        ax.set_ylim(0, 1.05 * ax.get_ylim()[1])
    title = record.verdict if len(record.curves) > 1 else f"Risk by {record.method}"
    finish(ax, textwrap.fill(title, TITLE_WIDTH), x_label, "expected loss")
    return ax


def _label(record: RiskRecord, name: str) -> str:
    shown = str(name).replace("$", r"\$")  # never a formula
    return f"{shown} (Bayes risk {number(record.bayes_risk[name])})" if record.bayes_risk else shown


def _abscissa(truth: Array) -> tuple[Array, str]:
    """Vectors are placed by their length, if that tells them apart."""
    if truth[0].size == 1:
        return truth.ravel(), "true value"
    lengths = np.linalg.norm(truth, axis=1)
    if len(np.unique(lengths.round(9))) == len(lengths):
        return lengths, "length of the true vector"
    return np.arange(1, len(truth) + 1), "row of the truth"
