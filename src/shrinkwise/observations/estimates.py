"""Estimates with standard errors."""

from typing import Any

import numpy as np
from scipy import special

from shrinkwise.common.arrays import Array, ArrayLike, check_level, columns, name_of, numbers, refuse
from shrinkwise.common.errors import InputError
from shrinkwise.observations.measured import Measured, Scale, zero_unless
from shrinkwise.observations.normal_noise import EXACT, NormalLikelihoods, StudentLikelihoods
from shrinkwise.observations.roles import or_described

LARGEST = 1e100  # beyond this, squares overflow


class Estimates(Measured):
    """value ~ Normal(theta, se), or theta + se * t(df) where `df` is given.

    An se of 0 means that the value is exact; an infinite one, that it says nothing. A missing df means normal noise.
    """

    kind = "estimates"
    columns = ("value", "se")
    size_name = "se"

    value: Array
    se: Array
    df: Array | None
    _limits: Array | None = None
    """Each row's value, limits and level as given, where the scale was only guessed from them."""

    def __init__(self, value: ArrayLike, se: ArrayLike, df: ArrayLike | None = None) -> None:
        value_name, se_name, df_name = name_of(value, "value"), name_of(se, "se"), name_of(df, "df")
        value, se, *rest = columns(value=value, se=se, **({} if df is None else {"df": df}))
        refuse(se < 0, f"'{se_name}' is negative", se, f"Are '{value_name}' and '{se_name}' swapped?")
        cause = "Is it the log of 0, or a ratio over 0? Give such rows as missing."
        refuse((np.abs(value) > LARGEST) & (se < np.inf), f"'{value_name}' is infinite or beyond 1e100", value, cause)
        value_or_0, se_or_0 = zero_unless(usable := np.isfinite(value) & (se < LARGEST), value, se)
        precision = np.square(se_or_0)
        np.divide(usable, np.maximum(precision, 1 / EXACT, out=precision), out=precision)
        likelihoods = NormalLikelihoods(value_or_0, precision)
        if df is not None:
            df = rest[0]
            refuse(df <= 0, f"'{df_name}' is not positive", df, "Is it the sample size less the fitted parameters?")
            if np.isfinite(df).any():
                likelihoods = StudentLikelihoods(value_or_0, precision, np.where(np.isnan(df), np.inf, df))
        self._set(value=value, se=se, df=df, likelihoods=likelihoods)

    @classmethod
    def from_samples(cls, draws: ArrayLike, sd: float | None = None) -> "Estimates":
        """One unit: the mean of `draws`. Without a known `sd` the noise is Student's t."""
        draws = numbers(draws, "draws")
        refuse(~np.isfinite(draws), "'draws' is missing or infinite", draws, "Leave those draws out.")
        if len(draws) == 0 or (sd is None and np.ptp(draws) == 0):
            raise InputError("'draws' needs two different values, or one value and a known 'sd'.")
        if sd is None:
            return cls(draws.mean(), draws.std(ddof=1) / np.sqrt(len(draws)), len(draws) - 1)
        return cls(draws.mean(), sd / np.sqrt(len(draws)))

    @classmethod
    @or_described
    def from_limits(
        cls,
        value: ArrayLike,
        low: ArrayLike,
        high: ArrayLike,
        *,
        level: float = 0.95,
        log: bool | None = None,
        df: ArrayLike | None = None,
    ) -> "Estimates":
        """Estimates given by their confidence limits at `level`.

        With `log`, they are shrunk as logarithms and given back as ratios. By default that happens when the
        limits are clearly more symmetric in logs.
        """
        value_name, low_name, high_name = name_of(value, "value"), name_of(low, "low"), name_of(high, "high")
        value, low, high, freedom = columns(value=value, low=low, high=high, df=np.inf if df is None else df)
        refuse(
            low > high,
            f"'{low_name}' exceeds '{high_name}'",
            lambda row: f"{low[row]:g} > {high[row]:g}",
            "Are the two columns swapped?",
        )
        rounding = 0.05 * (high - low)
        refuse(
            (value < low - rounding) | (value > high + rounding),
            f"'{value_name}' lies outside its limits",
            lambda row: f"{value[row]:g} is not in {low[row]:g} to {high[row]:g}",
            "Are the three columns on the same scale?",
        )
        limits = np.column_stack([value, low, high, np.full(len(low), level)]) if log is None else None
        notes: tuple[str, ...] = ()
        if _look_like_ratios(value, low, high) if log is None else log:
            refuse(low < 0, f"'{low_name}' is negative", low, "Only ratios can be shrunk as logs.")
            with np.errstate(divide="ignore"):  # a limit of 0 becomes an infinite se
                value, low, high = np.log(value), np.log(low), np.log(high)
            reason = "The limits are symmetric in logs, so the" if log is None else "The"
            notes = (f"{reason} values were shrunk as logs and given back as ratios; 'shrunk' is a geometric mean.",)
        upper = (1 + check_level(level)) / 2
        reach = (
            np.where(freedom < np.inf, special.stdtrit(freedom, upper), special.ndtri(upper))
            if df is not None
            else special.ndtri(upper)
        )
        with np.errstate(invalid="ignore"):
            estimates = cls(np.where(np.isinf(value), np.nan, value), (high - low) / (2 * reach), df)
        estimates._set(scale=Scale(log=bool(notes)), notes=notes, _limits=limits)
        return estimates

    def conformed(self, fitted: "Estimates") -> "Estimates":
        """A few limits may not show whether they are of ratios, so the fitted rows settle it."""
        if self._limits is None or self.scale == fitted.scale or not len(self):
            return super().conformed(fitted)
        value, low, high, level = self._limits.T
        return Estimates.from_limits(value, low, high, level=level[0], log=fitted.scale.log, df=self.df)

    @property
    def size(self) -> Array:
        return self.se

    @property
    def raw(self) -> Array:
        return np.exp(self.value) if self.scale.log else self.value

    @property
    def saved_options(self) -> dict[str, Any]:
        return {} if self.df is None else {"df": []}

    def precision_at(self, size: Array) -> Array:
        return 1 / np.maximum(size**2, 1 / EXACT)

    def size_at(self, precision: Array) -> Array:
        return 1 / np.sqrt(precision)


def _look_like_ratios(value: Array, low: Array, high: Array) -> bool:
    """Whether the values lie much nearer the geometric middle of their limits than the plain one."""
    usable = (low > 0) & (low < high) & (high < np.inf) & (value > 0)
    if (low < 0).any() or not usable.any():
        return False
    value, low, high = value[usable], low[usable], high[usable]
    off_plain, off_log = (
        np.mean(np.abs(value - middle) / (high - low)) for middle in ((low + high) / 2, np.sqrt(low * high))
    )
    return bool(off_log < 0.5 * off_plain)
