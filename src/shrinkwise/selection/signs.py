"""Which side of a null each unit is on, and how often such claims are wrong.

A claim is wrong if the truth is on the other side, or exactly at the null. Only a prior with a spike there can say
how often that is, so one is fitted for the purpose, whatever family gave the estimates.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from shrinkwise.common.arrays import Array, check_level
from shrinkwise.common.order import quantiles
from shrinkwise.common.threads import single_blas_thread
from shrinkwise.common.wording import plural
from shrinkwise.distributions.mixture import Mixture
from shrinkwise.empirical.finite import Problem
from shrinkwise.empirical.learn import Learner, informative_rows
from shrinkwise.empirical.model import Model, Table
from shrinkwise.empirical.named.spikes import SpikeAndMixture, fitted_null
from shrinkwise.empirical.prior import rows_by_code
from shrinkwise.empirical.regression.covariates import Covariates
from shrinkwise.observations.measured import Measured, Scale
from shrinkwise.observations.normal_noise import EXACT

_FEWEST_ROWS, _LEAST_SHARE = 20, 0.005  # of a group that may get a prior of its own
_CLEAR_GAIN = 5.0  # in log likelihood, beyond the log of the number of groups tried
_UNSUPPORTED = 0.1  # the rows that a component is worth when no other row supports it
_SIZE_CUTS = [0.25, 0.5, 0.75]


@dataclass(frozen=True, eq=False, repr=False)
class Signs:
    """Each array has one entry a row, and NaN for a row without data."""

    sign: Array
    """1 where the truth is more probably above the null than below it, and otherwise -1."""
    false_sign_rate: Array
    """The chance that the truth is not on that side."""
    rows: Table

    @cached_property
    def s_value(self) -> Array:
        """The expected share of errors among the rows of the same group that are at least as sure."""
        values, by = np.full(len(self.rows), np.nan), self.rows.by
        counts = np.ones(len(values)) if self.rows.counts is None else self.rows.counts
        rated = np.flatnonzero(~np.isnan(self.sign))
        for _, places in [(0, slice(None))] if by is None else rows_by_code(by.codes[rated]):
            values[rated[places]] = running_mean(self.false_sign_rate[rated[places]], counts[rated[places]])
        return values

    def discoveries(self, error_rate: float = 0.1) -> Array:
        """A mask of the largest list, in each group, whose expected share of errors is at most `error_rate`."""
        return self.s_value <= check_level(error_rate, "error_rate")

    def __repr__(self) -> str:
        above, below = (int((self.sign[self.discoveries()] == side).sum()) for side in (1, -1))
        found = f"{above:,} above the null and {below:,} below"
        return f"Signs of {plural(len(self.sign), 'row')}: at an error rate of 0.1, {found}"


def signs(like: Measured, table: Table, null: float | None) -> Signs:
    """For rows of this kind. Covariates are not used."""
    null, readings = fitted_null(like, null), table.readings
    table = replace(table, covariates=Covariates({}), nominal=None)
    above, below = 1.0 * (readings.raw <= null), 1.0 * (readings.raw >= null)  # the errors of exact rows
    noisy = np.flatnonzero((readings.precision > 0) & (readings.precision < EXACT / 2))
    if len(noisy):
        learner = Learner(SpikeAndMixture(null), like, size_trend=False)
        with single_blas_thread():
            pools = list(_pools(learner, table, noisy))
        for rows, model in pools:
            above[rows], below[rows] = _errors(model, table.take(rows), null)
    known = np.where(readings.precision > 0, 1, np.nan)
    upward = np.where(above == below, readings.raw > null, above < below)
    return Signs(known * np.where(upward, 1, -1), known * np.minimum(np.minimum(above, below), 1), table)


def running_mean(rates: Array, counts: Array) -> Array:
    """For each rate, the mean of those that are no larger. Rates that agree to single precision tie."""
    _, level = np.unique(rates.astype(np.float32), return_inverse=True)
    counts = np.maximum(counts, 1e-12)
    return (np.bincount(level, rates * counts).cumsum() / np.bincount(level, counts).cumsum())[level]


def _errors(model: Model, table: Table, null: float) -> Array:
    """The chance of being wrong in claiming 'above', and 'below'. Each is a sum of small terms, never 1 less one.

    A row's own part in each component's weight is taken out. Otherwise the luckiest null would vouch for itself.
    """
    support = model.ensemble.weights[:, None] * (table.total + SpikeAndMixture.null_rows)

    def block(mixture: Mixture) -> Array:
        shares = mixture.weights.reshape(-1, len(support), len(mixture))  # Student noise has several parts
        others = np.minimum((np.maximum(support - shares.sum(axis=0), 0) + _UNSUPPORTED) / support, 1)
        weights = (shares * others).reshape(mixture.weights.shape)
        spike = ~mixture.components.dispersion.any(axis=1)
        slab, at = Mixture(weights[~spike], mixture.components[~spike]), np.array([null])
        return (weights[spike].sum(axis=0) + np.stack([slab.cdf(at), slab.sf(at)])) / weights.sum(axis=0)

    return model.rows(table, Scale()).without_repeats().summarise(block)


def _pools(learner: Learner, table: Table, rows: Array) -> Iterator[tuple[Array, Model]]:
    """Rows that share a prior, and that prior. Groups, and then bands of size, are set apart if they clearly differ.

    Fitting every group apart would give each its own chance of a false alarm.
    """
    plain = replace(table, by=None)
    pools = [(rows, _fit(learner, plain, rows)[0])]
    if table.by is not None:
        pools = _set_apart(learner, plain, *pools[0], table.by.codes[rows])
    for some, model in pools:
        part = plain.take(some)
        cuts = quantiles(part.readings.precision, part.counts, _SIZE_CUTS)
        yield from _set_apart(learner, plain, some, model, np.searchsorted(cuts, part.readings.precision), len(pools))


def _set_apart(
    learner: Learner, table: Table, rows: Array, pooled: Model, codes: Array, repeats: int = 1
) -> list[tuple[Array, Model]]:
    totals = np.bincount(codes, None if table.counts is None else table.counts[rows])
    tried = (totals >= max(_FEWEST_ROWS, _LEAST_SHARE * totals.sum())) & (totals < totals.sum())
    pools, apart = [], np.zeros(len(rows), bool)
    for code in np.flatnonzero(tried):
        some = rows[codes == code]
        model, problem = _fit(learner, table, some)
        gain = problem.log_likelihood(model.ensemble) - problem.log_likelihood(pooled.ensemble)
        if gain > _CLEAR_GAIN + np.log(tried.sum() * repeats):
            pools.append((some, model))
            apart |= codes == code
    if apart.all():
        return pools
    refit = apart.any() and totals[np.unique(codes[~apart])].any()
    return [*pools, (rows[~apart], _fit(learner, table, rows[~apart])[0] if refit else pooled)]


def _fit(learner: Learner, table: Table, rows: Array) -> tuple[Model, Problem]:
    part = table.take(rows)
    return learner.model(part.take(informative_rows(part)))
