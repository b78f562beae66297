"""What the table commands share: their options, and the units that they read."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Annotated

from shrinkwise.cli.cluster import Cluster
from shrinkwise.cli.columns import column
from shrinkwise.cli.decisions import Decisions
from shrinkwise.cli.exports import Exports
from shrinkwise.cli.files import Input, Output, Report, writing
from shrinkwise.cli.fitting import ModelOptions
from shrinkwise.common.notes import Advice, Note

if TYPE_CHECKING:
    pass

RESULT_COLUMNS = "^shrunk(_.*)?$"
OPTION_NAMES = ("bounds", "vote_sd", "prior_votes", "level", "family", "size_trend", "null", "within")
"""Arguments of the library that are options here."""


def as_options(notes: list[str]) -> list[str]:
    """The library's notes with its arguments spelled as options, and any that says the model fell back first."""
    spelled = [Note.of(note).changed(Advice, lambda advice: advice.option) for note in notes]
    spelled.sort(key=lambda note: note.code != "misfit")
    return [*spelled]


@dataclass(frozen=True)
class Job:
    """The options that all table commands share."""

    source: Input
    model: ModelOptions
    label: Annotated[list[str] | None, column("What names a row on screen. Repeatable.")] = None
    output: Output = None
    report: Report = None
    level: Annotated[float, writing("The level of the intervals.", metavar="L")] = 0.95
    top: Annotated[int, writing("How many leaders to show.", metavar="N", min=0)] = 10
    lower_is_better: Annotated[bool, writing("Rank the lowest first.", "--lower-is-better")] = False
    decisions: Decisions = field(default_factory=Decisions)
    exports: Exports = field(default_factory=Exports)
    cluster: Cluster = field(default_factory=Cluster)
