"""Sentences on a comparison: whether the schools agree, and whether their shared model can be trusted."""

from collections.abc import Mapping

import numpy as np
from scipy import special

from shrinkwise.common.arrays import Array
from shrinkwise.common.wording import percent
from shrinkwise.frequentist.comparison import BAYES, NO_MODEL, Method
from shrinkwise.frequentist.interval import Interval
from shrinkwise.sampling.normal_moments import moments_of

AGREEING_GAP = 0.1
MISFIT_CHANCE = 0.001


def verdict(intervals: Mapping[str, Interval], methods: Mapping[str, Method]) -> tuple[bool | None, str]:
    """Whether the schools agree, judged by the most exact method of each under the same model, and why.

    They agree if both limits are within a tenth of the wider interval.
    """
    bayes = next((name for name, method in methods.items() if method.school == BAYES), None)
    if bayes is None:
        return None, "No Bayesian method applies here, so the schools cannot be compared."
    model = methods[bayes].model
    rivals = (name for name, method in methods.items() if method.school != BAYES and method.model == model)
    rival = intervals[next(rivals)]
    if not np.isfinite(rival).all():
        reason = "the frequentist interval is unbounded, and only the prior bounds Jeffreys'"
        return False, f"The schools disagree: {reason}."
    gap = _gap(intervals[bayes], rival)
    setting = "with no model" if model == NO_MODEL else f"under the {model} model"
    rest = "" if model == NO_MODEL else f" {_without_model(intervals['bca'], rival)}"
    if gap <= AGREEING_GAP:
        return True, f"The schools agree: {setting} their limits differ by {_share(gap)} of the width.{rest}"
    return False, (
        f"The schools disagree: {setting} the Bayes interval is {_direction(intervals[bayes], rival)} than the "
        f"frequentist one, with a limit moved by {_share(gap)} of the width.{rest}"
    )


def misfit_note(tables: tuple[Array, ...], model: str) -> tuple[str, ...]:
    """A warning if the data plainly contradict the model that most of the methods share."""
    chance = {"normal": _normal_chance, "Poisson": _poisson_chance}.get(model)
    if chance is None or min(map(chance, tables)) >= MISFIT_CHANCE:
        return ()
    return (f"The data do not look {model}. Where the intervals differ, prefer one that uses no model.",)


def misses_note(simulations: int, level: float) -> str:
    """How to read the simulated misses."""
    tail = (1 - level) / 2
    return (
        f"'Too high' and 'too low' are the shares of {simulations:,} data sets from the fitted model whose interval "
        f"lay wholly above or below the truth. Each should be {percent(tail)}, give or take "
        f"{2 * np.sqrt(tail * (1 - tail) / simulations):.1%}."
    )


def _without_model(free: Interval, modelled: Interval) -> str:
    gap = _gap(free, modelled)
    if gap <= AGREEING_GAP:
        return "Dropping the model changes little."
    return f"Without the model the interval is {_direction(free, modelled)}, with a limit moved by {_share(gap)}."


def _gap(interval: Interval, reference: Interval) -> float:
    """The larger difference between limits, as a share of the wider interval."""
    width = max(interval.high - interval.low, reference.high - reference.low)
    if not 0 < width < np.inf:
        return float(interval != reference)
    return float(np.abs(np.subtract(interval, reference)).max() / width)


def _direction(interval: Interval, reference: Interval) -> str:
    low, high = np.subtract(interval, reference)
    if low * high > 0:
        return "higher" if low > 0 else "lower"
    return "wider" if high > low else "narrower"


def _share(gap: float) -> str:
    return "under 1%" if gap < 0.01 else f"{gap:.0%}"


def _normal_chance(table: Array) -> float:
    """The p-value of the most skewed or heavy-tailed column (Jarque and Bera), allowing for the number of columns.

    Its chi-square law is too eager in small samples, which the small `MISFIT_CHANCE` offsets.
    """
    mean, covariance = moments_of(table)
    standard = (table - mean) / np.sqrt(np.diag(covariance))
    skew, excess = (standard**3).mean(axis=0), (standard**4).mean(axis=0) - 3
    return float(special.chdtrc(2, len(table) * (skew**2 / 6 + excess**2 / 24)).min() * table.shape[1])


def _poisson_chance(table: Array) -> float:
    """The p-value of the counts' dispersion."""
    return float(special.chdtrc(len(table) - 1, len(table) * table.var() / table.mean())) if table.any() else 1.0
