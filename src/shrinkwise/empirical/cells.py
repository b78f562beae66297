"""The weighted rows that a prior is fitted to."""

from dataclasses import dataclass, field, fields, replace
from functools import cached_property

import numpy as np

from shrinkwise.common.arrays import Array, Rows
from shrinkwise.observations.readings import Readings


@dataclass(frozen=True, eq=False)
class Placement:
    """Where rows stand on the link scale, beside the typical row. Each field has length 1 or one entry a row."""

    size: Array
    """The log precision, which size trends follow."""
    offset: Array = field(default_factory=lambda: np.zeros(1))
    """How far covariates and groups move the prior."""
    log_scale: Array = field(default_factory=lambda: np.zeros(1))
    """How much a group stretches it."""
    doubt: Array = field(default_factory=lambda: np.zeros(1))
    """The variance of the offset."""

    def take(self, rows: Rows) -> "Placement":
        parts = (getattr(self, item.name) for item in fields(self))
        return Placement(*(part if len(part) == 1 else part[rows] for part in parts))

    @property
    def is_plain(self) -> bool:
        """Whether size alone tells the rows apart."""
        return not (self.offset.any() or self.log_scale.any() or self.doubt.any())


@dataclass(frozen=True, eq=False)
class Cells:
    """Rows that each stand for `counts` rows of the table."""

    readings: Readings
    counts: Array
    placement: Placement
    blurred: Array
    """True where the rows behind a cell are far more precise than its bin is wide."""

    @classmethod
    def of_rows(cls, readings: Readings, counts: Array | None = None, placement: Placement | None = None) -> "Cells":
        counts = np.ones(len(readings)) if counts is None else counts
        return cls(readings, counts, placement or Placement(np.log(readings.precision)), np.zeros(len(readings), bool))

    def __len__(self) -> int:
        return len(self.counts)

    @cached_property
    def total(self) -> float:
        return float(self.counts.sum())


def moved(readings: Readings, start: Array, end: Array) -> Readings:
    """Rows whose prior is centred on the link `start`, as they would read if it were centred on `end`.

    They keep their score and their information. That is exact for estimates and counts, and close for proportions.
    """
    family = readings.family
    before, after = family.from_link(start, np.zeros(1)).centre, family.from_link(end, np.zeros(1)).centre
    if not readings.shift_is_exact:  # successes and failures are weighted apart, so that none of either stays none
        successes, failures = readings.raw * (1 - before) / (1 - after), (1 - readings.raw) * before / after
        trials = successes + failures
        return replace(readings, raw=successes / trials, precision=readings.precision * trials)
    stretch = family.slope(after) / family.slope(before)
    raw = np.clip(after + stretch * (readings.raw - before), *family.support)
    return replace(readings, raw=raw, precision=readings.precision / stretch)
