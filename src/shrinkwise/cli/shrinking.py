"""What the four table commands do once they know their columns: fit, write and show."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Annotated

from shrinkwise.cli.cluster import Cluster
from shrinkwise.cli.columns import Columns, column
from shrinkwise.cli.decisions import Decisions
from shrinkwise.cli.exports import Exports, say_saved
from shrinkwise.cli.files import Input, Output, Report, deliver, writes_to_pipe, writing
from shrinkwise.cli.model import Model
from shrinkwise.cli.terminal import print_notes, progress, say
from shrinkwise.common.errors import InputError
from shrinkwise.common.wording import plural

if TYPE_CHECKING:
    import polars as pl

    from shrinkwise.api.fit import Fit
    from shrinkwise.cli.decided import Decided
    from shrinkwise.observations.measured import Measured
    from shrinkwise.tables.table import SavedTable

RESULT_COLUMNS = "^shrunk(_.*)?$"
OPTION_NAMES = ("bounds", "vote_sd", "prior_votes", "level", "family", "size_trend", "null", "within")
"""Arguments of the library that are options here."""


def as_options(notes: list[str]) -> list[str]:
    """The library's notes with its arguments spelled as options, and any that says the model fell back first."""
    from shrinkwise.empirical.notes import MISFIT

    spelled = [
        re.sub(f"'({'|'.join(OPTION_NAMES)})'", lambda name: f"--{name[1].replace('_', '-')}", note) for note in notes
    ]
    return sorted(spelled, key=lambda note: not note.startswith(MISFIT))


@dataclass(frozen=True)
class Units:
    """What a command makes of a table: one observation for each row that is neither a total nor excluded."""

    columns: Columns
    observations: "Measured"
    notes: tuple[str, ...] = ()
    votes: Columns | None = None
    """The columns of single votes, if the units were made from those."""

    @property
    def table(self) -> "SavedTable":
        return self.columns.table


@dataclass(frozen=True)
class Job:
    """The options that all table commands share."""

    source: Input
    model: Model
    label: Annotated[list[str] | None, column("What names a row on screen. Repeatable.")] = None
    output: Output = None
    report: Report = None
    level: Annotated[float, writing("The level of the intervals.", metavar="L")] = 0.95
    top: Annotated[int, writing("How many leaders to show.", metavar="N", min=0)] = 10
    lower_is_better: Annotated[bool, writing("Rank the lowest first.", "--lower-is-better")] = False
    decisions: Decisions = field(default_factory=Decisions)
    exports: Exports = field(default_factory=Exports)
    cluster: Cluster = field(default_factory=Cluster)

    def run(self, read: Callable[["SavedTable"], Units]) -> None:
        try:
            replace(self, model=self.model.completed())._run(read)
        except InputError as error:
            raise error.renamed({name: f"--{name.replace('_', '-')}" for name in OPTION_NAMES}) from error

    def _run(self, read: Callable[["SavedTable"], Units]) -> None:
        if self.cluster.is_needed(self.source.file):
            from shrinkwise.cli import partitioned

            if asked := self.decisions.asked:
                raise InputError(f"{asked[0]} needs a table that fits in one process. Run it on one file.")
            partitioned.run(self, read)
            return
        with progress(f"Reading {self.source.name}") as step:
            self._check_options()
            units = read(self.source.read())
            for name in self.label or ():
                units.table.name(name)
            arguments = self.exports.arguments(units)
            step(f"Learning the prior from {plural(len(units.observations), 'row')}")
            fit = self.model.fit(units.observations, units.columns)
            step("Working out each row's posterior")
            results = fit.table(level=self.level, lower_is_better=self.lower_is_better).select(RESULT_COLUMNS)
            decided = self._decide(units, fit)
            saved = self.exports.write(
                fit, arguments, self.model.names(units.table)["by"], self.source.name, self.level
            )
            results = decided.added_to(results)
            frame = units.table.with_results(results)
            if not writes_to_pipe(self.output):
                step("Writing")
                deliver(frame, self.output, units.table)
        self._finish(units, fit, results, frame, decided)
        say_saved(saved)

    def _check_options(self) -> None:
        """Mistakes that should not have to wait for a long fit."""
        from shrinkwise.common.arrays import check_level

        check_level(self.level)
        self.decisions.check(null_is_idle=self.model.null is not None and not self.model.has_spike)
        self.source.check_outputs(self.output, self.report, *self.exports.paths())
        self.model.check_outputs(self.output, self.report, *self.exports.paths())

    def _decide(self, units: Units, fit: "Fit") -> "Decided":
        from shrinkwise.cli.decided import Decided
        from shrinkwise.cli.screen import unit_labels

        return Decided.of(self, fit, unit_labels(self, units)) if self.decisions.asked else Decided()

    def _finish(
        self, units: Units, fit: "Fit", results: "pl.DataFrame", frame: "pl.DataFrame", decided: "Decided"
    ) -> None:
        notes = [*units.columns.notes, *units.notes, *units.table.notes, *map(units.table.renumbered, fit.notes)]
        notes = as_options([*notes, *decided.notes])
        if self.report:  # first, since a pipe may be closed early
            from shrinkwise.cli.reporting import write_report

            write_report(self.report, self, units, fit, notes)
        if writes_to_pipe(self.output):
            deliver(frame, self.output)
        else:
            from shrinkwise.cli.screen import show

            show(self, units, fit, results, decided)
        say("Prior", str(fit.prior), style="cyan")
        print_notes(notes)
        if self.report:
            say("Saved", f"a report to {self.report}.", style="green")
        if not writes_to_pipe(self.output) and (self.output or not self.report):
            rows = plural(frame.height, "row")
            saved = f"{rows} to {self.output}." if self.output else f"nothing. --output FILE writes all {rows}."
            say("Saved", saved, style="green")
