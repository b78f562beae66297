"""The report on a history of A/B tests."""

from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np

from shrinkwise.ab_tests.listings import treatment_listing
from shrinkwise.ab_tests.plots import draw_lifts, draw_total
from shrinkwise.ab_tests.summary import Outcome
from shrinkwise.common.wording import one_line, plural
from shrinkwise.report.listing import LONGEST_LABEL, rows_that_fit, rows_to_list
from shrinkwise.report.page import FIRST_ROWS, Page, Picture, Section
from shrinkwise.report.view import least

PICTURED_METRICS = 6
MOVERS = 3
METHOD = (
    "Empirical Bayes. Each treatment is contrasted with its control, as a log ratio or a difference. The distribution "
    "of the true contrasts, the prior, is learned for each metric from all its tests, losers included. Treatments "
    "that share a control are judged together.",
    "P(better) is the posterior chance that a treatment truly beats its control. The expected loss of shipping is the "
    "harm done if it does not, times the chance of that. The honest total combines the winners' shrunk lifts, and "
    "assumes that effects last and do not interact.",
)


def experiment_page(
    outcomes: Sequence[Outcome], verdicts: Sequence[str], title: str | None, command: str, notes: Sequence[str]
) -> Page:
    treatments = plural(sum(len(outcome.rows) for outcome in outcomes), "comparison")
    subtitle = f"{treatments} with a control"
    if len(outcomes) > 1:
        subtitle += f", on {len(outcomes):,} metrics"
    sections = [
        _treatments(outcome, 1 / len(outcomes), pictured=place < PICTURED_METRICS)
        for place, outcome in enumerate(outcomes)
        if outcome.tests
    ]
    sections += [Section("Checks and notes", items=[*verdicts, *notes]), Section("Method", METHOD, code=command)]
    return Page(title or "A/B tests", subtitle, [o.titled(" ".join(o.finding)) for o in outcomes], sections)


def _treatments(outcome: Outcome, share: float, *, pictured: bool) -> Section:
    """One metric, within its `share` of the report."""
    ranked = len(outcome.leaders())
    rows = outcome.leaders(rows_to_list(ranked, share))
    rows = rows[: max(rows_that_fit(map(outcome.label, rows), share), 1)]
    scale = "as a share of control" if outcome.relative else "in the units of the metric"
    text = f"Treatments by shrunk lift, {scale}."
    if outcome.lower_is_better:
        text += " Lower is better."
    if len(rows) < ranked:
        text += f" This table holds the first {len(rows):,} of {ranked:,}."
    pictures = [Picture(partial(draw_lifts, outcome), "Noisy tests are pulled toward the usual lift.")]
    if outcome.total.winners:
        caption = "Winners are chosen partly for their luck, which does not last."
        pictures.append(Picture(partial(draw_total, outcome), caption))
    listing = treatment_listing(outcome, rows, searchable=len(rows) > FIRST_ROWS)
    pictures = pictures if pictured and np.isfinite(outcome.lifts()[0]).any() else []
    return Section(outcome.name or "Treatments", [text], listing, pictures, list(_moved_most(outcome)))


def _moved_most(outcome: Outcome) -> Iterator[str]:
    raw, shrunk, *_ = outcome.lifts()
    distance = np.where(np.isfinite(outcome.columns["shrunk_rank"]), np.abs(raw - shrunk), np.nan)
    for row in least(-distance, MOVERS):
        noise = outcome.shown(outcome.se[row], 2).removeprefix("+")
        yield (
            f"{one_line(outcome.label(row), LONGEST_LABEL)} moved far, from {outcome.shown(raw[row], 2)} to "
            f"{outcome.shown(shrunk[row], 2)}: with a standard error of {noise}, much of that was likely chance."
        )
