"""A metric's treatments as text: for the terminal, a notebook and the report."""

from collections.abc import Sequence

import numpy as np

from shrinkwise.ab_tests.summary import Outcome
from shrinkwise.common.arrays import Array
from shrinkwise.common.formats import number_format
from shrinkwise.common.markup import card
from shrinkwise.common.wording import chance
from shrinkwise.report.listing import Column, Listing, interval_column, number_cells, text_column

CARD_ROWS, CARD_METRICS = 5, 8
_FINER_LOSS = 10  # a loss that matters is much smaller than an interval


def treatment_listing(outcome: Outcome, rows: Array, *, searchable: bool = False) -> Listing:
    """Where ratios were shrunk, lifts and losses are percentages of the control's mean."""
    lifts = np.array([column[rows] for column in (*outcome.lifts(), outcome.losses())])
    scaled, unit = (100 * lifts, "%") if outcome.relative else (lifts, "")
    widths = scaled[3] - scaled[2]
    raw, shrunk, low, high = (number_cells(lift, f"+z{number_format(scaled[1], widths)}", unit) for lift in scaled[:4])
    loss = number_cells(scaled[4], f"z{number_format(scaled[1], widths / _FINER_LOSS)}", unit)
    won = ["yes" if winner else "" for winner in outcome.columns["shrunk_winner"][rows]]
    flags = np.where(outcome.off_split[rows], " (off split)", "")
    columns = [
        Column("Rank", [f"{rank:,.0f}" for rank in outcome.columns["shrunk_rank"][rows]], "minor"),
        text_column("Treatment", (outcome.label(row) + flag for row, flag in zip(rows, flags, strict=True))),
        Column("Raw", raw, "minor"),
        Column("Shrunk", shrunk, "main"),
        interval_column(outcome.level, low, high),
        Column("P(better)", list(map(chance, outcome.columns["shrunk_chance_better"][rows].tolist()))),
        Column("Exp. loss", loss, "minor"),
        Column("Shipped" if outcome.stated_winners else "Won", won, "minor"),
    ]
    return Listing(columns, lifts[:4], searchable)


def experiment_card(outcomes: Sequence[Outcome], notes: Sequence[str]) -> str:
    cards = []
    for place, outcome in enumerate(outcomes):
        listing = treatment_listing(outcome, outcome.leaders(CARD_ROWS if place < CARD_METRICS else 0))
        last = notes if outcome is outcomes[-1] else ()
        title, finding = outcome.name or "A/B tests", [" ".join(outcome.finding)]
        cards.append(card(title, finding, listing.with_header, last, left=listing.text_columns))
    return "".join(cards)
