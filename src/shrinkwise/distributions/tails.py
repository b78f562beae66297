"""Beyond the last point that is integrated, a density is taken to fall as a power of the distance.

The power tells whether an integral exists, and accounts for the mass at a pole that floats cannot reach.
"""

from dataclasses import dataclass, fields, replace

import numpy as np

from shrinkwise.common.arrays import Array

_SPACING = 16.0 ** np.arange(3)[:, None]  # the ratios of the distances from which a power is read
_NEAREST = 1e-60  # to a finite end, as a share of the centre's distance
_SLOWEST = 1e-6  # a lower power cannot be told from a divergence
_SLOW, _DRIFT = 0.1, 5e-3  # nor can a slow one that changes by more than this share, as that of 1 / (t log t) does


@dataclass(frozen=True, eq=False)
class Tail:
    """One tail of each unit. Distances are from `origin`: the end of the support if finite, or else the centre.

    `t` holds the last point and two further in, and `height` the density times the distance: shape (3, units).
    """

    origin: Array
    t: Array
    height: Array

    @staticmethod
    def points(end: Array, centre: Array, reach: Array) -> tuple[Array, Array]:
        """The origin and the points of the tail toward `end`. An infinite one starts `reach` from the centre."""
        if np.isinf(end).all():
            return centre, centre + np.sign(end) * reach / _SPACING
        nearest = np.maximum(_NEAREST * np.abs(centre - end), 2 * np.abs(np.spacing(end)))
        return end, end + np.sign(centre - end) * nearest * _SPACING

    def holding(self, mass: Array) -> "Tail":
        """With the power that gives it a mass that is known."""
        steps = np.abs(np.log((self.t - self.origin) / (self.t[0] - self.origin)))
        height = self.height[0] * np.exp(steps * self.height[0] / mass)
        return replace(self, height=np.where((mass > 1e-100) & np.isfinite(height).all(axis=0), height, self.height))

    def take(self, units: Array) -> "Tail":
        return Tail(*(getattr(self, field.name)[..., units] for field in fields(self)))

    @property
    def log_spacing(self) -> Array:
        """Positive for a tail that runs to infinity."""
        return np.log((self.t[0] - self.origin) / (self.t[1] - self.origin))

    def power(self) -> Array:
        """How fast the height falls with the log of the distance."""
        return self._powers(self.height)[0]

    def _powers(self, heights: Array) -> Array:
        spacings = np.abs(np.diff(np.log(np.abs(self.t - self.origin)), axis=0))
        return np.where(heights[0] != 0, np.log(np.abs(heights[1:] / heights[:-1])) / spacings, np.inf)

    def integral(self, factor: Array | float = 1.0) -> Array:
        """Over the tail, of the density times a function with the values `factor` at `t`. Infinite if it diverges."""
        heights = np.where(self.height > 0, self.height * factor, 0)
        power, inner = self._powers(heights)
        converges = (power > _SLOW) | ((power > _SLOWEST) & (np.abs(inner - power) < _DRIFT * power))
        return np.where(converges, heights[0] / power, heights[0] * np.inf)

    def beyond(self, t: Array) -> Array:
        """The mass further out than t, or all of the tail's for a t further in."""
        steps = np.log(np.maximum((t - self.origin) / (self.t[0] - self.origin), 0)) * np.sign(self.log_spacing)
        return self.integral() * np.where(steps > 0, np.exp(-self.power() * steps), 1)

    def leaving(self, mass: Array) -> Array:
        """The point that has `mass` beyond it."""
        steps = np.where(mass > 0, np.log(self.integral() / mass) / self.power(), np.inf)
        return self.origin + (self.t[0] - self.origin) * np.exp(steps * np.sign(self.log_spacing))
