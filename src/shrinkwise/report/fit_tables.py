"""A fit's leading rows as text, for its report and for its card in a notebook."""

from collections.abc import Sequence

import numpy as np

from shrinkwise.common.arrays import Array
from shrinkwise.common.markup import card
from shrinkwise.common.wording import number, one_line, plural
from shrinkwise.report.fit_words import formatted
from shrinkwise.report.listing import LONGEST_LABEL, Column, Listing, interval_column, text_column
from shrinkwise.report.view import View

CARD_ROWS = 5


def leader_listing(view: View, rows: Array, *, searchable: bool = False) -> Listing:
    values = view.estimates(rows)
    raw, shrunk, low, high, *score = formatted([*values, *([] if view.score is None else [view.score[rows]])])
    size_look = "minor" if searchable else "number"
    columns = [
        Column("Rank", [f"{rank:,.0f}" for rank in view.rank[rows]]),
        text_column("Name", map(view.label, rows)),
        *([] if view.rows.by is None else [text_column(view.rows.by.name, map(view.group, rows))]),
        *(Column("Score", cells, "main" if searchable else "minor") for cells in score),
        Column(one_line(view.size_name, LONGEST_LABEL), [number(size) for size in view.size[rows].tolist()], size_look),
        Column("Raw", raw, "minor" if score else "number"),
        Column("Shrunk", shrunk, "number" if score else "main"),
        interval_column(view.level, low, high),
    ]
    return Listing(columns, view.linear(np.array(values)), searchable)


def fit_card(view: View, notes: Sequence[str]) -> str:
    title = f"Fit of {plural(len(view.observations), 'row')} of {view.observations.kind}, family {view.prior.family}"
    listing = leader_listing(view, view.leaders(CARD_ROWS))
    return card(title, f"Prior: {view.prior}".split("\n"), listing.with_header, notes, left=listing.text_columns)
