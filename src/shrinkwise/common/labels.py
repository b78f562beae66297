"""Columns of labels: groups, items and the levels of a covariate."""

from collections.abc import Hashable, Iterator

import numpy as np

from shrinkwise.common.arrays import Array, ArrayLike, is_missing, name_of
from shrinkwise.common.errors import InputError

GROUP_JOINER = " / "  # between the labels of several columns that together name a group


def factorise(values: ArrayLike, argument: str) -> tuple[list[Hashable], Array]:
    """The distinct labels in sorted order, and each row's position among them. A missing label is None, and last."""
    array = np.array(values, object) if isinstance(values, list | tuple) else np.atleast_1d(np.asarray(values))
    if array.ndim != 1:
        raise InputError(f"'{name_of(values, argument)}' has shape {array.shape}, but should be one column of labels.")
    if array.dtype.kind in "biuf":
        distinct, codes = np.unique(array, return_inverse=True)
        found = distinct.tolist()
    else:
        seen: dict[Hashable, int] = {}
        items = (array.astype(str) if array.dtype.kind in "mM" else array).tolist()
        codes = np.fromiter((seen.setdefault(item, len(seen)) for item in items), np.intp, len(array))
        found = list(seen)
    found = [_plain(label) for label in found]
    levels = sorted(set(found), key=lambda label: (label is None, isinstance(label, str), label))
    position = {label: index for index, label in enumerate(levels)}
    return levels, np.array([position[label] for label in found], np.intp)[codes]


def rows_by_code(codes: Array) -> Iterator[tuple[int, Array]]:
    """Each non-negative code that occurs, and its ascending positions."""
    order, counts = np.argsort(codes, kind="stable"), np.bincount(codes)
    ends = np.cumsum(counts)
    for code in np.flatnonzero(counts):
        yield int(code), order[ends[code] - counts[code] : ends[code]]


def _plain(label: Hashable) -> Hashable:
    """A label as JSON would hold it."""
    if isinstance(label, str):
        return label
    label = label.item() if isinstance(label, np.generic) else label
    if is_missing(label):
        return None
    return label if isinstance(label, int | float) else str(label)
