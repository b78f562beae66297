"""Models for the parametric bootstrap other than the normal: a SciPy family, or a user's pair of functions."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from itertools import product
from typing import Any

import numpy as np
from scipy import optimize

from shrinkwise.common.arrays import Array
from shrinkwise.common.errors import InputError
from shrinkwise.common.order import even_shares
from shrinkwise.frequentist.samples import Samples, Tables, as_arguments


@dataclass(frozen=True)
class ParametricModel:
    """`simulate(parameters, size, rng)` gives a batch of data sets like the observed one.

    `population(parameters, rows)`, where a model has it, gives rows spread evenly through the fitted distribution.
    """

    fit: Callable[[Tables], Any]
    simulate: Callable[[Any, int, np.random.Generator], Tables]
    population: Callable[[Any, int], Tables] | None = None


def as_model(model: Any, samples: Samples) -> ParametricModel:
    """The model that a user's `model` argument describes."""
    if isinstance(model, tuple | list) and len(model) == 2 and all(map(callable, model)):
        return _user_model(model[0], model[1], samples)
    if hasattr(model, "rvs") and hasattr(model, "numargs"):
        return _family_model(model, samples)
    raise InputError(
        "'model' must be \"normal\", a one-dimensional SciPy family such as scipy.stats.gamma (with no parameters, "
        f"since they are fitted), or a pair of functions (fit, simulate), not {model!r}."
    )


def _user_model(fit: Callable[..., Any], simulate: Callable[..., Any], samples: Samples) -> ParametricModel:
    shapes = [table.shape[1] for table in samples.tables]

    def one_data_set(parameters: Any, rng: np.random.Generator) -> Tables:
        data = simulate(parameters, rng)
        parts = data if len(shapes) > 1 else [np.column_stack(data) if isinstance(data, tuple) else data]
        tables = tuple(np.reshape(np.asarray(part, float), (*np.shape(part), 1, 1)[:2]) for part in parts)
        if (given := [table.shape for table in tables]) != (wanted := [table.shape for table in samples.tables]):
            raise InputError(
                f"'simulate' gave (rows, columns) of {given}, but the data have {wanted}. They should agree."
            )
        return tables

    def batch(parameters: Any, size: int, rng: np.random.Generator) -> Tables:
        return tuple(map(np.stack, zip(*(one_data_set(parameters, rng) for _ in range(size)), strict=True)))

    return ParametricModel(
        lambda tables: fit(*as_arguments(tuple(map(np.copy, tables)), by_column=samples.by_column)), batch
    )


def _family_model(family: Any, samples: Samples) -> ParametricModel:
    """Each sample has its own maximum-likelihood fit."""
    if any(table.shape[1] > 1 for table in samples.tables):
        raise InputError(f'{family.name} is a model of one column. For paired columns, give model="normal".')
    fitters = [_fitter(family, table[:, 0]) for table in samples.tables]

    def fit(tables: Tables) -> list[Any]:
        return [fitter(table[:, 0]) for fitter, table in zip(fitters, tables, strict=True)]

    def simulate(fits: list[Any], size: int, rng: np.random.Generator) -> Tables:
        pairs = zip(fits, samples.tables, strict=True)
        return tuple(
            family.rvs(*fit, size=(size, *table.shape), random_state=rng).astype(float) for fit, table in pairs
        )

    def population(fits: list[Any], rows: int) -> Tables:
        return tuple(family.ppf(even_shares(rows)[:, None], *fit) for fit in fits)

    return ParametricModel(fit, simulate, population)


def _fitter(family: Any, values: Array) -> Callable[[Array], Any]:
    """A family of positive numbers keeps its origin at zero, and one of shares its range, if the data allow."""
    if hasattr(family, "logpmf"):
        return partial(_fit_discrete, family)
    if np.ptp(values) == 0:
        raise InputError(f"{family.name} cannot be fitted to a sample whose values are all the same.")
    if family.a != 0 or values.min() < 0:
        return family.fit
    if values.min() == 0 and family.numargs:
        raise InputError(f"{family.name} is a model of positive numbers, but the data hold a 0. Was it rounded down?")
    shares = family.b == 1 and family.numargs and values.max() < 1
    return partial(family.fit, floc=0, **({"fscale": 1} if shares else {}))


def _fit_discrete(family: Any, values: Array) -> Array:
    """SciPy's discrete families have no fit method. Their free parameters are positive, so this searches in logs."""
    distinct, repeats = np.unique(values, return_counts=True)

    def misfit(logs: Array) -> float:
        return float(np.nan_to_num(-family.logpmf(distinct, *np.exp(logs)) @ repeats, nan=np.inf, posinf=np.inf))

    guesses = np.log([0.5, math.e, abs(values.mean()) + 1 / np.pi])  # never whole, so that a fixed count cannot pass
    start = min(map(np.array, product(guesses, repeat=family.numargs)), key=misfit)
    if misfit(start) == np.inf:
        raise InputError(
            f"{family.name} cannot be fitted: either the data are not counts that it can give, or it has a parameter "
            "that must be whole. For the latter, give model=(fit, simulate)."
        )
    return np.exp(optimize.minimize(misfit, start, method="Nelder-Mead", options={"xatol": 1e-5}).x)
