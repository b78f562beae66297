"""Signs that a table is not what the model takes it for."""

from collections.abc import Iterator

import numpy as np

from shrinkwise.common.arrays import Array
from shrinkwise.common.errors import InputError
from shrinkwise.observations.estimates import Estimates
from shrinkwise.observations.proportions import Proportions

_THRESHOLDS = np.array([1.645, 1.96, 2.576, 3.291, 5.451])  # z at p = 0.1, 0.05, 0.01, 0.001 and 5e-8
_FEWEST, _MOST = 10, 4000  # rows that are looked at


def se_comes_from_value(estimates: Estimates) -> bool:
    """Whether the standard errors were computed from the values, which would make any size trend an artefact."""
    step = max(1, len(estimates) // _MOST)
    value, se = _measured(estimates.value[::step], estimates.se[::step])
    if len(value) < _FEWEST or np.ptp(np.log(se)) < 0.01:
        return False
    shuffled = np.random.default_rng(0).permutation(len(value))  # so that tied values come in no order of se
    log_se = np.log(se[shuffled[np.argsort(value[shuffled], kind="stable")]])
    unexplained = np.mean(np.diff(log_se) ** 2) / (2 * log_se.var())
    if unexplained < min(0.01 + 1 / len(value), 0.08):
        return True
    # With unequal sizes, the binomial and Poisson formulas still give themselves away by whole trials or events.
    with np.errstate(all="ignore"):
        return not (se == np.rint(se)).all() and (_whole(value * (1 - value) / se**2) or _whole((value / se) ** 2))


def doubts(estimates: Estimates) -> Iterator[str]:
    """Notes on a selected table, and on zeros that stand for missing cells."""
    zeros = int(((estimates.value == 0) & (estimates.se == 0)).sum())
    if zeros >= 3:
        yield f"{zeros:,} rows have value 0 and se 0. They look like missing cells; if so, give them as missing."
    value, se = _measured(estimates.value, estimates.se)
    if len(z := np.abs(value) / se) < _FEWEST:
        return
    least = z.min()
    at_threshold = ((least > _THRESHOLDS - 0.03) & (least < _THRESHOLDS + 0.03 + 3 / len(z))).any()
    near, next_to = ((z < least + reach).sum() for reach in (0.4, 0.8))
    if at_threshold and near >= max(4, 0.04 * len(z)) and near >= 0.35 * next_to:
        yield (
            f"The table looks selected: every value is at least {least:.2f} standard errors from 0, "
            "many only just. Shrinking it cannot remove the winner's curse; fit all the rows, then select."
        )


def proportion_doubts(proportions: Proportions) -> Iterator[str]:
    """A note on single trials. Rates given as successes would pass for very rare events, so they are refused."""
    successes, trials = proportions.successes, proportions.trials
    if np.fmax.reduce(trials, initial=0) == 1:
        yield "No row has more than one trial, so the table cannot show how much the rows differ. Sum trials by unit."
    elif np.fmax.reduce(successes, initial=0) <= 1 and ((successes > 0) & (successes < 1)).sum() > len(successes) / 2:
        raise InputError("'successes' holds rates between 0 and 1, not counts. Multiply them by the trials.")


def _measured(value: Array, se: Array) -> tuple[Array, Array]:
    usable = np.isfinite(value) & np.isfinite(se) & (se > 0)
    return (value, se) if usable.all() else (value[usable], se[usable])


def _whole(implied: Array) -> bool:
    whole = (implied > 0.5) & (implied < 1e9) & (np.abs(implied - np.rint(implied)) < 0.02)
    return bool(whole.mean() > 0.8 and len(np.unique(np.rint(implied[whole]))) > 4)
