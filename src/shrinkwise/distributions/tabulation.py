"""From a kernel and its humps to a table on which any function can be integrated."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from shrinkwise.common.arrays import Array
from shrinkwise.distributions.change_of_variable import ChangeOfVariable, stretch
from shrinkwise.distributions.curve import Curve
from shrinkwise.distributions.density import Density, Tail
from shrinkwise.distributions.kernel import Kernel
from shrinkwise.distributions.mixture import normalised
from shrinkwise.distributions.modes import Modes, NoPosteriorError, find_modes
from shrinkwise.distributions.pieces import Pieces, refine
from shrinkwise.distributions.tabulated import Atoms, Tabulated

EndMass = Callable[[Array, int], Array]
"""(t, side) -> the kernel's mass between t and its lower (0) or upper (1) end, where that has a closed form."""

_EDGES = np.array([-8, -3, -1.5, -0.75, 0, 0.75, 1.5, 3, 8])  # of the first pieces, in x
_LINEAR_REACH = 3.0  # widths of the main hump within which x is nearly linear
_CLIFF = 1e-4  # a density in x, from which a drop to 0 is looked into
_REMEDY = "It needs more data, or a proper prior"
_FAR = 1e10  # where an infinite tail starts, as a multiple of the humps' size; formulas fail further out


def tabulate(kernel: Kernel, modes: Modes | None = None, end_mass: EndMass | None = None) -> Tabulated:
    """The normalised distributions. The humps are searched for unless they are given."""
    curve, log_masses = _weigh(kernel.take(slice(None)), modes, end_mass)
    shares, _ = normalised(log_masses)
    return Tabulated(Atoms.of(kernel.points, np.where(shares[:-1] > 1e-300, shares[:-1], 0)), curve, shares[-1])


def tilted_log_mean(kernel: Kernel, s: float) -> Array:
    """log E exp(s theta), even where the exponential overflows. Infinite for all if it is for any unit."""
    tilted = kernel.times(Kernel.of(lambda t, _: s * t, -np.inf, np.inf))
    try:
        after, before = (normalised(_weigh(each.take(slice(None)))[1])[1] for each in (tilted, kernel))
    except NoPosteriorError:
        return np.full(len(kernel), np.inf)
    return after - before


def _weigh(kernel: Kernel, modes: Modes | None = None, end_mass: EndMass | None = None) -> tuple[Curve | None, Array]:
    """The curve, and the log masses of the points followed by the curve's."""
    curve = _trace(kernel, modes or find_modes(kernel), end_mass) if kernel.terms else None
    log_curve = np.full(len(kernel), -np.inf) if curve is None else np.log(curve.mass) + curve.density.log_scale
    log_masses = np.vstack([kernel.log_masses, log_curve])
    if (empty := log_masses.max(axis=0) == -np.inf).any():
        raise NoPosteriorError(int(empty.argmax()), "the data are impossible at every value that the prior allows")
    return curve, log_masses


def _trace(kernel: Kernel, modes: Modes, end_mass: EndMass | None) -> Curve:
    """Divide each unit's support into pieces on which its density is a polynomial."""
    density, units = _density(kernel, modes, end_mass), np.arange(len(kernel))
    for tail, end in zip(density.tails, (kernel.low, kernel.high), strict=True):
        if (diverges := ~np.isfinite(tail.integral())).any():
            unit = int(diverges.argmax())
            raise NoPosteriorError(unit, f"it is improper, with infinite mass toward {end[unit]:g}. {_REMEDY}")
    first = density.pieces(*_first_pieces(density, modes))
    rounds = refine(first, lambda pieces: pieces.density, lambda pieces: density.halve(pieces, units), density.noise)
    pieces = Pieces.join([part.take(np.flatnonzero(final & (masses != 0))) for part, masses, final in rounds])
    pieces = pieces.in_order()
    _refuse_false_cliffs(density, pieces)
    masses = np.bincount(pieces.owner, pieces.integrate(pieces.density)[0], len(units))
    if (lost := ~((masses > 0) & (masses < np.inf))).any():
        raise NoPosteriorError(
            int(lost.argmax()), "it has a peak that the search missed. Give points near it as 'search'"
        )
    return Curve(density, pieces)


