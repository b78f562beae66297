"""The result of `shrink`."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from shrinkwise.api.decisions import Decisions
from shrinkwise.api.deployment import Deployment
from shrinkwise.api.display import Display
from shrinkwise.common.arrays import Array, ArrayLike
from shrinkwise.common.errors import InputError
from shrinkwise.common.wording import plural
from shrinkwise.distributions.mixture_posterior import MixturePosterior
from shrinkwise.empirical.check import Check, check
from shrinkwise.empirical.model import Table
from shrinkwise.empirical.prior import Prior
from shrinkwise.empirical.row_notes import row_notes, tally_notes
from shrinkwise.empirical.truncation import log_chance_seen
from shrinkwise.observations.measured import Measured
from shrinkwise.selection.signs import Spikes
from shrinkwise.tables.partitions.description import Partitioned


@dataclass(frozen=True, eq=False, repr=False)
class Fit(Decisions, Deployment, Display):
    """A prior, and some rows under it. Posteriors are worked out when they are first asked for."""

    prior: Prior
    observations: Measured
    rows: Table
    findings: tuple[str, ...] = field(default=())
    """The notes that concern the prior rather than single rows."""
    spikes: Spikes = field(default_factory=Spikes)

    @staticmethod
    def without_rows(prior: Prior, findings: Sequence[str] = (), spikes: Spikes | None = None) -> "Fit":
        """A prior alone, ready for new rows."""
        conditions = prior.conditions({name: [] for name in prior.covariates}, None, 0)
        return Fit(prior, prior.like, Table(prior.like.readings, *conditions), tuple(findings), spikes or Spikes())

    @cached_property
    def posterior(self) -> MixturePosterior:
        return self.prior.posterior(self.rows)

    @cached_property
    def log_likelihood(self) -> float:
        """The sum, over the rows that have data and noise, of the log marginal under the prior."""
        total = 0.0
        for _, model, part in self.prior.split(self.rows):
            part = part.take(np.flatnonzero((part.readings.precision > 0) & ~model.is_exact(part.readings)))
            terms = model.rows(part, self.prior.like.scale).log_marginal()
            if self.observations.seen:
                terms -= log_chance_seen(model.ensemble, model.sizes, part.readings, self.observations.seen)
            total += terms.sum() if part.counts is None else terms @ part.counts
        return float(total)

    @cached_property
    def row_notes(self) -> list[tuple[Array, str]]:
        """Each kind of unusual row: a mask, and the note that those rows get."""
        return row_notes(self.prior, self.observations, self.rows)

    @property
    def notes(self) -> list[str]:
        """What a user should know about this fit, in plain sentences."""
        return [*self.findings, *tally_notes(self.row_notes)]

    def apply(self, observations: Measured, *, covariates: Any = None, by: ArrayLike = None) -> "Fit":
        """Other rows under the same prior, with their own table, ranks and notes. They may be `Partitioned`."""
        if isinstance(observations, Partitioned):
            from shrinkwise.api.partitioned.fit import PartitionedFit

            return PartitionedFit.applied(self.prior, observations, by=by, covariates=covariates)
        like = self.prior.like
        if check_observations(observations).kind != like.kind:
            raise InputError(f"The prior is for {like.kind}, but these rows are {observations.kind}.")
        observations = observations.conformed(like)
        conditions = self.prior.conditions(covariates, by, len(observations))
        return Fit(self.prior, *self.prior.rows(observations, *conditions), spikes=self.spikes)

    def predict(self, new_observations: Measured, *, covariates: Any = None, by: ArrayLike = None) -> MixturePosterior:
        """The posterior of other rows under the same prior. Its `notes` tell of unseen groups and the like."""
        applied = self.apply(new_observations, covariates=covariates, by=by)
        posterior = applied.posterior
        vars(posterior)["notes"] = applied.notes
        return posterior

    def check(self) -> Check:
        """Whether the model fits well enough not to mislead, with real and simulated rows side by side."""
        return check(self.prior, self.rows, fitted=self.rows is self.spikes.fitted)

    def table(self, frame: Any = None, level: float = 0.95, *, lower_is_better: bool = False) -> Any:
        """A Polars frame of the rows and their results, or `frame` with the results added, in its own library."""
        from shrinkwise.tables.results import result_columns, with_results

        results = result_columns(
            self.posterior,
            self.rows,
            self.scores(lower_is_better=lower_is_better),
            self.row_notes,
            level=level,
            lower_is_better=lower_is_better,
            log=self.prior.like.scale.log,
        )
        return with_results(frame, self.observations, self.rows, results)

    def __repr__(self) -> str:
        title = f"Fit of {plural(len(self.observations), 'row')} of {self.prior.like.kind}, family {self.prior.family}"
        return "\n".join([title, f"Prior: {self.prior}", *(f"- {note}" for note in self.notes)])


def check_observations(observations: Any) -> Measured:
    if not isinstance(observations, Measured):
        raise InputError(
            f"Expected Estimates, Proportions, Counts or Ratings, not {type(observations).__name__}. "
            "Say what the numbers are, as in shrink(Proportions(successes, trials))."
        )
    return observations
