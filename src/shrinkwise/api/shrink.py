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
from shrinkwise.empirical.learn import Learner, informative_rows
from shrinkwise.empirical.model import Table
from shrinkwise.empirical.moderation import Moderation
from shrinkwise.empirical.notes import covariate_notes, cut_note, fallback_notes, fit_notes
from shrinkwise.empirical.prior import read_rows
from shrinkwise.empirical.regression.covariates import Covariates, Labels
from shrinkwise.empirical.rounding import rounding_step
from shrinkwise.observations.counts import Counts
from shrinkwise.observations.estimates import Estimates
from shrinkwise.observations.measured import Measured
from shrinkwise.observations.proportions import Proportions
from shrinkwise.selection.signs import Spikes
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
    size_trend: whether the prior moves with a row's size. True vouches that sizes did not respond to the results.
        With None, "auto" takes as much of a trend as is safe if they did, and the other families take none.
    moderate: whether standard errors are first pooled, if they rest on under 50 degrees of freedom, and under "auto"
        freed of what they owe to their own values.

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
    conditions, counts = Covariates.read(covariates, rows), check_frequencies(frequencies, observations)
    if isinstance(observations, Estimates):
        notes += doubts(observations)
        if size_trend is not False and (family.averages or size_trend) and se_comes_from_value(observations):
            size_trend = bool(size_trend)
            outcome = "the size trend is an artefact" if size_trend else "no size trend was fitted"
            notes.append(
                f"The standard errors seem to be computed from the values, so {outcome}. "
                "If these are rates, shrink them as proportions or counts."
            )
    if isinstance(observations, Proportions):
        notes += proportion_doubts(observations)
    family = family.suited(observations, covariates=bool(conditions.columns))
    with single_blas_thread():
        given = Table(observations.readings, conditions, groups, counts)
        if family.averages and (cut := _cut(family, observations, given)):
            observations = observations.replaced(within=(cut, None), seen=(cut, np.inf))
            notes.append(cut_note(observations))
        rounding = rounding_step(given.take(informative_rows(given)).readings) if family.averages else 0.0
        # A user who vouches for the sizes vouches for standard errors that come without degrees of freedom.
        follow = family.averages and (not size_trend or getattr(observations, "df", None) is not None)
        moderation = Moderation.learn(observations, groups, counts, follow_values=follow) if moderate else None
        observations, table = read_rows(observations, conditions, groups, moderation, rounding)
        table = replace(table, counts=counts)
        skewed = moderation is not None and moderation.follows_values
        prior, problem = Learner(family, observations.emptied(), size_trend, rounding, skewed).prior(table)
        prior = replace(prior, moderation=moderation, rounding=rounding)
        notes = [*fallback_notes(prior), *notes, *fit_notes(prior, problem), *covariate_notes(prior, table)]
    return Fit(prior, observations, table, tuple(notes), Spikes(table))


def _cut(family: families.Family, observations: Measured, table: Table) -> float:
    """The count below which a table seems to hold no rows, unless its user has said."""
    if not isinstance(observations, Counts | Proportions) or observations.within or table.covariates.columns:
        return 0.0
    return Learner(family, observations.emptied(), False).cut(table, getattr(observations, observations.columns[0]))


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