def _density(kernel: Kernel, modes: Modes, end_mass: EndMass | None) -> Density:
    """Chart each unit about its heaviest hump, and scale it to a mass near 1."""
    units, main = np.arange(len(kernel)), modes.heaviest(len(kernel))
    scale = _LINEAR_REACH * main.width / stretch(main.centre, kernel.low, kernel.high)
    change = ChangeOfVariable(kernel.low, kernel.high, main.centre, scale)
    span = np.abs(main.centre) + main.width
    np.maximum.at(span, modes.unit, np.abs(modes.centre) + modes.width)
    reach = np.maximum(_FAR * span, 30 * kernel.span)
    if not change.is_line:  # a hump that is wide on the log scale needs more room
        room = np.exp(np.minimum(scale * (4 + scale / 4), 200))
        change, reach = replace(change, scale=np.minimum(scale, 2)), np.maximum(reach, span * room)
    tails = []
    for side, end in enumerate((kernel.low, kernel.high)):
        origin, t = Tail.points(end, main.centre, reach)
        tails.append(Tail(origin, t, np.exp(kernel.log_height(t, units) - main.log_mass + np.log(np.abs(t - origin)))))
        if end_mass and np.isfinite(end).all():
            tails[side] = tails[side].holding(end_mass(t[0], side) / np.exp(main.log_mass))
    return Density(kernel, change, main.log_mass, (tails[0], tails[1]))


def _first_pieces(density: Density, modes: Modes) -> tuple[Array, Array, Array]:
    """The unit, start and end of pieces that cover the support, and are narrow where a hump is."""
    change = density.change.take(modes.unit)
    x = change.locate(modes.centre)
    cell = 2 ** np.ceil(np.log2(np.maximum(4 * modes.width / change.slope(x, modes.centre), 1e-14 * np.abs(x))))
    narrow = cell < 0.5 * np.maximum(np.abs(x), 1)
    corner = (np.floor(x / cell) * cell)[narrow]  # on a binary grid, so that many humps share few edges
    low, high = (density.change.locate(tail.t[0]) for tail in density.tails)
    common = np.vstack([low, np.broadcast_to(_EDGES[:, None], (len(_EDGES), len(low))), high])
    unit = np.hstack([np.tile(np.arange(len(low)), len(common)), modes.unit[narrow], modes.unit[narrow]])
    edge = np.clip(np.hstack([common.ravel(), corner, corner + cell[narrow]]), low[unit], high[unit])
    order = np.lexsort([edge, unit])
    unit, edge = unit[order], edge[order]
    real = (unit[1:] == unit[:-1]) & (edge[1:] > edge[:-1])
    return unit[1:][real], edge[:-1][real], edge[1:][real]


def _refuse_false_cliffs(density: Density, pieces: Pieces) -> None:
    """A density that drops to 0 only because its formula fails there has mass that cannot be seen."""
    gap = np.hstack([True, pieces.start[1:] != pieces.end[:-1], True])
    falls = (pieces.density.min(axis=0) == 0) & (pieces.end - pieces.start < 1e-6)
    before = (pieces.density[0] > _CLIFF) & gap[:-1] | (pieces.density[-1] > _CLIFF) & falls
    after = (pieces.density[-1] > _CLIFF) & gap[1:] | (pieces.density[0] > _CLIFF) & falls
    units, kernel = np.hstack([pieces.owner[before], pieces.owner[after]]), density.kernel
    t = density.change.take(units).place(np.hstack([pieces.start[before] - 1e-9, pieces.end[after] + 1e-9]))
    inside = (t > kernel.low[units]) & (t < kernel.high[units])
    if not inside.any():
        return
    t, units = t[inside], units[inside]
    try:
        with np.errstate(over="raise"):
            failed = np.isnan(kernel.log_density(t, units))
    except FloatingPointError:
        failed = np.ones(len(t), bool)
    if failed.any():
        raise NoPosteriorError(
            int(units[failed.argmax()]),
            f"the log density overflows or is undefined at {round(t[failed.argmax()], 6) + 0:.6g}, "
            "where much of the mass lies. Is the posterior improper, or does the 'support' end there?",
        )
