"""Learn a prior from a table, and give every row its posterior."""

from dataclasses import replace
from typing import Any

import numpy as np

from shrinkwise import families
from shrinkwise.api.fit import Fit, check_observations
from shrinkwise.common.arrays import Array, ArrayLike, columns, name_of, refuse
from shrinkwise.common.errors import InputError
from shrinkwise.common.threads import single_blas_thread
from shrinkwise.empirical.doubts import doubts, proportion_doubts, se_comes_from_value
from shrinkwise.empirical.learn import Learner
from shrinkwise.empirical.model import Table
from shrinkwise.empirical.moderation import Moderation
from shrinkwise.empirical.notes import covariate_notes, fit_notes
from shrinkwise.empirical.regression.covariates import Covariates, Labels
from shrinkwise.observations.estimates import Estimates
from shrinkwise.observations.measured import Measured
from shrinkwise.observations.proportions import Proportions
from shrinkwise.tables.partitions.description import Partitioned


def shrink(
    observations: Measured | Partitioned,
    family: str | families.Family = "auto",
    *,
    covariates: Any = None,
    by: ArrayLike = None,
    frequencies: ArrayLike = None,
    size_trend: bool | None = None,
    moderate: bool = True,
) -> Fit:
    """Empirical Bayes for `Estimates`, `Proportions`, `Counts` or `Ratings`.

    family: a name, or an object from `shrinkwise.families`.
    covariates: columns of numbers or labels that move the prior's centre; a frame, a mapping or an array.
    by: a label for each row. Each group gets a prior and ranks; under "auto", small ones borrow from the others.
    frequencies: how often each row occurs.
    size_trend: whether the prior moves with a row's size. None lets "auto" decide, and is False for the others.
    moderate: whether standard errors on under 50 degrees of freedom are first shrunk toward each other.

    For `Partitioned` data, `covariates`, `by` and `frequencies` name columns, and the result is a `PartitionedFit`.
    """
    if isinstance(observations, Partitioned):
        from shrinkwise.api.partitioned.fit import PartitionedFit

        names = {"by": by, "covariates": covariates, "frequencies": frequencies}
        return PartitionedFit.learned(observations, family=family, size_trend=size_trend, moderate=moderate, **names)
    check_observations(observations)
    _refuse_names(by=by, covariates=covariates)
    family, rows, notes = families.resolve(family), len(observations), list(observations.notes)
    groups = None if by is None else Labels.read(by, name_of(by, "by"), rows)
    table = Table(
        observations.readings, Covariates.read(covariates, rows), groups, check_frequencies(frequencies, observations)
    )
    if isinstance(observations, Estimates):
        notes += doubts(observations)
        if (family.averages or size_trend) and se_comes_from_value(observations):
            size_trend = bool(size_trend)
            outcome = "the size trend is an artefact" if size_trend else "no size trend was fitted"
            notes.append(
                f"The standard errors seem to be computed from the values, so {outcome}. "
                "If these are rates, shrink them as proportions or counts."
            )
    if isinstance(observations, Proportions):
        notes += proportion_doubts(observations)
    family = family.suited(observations, covariates=bool(table.covariates.columns))
    if moderation := Moderation.learn(observations, groups, table.counts) if moderate else None:
        observations = moderation(observations, groups)
        table, notes = replace(table, readings=observations.readings), [*notes, moderation.note]
    with single_blas_thread():
        prior, problem = Learner(family, observations.emptied(), size_trend).prior(table)
        notes += [*fit_notes(prior, problem), *covariate_notes(prior, table)]
    return Fit(replace(prior, moderation=moderation), observations, prior.sized(table, observations.size), tuple(notes))


def _refuse_names(**options: Any) -> None:
    """A column's name would otherwise pass for one label that all the rows share."""
    for option, given in options.items():
        if isinstance(given, str):
            raise InputError(f"'{option}' is the text {given!r}. Give the column itself, as {option}=frame[{given!r}].")


def check_frequencies(frequencies: ArrayLike, observations: Measured) -> Array | None:
    if frequencies is None:
        return None
    name = name_of(frequencies, "frequencies")
    counts = columns(**{name: frequencies}, observations=observations.size)[0]
    refuse(
        ~(counts >= 0) | np.isinf(counts),
        f"'{name}' is negative or missing",
        counts,
        "It should say how often each row occurs.",
    )
    return counts
