"""Natural cubic splines, and Poisson regression of counts on them."""

from dataclasses import dataclass
from math import perm

import numpy as np
from scipy import special

from shrinkwise.common.arrays import Array
from shrinkwise.common.errors import InputError
from shrinkwise.empirical.newton import maximise

MOST_DF = 30
_FAINT = 1e-6  # added to every count, so that a run of empty bins cannot pull the fit to minus infinity


@dataclass(frozen=True, eq=False)
class NaturalSpline:
    """Curves that are cubic between ascending `knots` and straight beyond them: one fewer than there are knots."""

    knots: Array

    def __call__(self, x: Array, derivative: int = 0) -> Array:
        """Shape (points, curves). The constant is left out."""
        span = self.knots[-1] - self.knots[0]
        x, knots = (x[:, None] - self.knots[0]) / span, (self.knots - self.knots[0]) / span
        cubes = perm(3, derivative) * np.maximum(x - knots, 0) ** (3 - derivative)
        parabolas = (cubes[:, :-1] - cubes[:, -1:]) / (1 - knots[:-1])
        line = (x, np.ones_like(x), np.zeros_like(x))[derivative]
        return np.hstack([line, parabolas[:, :-1] - parabolas[:, -1:]]) / span**derivative


def check_df(df: int, argument: str) -> int:
    if not (2 <= df <= MOST_DF and df == int(df)):
        raise InputError(f"'{argument}' must be a whole number from 2 to {MOST_DF}, not {df}.")
    return int(df)


def orthonormal(columns: Array) -> tuple[Array, Array]:
    """Orthonormal columns with the same span, and the matrix that makes them from the given ones."""
    lengths = np.maximum(np.linalg.norm(columns, axis=0), 1e-300)
    basis, sizes, axes = np.linalg.svd(columns / lengths, full_matrices=False)
    kept = sizes > 1e-10 * sizes[0]
    return basis[:, kept], axes[kept].T / sizes[kept] / lengths[:, None]


@dataclass(frozen=True, eq=False)
class PoissonFit:
    """log E counts = design @ coefficients + offset, by maximum likelihood."""

    coefficients: Array
    deviance: float
    spare: int
    """The bins, less the coefficients."""

    @classmethod
    def of(cls, design: Array, counts: Array, offset: Array | float = 0.0) -> "PoissonFit":
        (basis, back), counts = orthonormal(design), counts + _FAINT

        def log_likelihood(point: Array) -> tuple[float, Array, Array]:
            expected = np.exp(logs := basis @ point + offset)
            return counts @ logs - expected.sum(), (counts - expected) @ basis, -(basis.T * expected) @ basis

        root = np.sqrt(counts + 0.1)
        start = np.linalg.lstsq(basis * root[:, None], (np.log(counts + 0.1) - offset) * root)[0]
        with np.errstate(all="ignore"):  # a step that overflows is refused
            peak = maximise(log_likelihood, start, longest=np.full(len(start), np.inf), tolerance=1e-9, steps=200)
        saturated = (special.xlogy(counts, counts) - counts).sum()
        return cls(back @ peak.point, 2 * (saturated - peak.value), len(counts) - len(start))


def best_by_bic(fits: list[PoissonFit], rows: float) -> int:
    """The place of the best of these fits. Scatter that even the last one leaves, as rounding causes, is discounted."""
    scatter = max(1.0, fits[-1].deviance / max(fits[-1].spare, 1))
    return int(np.argmin([fit.deviance / scatter - fit.spare * np.log(rows + 1) for fit in fits]))
