"""`--report` for the table commands."""

from pathlib import Path
from typing import TYPE_CHECKING

from shrinkwise.api.fit import Fit
from shrinkwise.cli.invocation import command_line
from shrinkwise.cli.screen import name_of_size, unit_labels
from shrinkwise.cli.terminal import progress

if TYPE_CHECKING:
    from shrinkwise.cli.columns import Units
    from shrinkwise.cli.job import Job


def write_report(path: Path, job: "Job", units: "Units", fit: Fit, notes: list[str]) -> None:
    labels = unit_labels(job, units)
    with progress("Writing the report"):
        fit.report(
            path,
            labels=f"{labels.name} " + labels.cast(str) if labels.dtype.is_integer() else labels,
            title=job.source.name,
            level=job.level,
            lower_is_better=job.lower_is_better,
            size_name=name_of_size(units),
            command=command_line(),
            notes=list(dict.fromkeys(notes)),
        )
