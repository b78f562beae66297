"""The quantiles that fix a binning, found exactly in one pass over a table that comes in parts.

A sample says roughly where each lies. A part then need only report its values near those places, and count the rest.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from shrinkwise.common.arrays import Array
from shrinkwise.common.order import quantiles
from shrinkwise.empirical.binning import SIZE_MARKS, VALUE_MARKS
from shrinkwise.observations.conditions import Table

_REACH = 6  # standard errors of a sample's quantile, on either side
Counted = tuple[Array, Array]
"""Distinct values, and how many rows have each."""


@dataclass(frozen=True, eq=False)
class Windows:
    """For the precisions and the stabilised values, the two ends of a window about each quantile."""

    edges: list[Array]

    @classmethod
    def plan(cls, sample: Table) -> "Windows":
        def around(column: Array, marks: Sequence[float]) -> Array:
            q = np.array(marks)
            reach = _REACH * np.sqrt(q * (1 - q) / len(sample))
            low, high = quantiles(column, sample.counts, np.clip([q - reach, q + reach], 0, 1))
            return np.maximum.accumulate(np.column_stack([np.nextafter(low, -np.inf), high]).ravel())

        return cls(list(map(around, _columns(sample), (SIZE_MARKS, VALUE_MARKS))))

    def count(self, rows: Table) -> list[Counted]:
        """A value outside the windows is moved up to the next, which keeps the order."""

        def condensed(column: Array, edges: Array) -> Counted:
            place = np.searchsorted(edges, column)
            return _counted(
                np.where(place % 2, column, np.append(edges, np.nextafter(edges[-1], np.inf))[place]), rows.counts
            )

        return list(map(condensed, _columns(rows), self.edges))


def merge_counts(parts: Sequence[list[Counted]]) -> list[Counted]:
    return [_counted(*np.hstack(column)) for column in zip(*parts, strict=True)]


def exact_marks(counted: list[Counted]) -> list[Array]:
    return [quantiles(*column, marks) for column, marks in zip(counted, (SIZE_MARKS, VALUE_MARKS), strict=True)]


def _columns(rows: Table) -> list[Array]:
    return [rows.likelihoods.precision, rows.likelihoods.stabilise(rows.likelihoods.raw)]


def _counted(values: Array, counts: Array | None) -> Counted:
    if counts is None:
        return np.unique(values, return_counts=True)
    distinct, place = np.unique(values, return_inverse=True)
    return distinct, np.bincount(place, counts)
