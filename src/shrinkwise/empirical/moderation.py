"""Standard errors on few degrees of freedom, shrunk toward each other as in limma (Smyth 2004).

Each row's true squared se is taken to come from a scaled inverse chi-squared distribution, which is fitted to the
mean and variance of the log squared errors. Given its own se, a row's noise is then exactly Student's t, with a
pooled se and more degrees of freedom.
"""

from collections.abc import Hashable
from dataclasses import dataclass

import numpy as np
from scipy import optimize, special

from shrinkwise.common.arrays import Array
from shrinkwise.common.wording import number
from shrinkwise.empirical.prior import rows_by_code
from shrinkwise.empirical.regression.covariates import Labels
from shrinkwise.observations.estimates import Estimates
from shrinkwise.observations.measured import Measured

FEW_DF = 50
FEWEST_ROWS = 20
_TOO_ALIKE = 0.25  # errors that vary less than this share of what sampling alone would give were not sampled
_LEAST = 1e-5  # a squared se below this share of the median counts as that much, since rounding can make it 0


@dataclass(frozen=True)
class Errors:
    """What other rows say of a row's se: as much as `df` degrees of freedom that give se ** 2 = `variance`.

    That is for a row whose own log df is `log_df`. Larger samples have smaller errors, by the power `slope` of df.
    """

    df: float
    variance: float
    log_df: float
    slope: float

    @classmethod
    def of(cls, se: Array, df: Array, counts: Array) -> "Errors | None":
        if (rows := counts.sum()) < FEWEST_ROWS or not se.any():
            return None
        logs = np.log(np.maximum(se**2, _LEAST * np.median(se[se > 0]) ** 2))
        levels, level = np.unique(df / 2, return_inverse=True)
        sampling = np.average(special.polygamma(1, levels)[level], weights=counts)
        if np.cov(logs, aweights=counts, ddof=0) < _TOO_ALIKE * sampling:
            return None
        logs -= (special.digamma(levels) - np.log(levels))[level]
        mean, log_df = np.average([logs, np.log(df)], axis=1, weights=counts)
        size = np.log(df) - log_df
        slope = (counts * size) @ (logs - mean) / ((counts * size) @ size + 1)
        spread = counts @ (logs - mean - slope * size) ** 2 / (rows - 1)
        # A table cannot show that the true errors are more alike than its own sampling noise.
        excess = max(spread - sampling, sampling * np.sqrt(2 / rows))
        half = optimize.brentq(lambda x: special.polygamma(1, x) - excess, 1e-4, 2 / excess + 2)
        return cls(2 * half, float(np.exp(mean + special.digamma(half)) / half), float(log_df), float(slope))

    def moderate(self, se: Array, df: Array) -> tuple[Array, Array]:
        expected = self.variance * np.exp(self.slope * (np.log(df) - self.log_df))
        return np.sqrt((self.df * expected + df * se**2) / (self.df + df)), self.df + df


@dataclass(frozen=True)
class Moderation:
    """The errors of each group that is large enough, and last those of the whole table."""

    groups: list[Hashable]
    errors: list[Errors]

    @classmethod
    def learn(cls, observations: Measured, by: Labels | None, counts: Array | None) -> "Moderation | None":
        """None unless many rows have standard errors that were estimated on few degrees of freedom."""
        if not isinstance(observations, Estimates) or observations.df is None:
            return None
        se, df, rows = observations.se, observations.df, _estimated(observations)
        counts = np.ones(len(se)) if counts is None else counts
        if (pooled := Errors.of(se[rows], df[rows], counts[rows])) is None:
            return None
        own = {}
        if by is not None:
            for code, places in rows_by_code(by.codes[rows]):
                if errors := Errors.of(*(column[rows[places]] for column in (se, df, counts))):
                    own[by.levels[code]] = errors
        return cls(list(own), [*own.values(), pooled])

    def __call__(self, observations: Measured, by: Labels | None) -> Measured:
        """The same rows, with moderated se and df."""
        if not isinstance(observations, Estimates) or observations.df is None:
            return observations
        se, df, rows = observations.se.copy(), observations.df.copy(), _estimated(observations)
        known = {group: place for place, group in enumerate(self.groups)}
        codes = np.full(len(rows), -1) if by is None else by.take(rows).positions(known)
        for place, places in rows_by_code(codes % len(self.errors)):
            some = rows[places]
            se[some], df[some] = self.errors[place].moderate(se[some], df[some])
        return observations.replaced(**vars(Estimates(observations.value, se, df)))

    @property
    def note(self) -> str:
        pooled = self.errors[-1]
        common = f"{number(np.sqrt(pooled.variance))}, which is worth {number(pooled.df, 2)} more"
        return (
            "The standard errors rest on few degrees of freedom, so each was pulled toward "
            f"{'those of its group' if self.groups else common}."
        )


def _estimated(estimates: Estimates) -> Array:
    assert estimates.df is not None
    return np.flatnonzero((estimates.readings.precision > 0) & (estimates.df < FEW_DF))
