"""What the four table commands do once they know their columns: fit, write and show."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated

from shrinkwise.cli.columns import Columns, column
from shrinkwise.cli.files import Input, Output, deliver, writes_to_pipe, writing
from shrinkwise.cli.model import Model, joined_labels
from shrinkwise.cli.terminal import console, plain, print_notes, progress, say
from shrinkwise.common.errors import InputError
from shrinkwise.common.wording import plural

if TYPE_CHECKING:
    import polars as pl

    from shrinkwise.api.fit import Fit
    from shrinkwise.observations.measured import Measured
    from shrinkwise.tables.table import Table

OPTION_NAMES = ("bounds", "vote_sd", "prior_votes", "level", "family", "size_trend")
"""Arguments of the library that are options here."""


@dataclass(frozen=True)
class Units:
    """What a command makes of a table: one observation for each row that is neither a total nor excluded."""

    columns: Columns
    observations: "Measured"
    notes: tuple[str, ...] = ()
    per: float = 1

    @property
    def table(self) -> "Table":
        return self.columns.table


@dataclass(frozen=True)
class Job:
    """The options that all table commands share."""

    source: Input
    model: Model
    label: Annotated[list[str] | None, column("What names a row on screen. Repeatable.")] = None
    output: Output = None
    level: Annotated[float, writing("The level of the intervals.", metavar="L")] = 0.95
    top: Annotated[int, writing("How many leaders to show.", metavar="N", min=0)] = 10
    lower_is_better: Annotated[bool, writing("Rank the lowest first.", "--lower-is-better")] = False

    def run(self, read: Callable[["Table"], Units]) -> None:
        try:
            self._run(read)
        except InputError as error:
            raise error.renamed({name: f"--{name.replace('_', '-')}" for name in OPTION_NAMES}) from error

    def _run(self, read: Callable[["Table"], Units]) -> None:
        with progress(f"Reading {self.source.name}") as step:
            from shrinkwise.common.arrays import check_level

            check_level(self.level)
            self.source.check_outputs(self.output)
            units = read(self.source.read())
            label = [units.table.name(name) for name in self.label or ()]
            step(f"Learning the prior from {plural(len(units.observations), 'row')}")
            fit = self.model.fit(units.observations, units.columns)
            step("Working out each row's posterior")
            results = fit.table(level=self.level, lower_is_better=self.lower_is_better).select("^shrunk(_.*)?$")
            frame = units.table.with_results(results)
            if self.output and not writes_to_pipe(self.output):
                step(f"Writing {self.output}")
                deliver(frame, self.output, units.table)
        if writes_to_pipe(self.output):
            deliver(frame, self.output)
        else:
            self._show(units, fit, results, label)
        say("Prior", str(fit.prior), style="cyan")
        print_notes([*units.notes, *units.columns.notes, *units.table.notes, *map(units.table.renumbered, fit.notes)])
        if not writes_to_pipe(self.output):
            rows = plural(frame.height, "row")
            say(
                *(
                    ("Wrote", f"{self.output}, {rows}.")
                    if self.output
                    else ("Next", f"--output FILE saves all {rows}.")
                ),
                style="green",
            )

    def _show(self, units: Units, fit: "Fit", results: "pl.DataFrame", label: list[str]) -> None:
        import polars as pl

        from shrinkwise.cli.leaders import Leaders

        table, observations, label = units.table, fit.observations, label or units.columns.label()
        labels = joined_labels(table, label) if label else pl.int_range(1, len(table) + 1, eager=True).alias("row")
        groups = self.model.groups(table)
        rows = results.with_columns(
            label=labels.filter(table.is_unit),
            group=None if groups is None else groups.filter(table.is_unit),
            raw=observations.raw,
            size=observations.size * units.per,
        )
        score = fit.prior.pooled.score
        prior_votes = score and (getattr(observations, "prior_votes", None) or score.votes)
        size_name = units.columns.names.get(observations.size_name, observations.size_name)
        title = f"{self.source.name}: {observations.kind}" + (f" per {units.per:,.10g}" if units.per != 1 else "")
        screen = console()
        screen.print(f"{plain(title)}, {plural(len(observations), 'row')}\n", style="bold")
        Leaders(rows, labels.name, size_name, self.level, self.top, self.lower_is_better, prior_votes).print(screen)
