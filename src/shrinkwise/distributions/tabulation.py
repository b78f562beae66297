"""From a kernel and its humps to a table on which any function can be integrated."""

from dataclasses import replace

import numpy as np

from shrinkwise.common.arrays import Array
from shrinkwise.distributions.chart import Chart, stretch
from shrinkwise.distributions.curve import Curve
from shrinkwise.distributions.density import Density
from shrinkwise.distributions.humps import Humps, NoPosteriorError, find_humps
from shrinkwise.distributions.kernel import Kernel
from shrinkwise.distributions.mixture import normalised
from shrinkwise.distributions.pieces import Pieces, refine
from shrinkwise.distributions.table import Atoms, Table
from shrinkwise.distributions.tails import Tail

_EDGES = np.array([-8, -3, -1.5, -0.75, 0, 0.75, 1.5, 3, 8])  # of the first pieces, in x
_LINEAR_REACH = 3.0  # widths of the main hump within which x is nearly linear
_REMEDY = "It needs more data, or a proper prior"
_FAR = 1e10  # where an infinite tail starts, in units of the distance from 0 that the humps span; formulas fail further out


def tabulate(kernel: Kernel, humps: Humps | None = None) -> Table:
    """The normalised distributions. The humps are searched for unless they are given."""
    curve = _trace(kernel, humps or find_humps(kernel)) if kernel.terms else None
    log_curve = np.full(len(kernel), -np.inf) if curve is None else np.log(curve.mass) + curve.density.log_scale
    log_masses = np.vstack([kernel.log_masses, log_curve])
    if (empty := log_masses.max(axis=0) == -np.inf).any():
        raise NoPosteriorError(int(empty.argmax()), "the data are impossible at every value that the prior allows")
    shares, _ = normalised(log_masses)
    return Table(Atoms.of(kernel.points, np.where(shares[:-1] > 1e-300, shares[:-1], 0)), curve, shares[-1])


def _trace(kernel: Kernel, humps: Humps) -> Curve:
    """Divide each unit's support into pieces on which its density is a polynomial."""
    density, units = _density(kernel, humps), np.arange(len(kernel))
    for tail, end in zip(density.tails, (kernel.low, kernel.high), strict=True):
        if (diverges := ~np.isfinite(tail.integral())).any():
            unit = int(diverges.argmax())
            raise NoPosteriorError(unit, f"it is improper, with infinite mass toward {end[unit]:g}. {_REMEDY}")
    first = density.pieces(*_first_pieces(density, humps))
    rounds = refine(first, lambda pieces: pieces.density, lambda pieces: density.halve(pieces, units), density.noise)
    pieces = Pieces.join([part.take(np.flatnonzero(final & (masses != 0))) for part, masses, final in rounds])
    _refuse_false_cliffs(kernel, pieces)
    masses = np.bincount(pieces.owner, pieces.integrate(pieces.density)[0], len(units))
    if (lost := ~((masses > 0) & (masses < np.inf))).any():
        raise NoPosteriorError(
            int(lost.argmax()), "it has a peak that the search missed. Give points near it as 'search'"
        )
    return Curve(density, pieces.take(np.lexsort([pieces.start, pieces.owner])))


def _density(kernel: Kernel, humps: Humps) -> Density:
    """Chart each unit about its heaviest hump, and scale it to a mass near 1."""
    units, main = np.arange(len(kernel)), humps.heaviest(len(kernel))
    scale = _LINEAR_REACH * main.width / stretch(main.centre, kernel.low, kernel.high)
    chart = Chart(kernel.low, kernel.high, main.centre, scale)
    span = np.abs(main.centre) + main.width
    np.maximum.at(span, humps.unit, np.abs(humps.centre) + humps.width)
    reach = np.maximum(_FAR * span, 30 * kernel.span)
    if not chart.is_line:  # a hump that is wide on the log scale needs more room
        room = np.exp(np.minimum(scale * (4 + scale / 4), 200))
        chart, reach = replace(chart, scale=np.minimum(scale, 2)), np.maximum(reach, span * room)
    tails = []
    for end in (kernel.low, kernel.high):
        origin, t = Tail.points(end, main.centre, reach)
        tails.append(Tail(origin, t, np.exp(kernel.log_height(t, units) - main.log_mass + np.log(np.abs(t - origin)))))
    return Density(kernel, chart, main.log_mass, (tails[0], tails[1]))


def _first_pieces(density: Density, humps: Humps) -> tuple[Array, Array, Array]:
    """The unit, start and end of pieces that cover the support, and are narrow where a hump is."""
    chart = density.chart.take(humps.unit)
    x = chart.locate(humps.centre)
    cell = 2 ** np.ceil(np.log2(np.maximum(4 * humps.width / chart.slope(x, humps.centre), 1e-14 * np.abs(x))))
    narrow = cell < 0.5 * np.maximum(np.abs(x), 1)
    corner = (np.floor(x / cell) * cell)[narrow]  # on a binary grid, so that many humps share few edges
    low, high = (density.chart.locate(tail.t[0]) for tail in density.tails)
    common = np.vstack([low, np.broadcast_to(_EDGES[:, None], (len(_EDGES), len(low))), high])
    unit = np.hstack([np.tile(np.arange(len(low)), len(common)), humps.unit[narrow], humps.unit[narrow]])
    edge = np.clip(np.hstack([common.ravel(), corner, corner + cell[narrow]]), low[unit], high[unit])
    order = np.lexsort([edge, unit])
    unit, edge = unit[order], edge[order]
    real = (unit[1:] == unit[:-1]) & (edge[1:] > edge[:-1])
    return unit[1:][real], edge[:-1][real], edge[1:][real]


def _refuse_false_cliffs(kernel: Kernel, pieces: Pieces) -> None:
    """A density that drops to 0 only because its formula fails there has mass that cannot be seen."""
    suspects = np.flatnonzero((pieces.density.min(axis=0) == 0) & (pieces.density.max(axis=0) > 1e-4))
    t, units = pieces.t[pieces.density[:, suspects].argmin(axis=0), suspects], pieces.owner[suspects]
    narrow = (pieces.end - pieces.start)[suspects] < 1e-6
    if not narrow.any():
        return
    t, units = t[narrow], units[narrow]
    try:
        with np.errstate(over="raise"):
            failed = np.isnan(kernel.log_density(t, units))
    except FloatingPointError:
        failed = np.ones(len(t), bool)
    if failed.any():
        raise NoPosteriorError(
            int(units[failed.argmax()]),
            f"the log density overflows or is undefined at {round(t[failed.argmax()], 9) + 0:.6g}, where much of the mass "
            "lies. Is the posterior improper, or does the 'support' end there?",
        )
