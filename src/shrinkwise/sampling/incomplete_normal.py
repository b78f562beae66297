"""The multivariate normal model under Jeffreys' prior, for a table that may have gaps.

The sampler fills the gaps given the mean and covariance, then draws those two together given the filled table.
That is right when a value's chance of being missing depends only on what was observed.
"""

from typing import Any

import numpy as np

from shrinkwise.common.arrays import Array
from shrinkwise.common.wording import plural
from shrinkwise.sampling.inputs import named_columns
from shrinkwise.sampling.model import Conditional, GibbsModel, State
from shrinkwise.sampling.normal_moments import Moments, condition, fit_normal, jeffreys_moments, moments_of, normal_rows


def incomplete_normal(data: Any) -> GibbsModel:
    """Samples "mean" and "covariance" and, if there are gaps, "missing": their values, row by row."""
    table = np.column_stack(list(named_columns(data).values()))
    gaps = np.isnan(table)
    complete = fit_normal(table[~gaps.any(axis=1)])
    patterns, place = np.unique(gaps, axis=0, return_inverse=True)
    groups = [(np.flatnonzero(place.ravel() == at), pattern) for at, pattern in enumerate(patterns) if pattern.any()]

    def start(rng: np.random.Generator) -> State:
        return {"mean": normal_rows(complete, (), rng), "covariance": complete.covariance * rng.lognormal()}

    def fill(state: State, rng: np.random.Generator) -> Array:
        filled, normal = table.copy(), Moments(state["mean"], state["covariance"])
        for rows, unknown in groups:
            given_the_rest = condition(normal, ~unknown, table[rows][:, ~unknown])
            filled[np.ix_(rows, unknown)] = normal_rows(given_the_rest, rows.shape, rng)
        return filled

    def moments(state: State, rng: np.random.Generator) -> Moments:
        return jeffreys_moments(moments_of(state["_filled"]) if groups else complete, len(table), 1, rng)

    conditionals: dict[str, Conditional] = {
        "_moments": moments,
        "mean": lambda state, rng: state["_moments"].mean[0],
        "covariance": lambda state, rng: state["_moments"].covariance[0],
    }
    if not groups:
        return GibbsModel(start, conditionals)
    conditionals = {"_filled": fill, **conditionals, "missing": lambda state, rng: state["_filled"][gaps]}
    note = f"{plural(int(gaps.sum()), 'missing value')} sampled along with the mean and covariance."
    return GibbsModel(start, conditionals, derived=("missing",), notes=(note,))
