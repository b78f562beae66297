"""Intervals, as a terminal shows them."""

from dataclasses import dataclass

import numpy as np
from rich.text import Text

from shrinkwise.common.arrays import Array

RAW, SHRUNK, LINE, BEYOND = "○", "●", "─", "<>"


@dataclass(frozen=True)
class Strip:
    """A forest plot in characters: one row's interval, its shrunk value and its raw one, between `start` and `end`."""

    start: float
    end: float
    width: int

    def draw(self, raw: float, shrunk: float, low: float, high: float) -> Text:
        cells = [(" ", "")] * self.width
        for place in range(self._place(low), self._place(high) + 1):
            cells[place] = LINE, "cyan"
        cells[self._place(raw)] = RAW if self.start <= raw <= self.end else BEYOND[raw > self.end], "yellow"
        cells[self._place(shrunk)] = SHRUNK, "bold cyan"
        return Text.assemble(*cells)

    def _place(self, value: float) -> int:
        share = (value - self.start) / (self.end - self.start) if self.end > self.start else 0.5
        return round(float(np.clip(np.nan_to_num(share), 0, 1)) * (self.width - 1))

    @classmethod
    def around(cls, low: Array, high: Array, raw: Array, width: int) -> "Strip":
        """All the intervals, and the raw values that are not so far off as to squash them."""
        start, end = low.min(), high.max()
        near = raw[(raw >= start - (end - start)) & (raw <= end + (end - start))]
        return cls(float(near.min(initial=start)), float(near.max(initial=end)), width)


def legend() -> Text:
    return Text.assemble((RAW, "yellow"), " raw ", (SHRUNK, "cyan"), " shrunk")
