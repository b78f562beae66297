"""What a user should know about a fit, in plain sentences."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from shrinkwise.common.arrays import Array
from shrinkwise.common.wording import number, plural
from shrinkwise.empirical.auto.average import FEWEST_ROWS
from shrinkwise.empirical.describe import prior_weight
from shrinkwise.empirical.finite import Problem
from shrinkwise.empirical.model import Table
from shrinkwise.empirical.prior import Prior
from shrinkwise.empirical.regression.covariates import Labels
from shrinkwise.empirical.truncation import Seen
from shrinkwise.observations.measured import Measured

FEW_ROWS = 15
_NO_DIFFERENCES = 2.0  # log likelihood that the prior gains over one value for all
_CLEAR_TREND = 0.8  # probability


def fit_notes(prior: Prior, problem: Problem) -> Iterator[str]:
    """What the prior shows."""
    rows, model = problem.cells.total, prior.pooled
    if rows < FEWEST_ROWS and prior.family == "auto":
        yield f"Too few rows to learn a prior from ({number(rows)}): each keeps nearly its own estimate and interval."
    elif rows < FEW_ROWS:
        allowed = (
            "the intervals allow for that"
            if prior.family == "auto"
            else 'family "auto" allows for that; this one does not'
        )
        yield f"With as few as {plural(rows, 'row')} the prior is uncertain; {allowed}."
    if rows >= FEWEST_ROWS and not prior.own and _no_differences(prior, problem):
        beyond = " beyond the fitted effects" * (model.effects is not None) + " beyond the size trend" * (
            model.effects is None and _trend_is_clear(prior)
        )
        yield f"No real differences were found{beyond}: the rows show no spread that noise alone would not give."
    collapsed = sum(len(m.ensemble) == 1 and not m.ensemble.variance.any() for m in list(prior.own.values()) or [model])
    if collapsed:
        where = f" in {plural(collapsed, 'group')}" * bool(prior.own)
        yield f'The fitted spread collapsed to zero{where}, so intervals have no width. Family "auto" gives honest ones.'
    if isinstance(problem, Seen):
        yield problem.note(model.ensemble)
    if not prior.own and _trend_is_clear(prior):
        yield _trend_note(prior)
    if model.score is not None and not prior.own:
        yield (
            f"Rows are ordered by the weighted rating, which adds {plural(model.score.votes, 'vote')} of {number(model.score.centre)} to each. "
            f"Estimates and intervals use the fitted prior, which is worth {plural(prior_weight(model, prior.like), 'vote')}."
        )
    elif model.score is not None:
        yield "Rows are ordered by the weighted rating within their group. Estimates and intervals use the fitted priors."


def row_notes(prior: Prior, observations: Measured, table: Table) -> list[tuple[Array, str]]:
    """Rows that were not treated like the others: a mask, and the note that they get."""
    observed, size = (np.isnan(getattr(observations, name)) for name in observations.columns)
    empty = observations.readings.precision == 0
    nothing = "infinite se" if observations.kind == "estimates" else f"no {observations.size_name}"
    no_data = empty & ~size & (observations.precision_at(observations.size) < 1e-199)
    found = [
        (no_data, f"{nothing}: given the prior"),
        (empty & ~no_data & observed, f"missing {observations.columns[0]}: given the prior"),
        (empty & size & ~observed, f"missing {observations.size_name}: given the prior"),
        (prior.pooled.is_exact(observations.readings), "se of zero: kept as exact"),
    ]
    for name in prior.covariates:
        factor = next((f for f in prior.pooled.effects.factors if f.name == name), None)  # type: ignore[union-attr]
        if factor is None:
            found.append((np.isnan(table.covariates.numeric(name)), f"missing {name}: taken as average"))
            continue
        labels = table.covariates.labels(name)
        unseen = labels.positions(factor.index) < 0
        found += [
            (unseen, f"unseen level of {name}: taken as average"),
            (_unlabelled(labels) & ~unseen, f"missing {name}: taken as a level of its own"),
        ]
    if prior.by is not None:
        groups = prior.pooled.effects.groups if prior.pooled.effects else None
        known = groups.index if groups else dict.fromkeys(prior.own, 0)
        pooled = np.ones(len(table), bool) if table.by is None else table.by.positions(known) < 0
        found.append((pooled, "unseen or nearly empty group: given the pooled prior"))
        if table.by is not None:
            found.append((_unlabelled(table.by) & ~pooled, f"missing {table.by.name}: taken as a group of its own"))
    return [(mask, note) for mask, note in found if mask.any()]


def tally_notes(noted: list[tuple[Array, str]]) -> list[str]:
    """One sentence for each kind of row note."""
    return [f"{plural(mask.sum(), 'row')} with {note} (first: row {mask.argmax() + 1:,})." for mask, note in noted]


def covariate_notes(prior: Prior, table: Table) -> Iterator[str]:
    """Covariates that could not tell the rows apart."""
    effects = prior.pooled.effects
    if effects is None:
        return
    slopes = effects.slopes
    constant = [name for name, sd in zip(slopes.names, slopes.sds, strict=True) if sd == 0]
    for name in constant + [factor.name for factor in effects.factors if len(factor.levels) == 1]:
        yield f"The covariate '{name}' is constant, so it has no effect."
    if len(varying := np.flatnonzero(slopes.sds)) > 1:
        values, axes = np.linalg.eigh(np.corrcoef(np.nan_to_num(slopes.centred(table.covariates)[varying])))
        tied = varying[(np.abs(axes[:, values < 1e-6]) > 1e-3).any(axis=1)]
        if len(tied):
            yield f"The covariates {', '.join(repr(slopes.names[k]) for k in tied)} are collinear, so they share one effect."


def _unlabelled(labels: Labels) -> Array:
    return labels.codes == (len(labels.levels) - 1 if labels.levels[-1:] == [None] else -1)


def _no_differences(prior: Prior, problem: Problem) -> bool:
    """Whether a single value for all rows, moved by any trend, fits about as well as the prior does."""
    ensemble, cells = prior.pooled.ensemble, problem.cells
    point = replace(
        ensemble.take(np.zeros(1, int)),
        centre_trend=(ensemble.weights @ ensemble.centre_trend)[None] * _trend_is_clear(prior),
    )
    centre = np.average(cells.readings.raw, weights=cells.counts * cells.readings.precision)
    with np.errstate(divide="ignore"):
        centres = [
            problem.frame.centre,
            np.clip(cells.readings.family.link(centre), -700, 700)
            if np.isfinite(cells.readings.family.support[0])
            else centre,
        ]
    alike = (
        problem.log_marginals(
            replace(point, spread_trend=0 * point.spread_trend).offering(np.array(centres), np.zeros(1))
        )
        @ cells.counts
    ).max()
    return (
        problem.log_likelihood(ensemble) - alike
        < _NO_DIFFERENCES + (len(ensemble.members) == 0 and len(ensemble) > 1) * 2
    )


def _trend_is_clear(prior: Prior) -> bool:
    ensemble = prior.pooled.ensemble
    return bool(
        ensemble.weights @ (ensemble.centre_trend.any(axis=1) | ensemble.spread_trend.any(axis=1)) > _CLEAR_TREND
    )


def _trend_note(prior: Prior) -> str:
    sizes, like = prior.pooled.sizes, prior.like
    ends = np.sort(like.size_at(np.exp(np.clip(sizes.mean + sizes.sd * np.array([-1.5, 1.5]), sizes.low, sizes.high))))
    low, centre, high = prior.at(size=ends).quantile([[0.16], [0.5], [0.84]])
    digits = int(
        np.clip(2 + np.log10(np.abs(centre).max() / max(np.ptp(centre), (high - low).max(), 1e-300) + 1), 3, 12)
    )
    small, large = (
        f"{number(centre[end], digits)} ± {number((high[end] - low[end]) / 2, 2)} at {like.size_name} {number(ends[end], 2)}"
        for end in (0, 1)
    )
    return f"There is a size trend, which each row's prior follows: true values are about {small}, and {large}."
