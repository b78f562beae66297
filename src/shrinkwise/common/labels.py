"""Columns of labels: groups, items and the levels of a covariate."""

import re
from collections.abc import Hashable, Iterator
from datetime import date

import numpy as np

from shrinkwise.common.arrays import Array, ArrayLike, is_missing, name_of
from shrinkwise.common.errors import InputError

GROUP_JOINER = " / "  # between the labels of several columns that together name a group
_MOMENT = re.compile(r"(\d{4}-\d\d-\d\d)[T ](\d\d:\d\d:\d\d)(?:\.0*|(\.\d*?)0*)?")


def factorise(values: ArrayLike, argument: str) -> tuple[list[Hashable], Array]:
    """The distinct labels in sorted order, and each row's position among them. A missing label is None, and last."""
    array = np.array(values, object) if isinstance(values, list | tuple) else np.atleast_1d(np.asarray(values))
    if array.ndim != 1:
        raise InputError(f"'{name_of(values, argument)}' has shape {array.shape}, but should be one column of labels.")
    if array.dtype.kind in "biufmM":
        distinct, codes = np.unique(array, return_inverse=True)
        if array.dtype.kind in "biu":
            return distinct.tolist(), codes
        found = list(distinct)
    else:
        items = array.tolist()
        seen = {item: place for place, item in enumerate(dict.fromkeys(items))}
        found, codes = list(seen), np.fromiter(map(seen.__getitem__, items), np.intp, len(array))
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


def as_text(label: Hashable) -> str:
    """As a file or a database would spell it. A moment has one spelling at any resolution, and midnight is its date."""
    if isinstance(label, bool) or label is None:
        return "" if label is None else str(label).lower()
    text = str(int(label) if isinstance(label, float) and label.is_integer() else label)
    moment = _MOMENT.fullmatch(text)
    return f"{moment[1]} {moment[2]}{moment[3] or ''}".removesuffix(" 00:00:00") if moment else text


def _plain(label: Hashable) -> Hashable:
    """A label as JSON would hold it."""
    if isinstance(label, str):
        return label
    if isinstance(label, date | np.datetime64 | np.timedelta64):
        return None if is_missing(label) else as_text(label)
    label = label.item() if isinstance(label, np.generic) else label
    if is_missing(label):
        return None
    return label if isinstance(label, int | float) else str(label)
