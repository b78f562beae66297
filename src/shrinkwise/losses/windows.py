"""The most probable window of a given width."""

from dataclasses import dataclass

import numpy as np
from scipy import special

from shrinkwise.common.arrays import Array
from shrinkwise.losses.belief import Rule
from shrinkwise.losses.search import Scan, distinct, lowest

_HAIR = 1e-12  # keeps a point mass on the edge of a window inside it, in spite of rounding
_MOST_HALVINGS = 12
_MOST_OPEN = 32  # gaps of one unit that are halved at once


@dataclass(frozen=True)
class Windows:
    """Windows that extend `reach` on each side of their centres."""

    rule: Rule
    reach: float

    def best(self, count: int) -> Array:
        """Each unit's best centre, from a scan of about `count` candidates and more where they are needed."""
        points, marks = self.rule.points, self.rule.landmarks(count)
        edge = self.reach * (1 - _HAIR) - np.abs(np.spacing(points))
        best = lowest(self._curves, self._scan(np.vstack([marks, points + edge, points - edge])), outward=True)
        # Windows tie if they hold the same point masses, or everything. Take the one centred on what it holds.
        contents, units = points if len(points) else marks, np.arange(len(best))
        held = np.abs(contents - best) <= self.reach
        centred = (np.where(held, contents, np.inf).min(axis=0) + np.where(held, contents, -np.inf).max(axis=0)) / 2
        centred = np.where(held.any(axis=0), centred, best)
        return np.where(self._curves(units, centred) <= self._curves(units, best), centred, best)

    def _scan(self, candidates: Array) -> Scan:
        """Halve every gap that is wide enough to hide a dip, and could hold a better window than any so far.

        No centre in a gap misses less than what lies below the left end's window and above the right end's.
        """
        unit, x = distinct(candidates)
        below, above = self._outside(unit, x)
        parts, least = [(unit, x, _log_odds(below + above))], np.ones(candidates.shape[1])
        np.minimum.at(least, unit, below + above)
        gaps = np.stack([x[:-1], x[1:], below[:-1], above[1:]])[:, unit[1:] == unit[:-1]]
        unit = unit[1:][unit[1:] == unit[:-1]]
        for _ in range(_MOST_HALVINGS):
            doubtful = (gaps[1] - gaps[0] > self.rule.detail[unit]) & (gaps[2] + gaps[3] < least[unit])
            doubtful &= np.bincount(unit[doubtful], minlength=len(least))[unit] <= _MOST_OPEN
            if not doubtful.any():
                break
            unit, (left, right, under_left, over_right) = unit[doubtful], gaps[:, doubtful]
            middle = (left + right) / 2
            below, above = self._outside(unit, middle)
            parts.append((unit, middle, _log_odds(below + above)))
            np.minimum.at(least, unit, below + above)
            gaps = np.hstack([[left, middle, under_left, above], [middle, right, below, over_right]])
            unit = np.tile(unit, 2)
        return Scan.merged(parts)

    def _outside(self, units: Array, centre: Array) -> tuple[Array, Array]:
        """The chances below a window and above it."""
        low, high = np.nextafter(centre - self.reach, -np.inf), centre + self.reach
        return self.rule.cdf(low, units), self.rule.sf(high, units)

    def _curves(self, units: Array, centre: Array) -> Array:
        return _log_odds(np.add(*self._outside(units, centre)))


def _log_odds(miss: Array) -> Array:
    """These keep their digits for a wide window and for a narrow one."""
    return special.logit(np.clip(miss, 1e-320, 1 - 1e-16))
