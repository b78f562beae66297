"""Work on a posterior one block of units at a time, at points that broadcast against the units."""

from collections.abc import Callable
from typing import Any, Protocol

import numpy as np

from shrinkwise.common.arrays import Array, ArrayLike, refuse
from shrinkwise.common.errors import InputError
from shrinkwise.common.threads import blocks, thread_map

_POINTS = 2**14  # at once


class Units(Protocol):
    @property
    def block_size(self) -> int: ...
    def __len__(self) -> int: ...


def map_units(units: Units, work: Callable[[slice], Array], leading: tuple[int, ...] = ()) -> Array:
    """Join `work(rows)`, of shape (*leading, units), over blocks. Infinities and NaNs are the work's to handle."""
    if not len(units):
        return np.zeros((*leading, 0))
    with np.errstate(all="ignore"):
        return np.concatenate(thread_map(work, blocks(len(units), units.block_size)), axis=-1)


def map_points(
    units: Units, prepare: Callable[[slice], Any], method: Callable[[Any, Array, Array], Array], points: ArrayLike
) -> Array:
    """`method(prepare(rows), points, units)` on flat arrays, which say each point's unit within the block."""
    points, shape = against_units(points, len(units))

    def work(rows: slice) -> Array:
        block, flat = prepare(rows), points[:, rows].ravel()
        owners = np.tile(np.arange(rows.stop - rows.start), len(points))
        results = [method(block, flat[part], owners[part]) for part in blocks(len(flat), _POINTS)]
        return np.concatenate(results).reshape(len(points), -1)

    return map_units(units, work).reshape(shape) if points.size else np.zeros(shape)


def must_exist(values: Array, name: str, cause: str) -> Array:
    """The values, whose last axis is the units, if all are finite."""
    if not np.isfinite(values).all():
        bad = np.atleast_1d(~np.isfinite(values).reshape(-1, values.shape[-1]).all(axis=0))
        refuse(bad, f"{name} does not exist", lambda _: "infinite or undefined", cause)
    return values


def broadcast_shape(shape: tuple[int, ...], units: int) -> tuple[int, ...]:
    try:
        return np.broadcast_shapes(shape, (units,))
    except ValueError:
        raise InputError(
            f"An array of shape {shape} does not broadcast against {units:,} units. "
            "To use every point with every unit, pass a column, such as points[:, None]."
        ) from None


def against_units(points: ArrayLike, units: int) -> tuple[Array, tuple[int, ...]]:
    """Points as an array of shape (points, units), and the shape that the result should have."""
    points = np.asarray(points, float)
    shape = broadcast_shape(points.shape, units)
    return np.broadcast_to(points, shape).reshape(-1 if units else int(np.prod(shape[:-1])), units), shape
