"""`shrinkwise demo`: the case for shrinking, on one season of baseball."""

from pathlib import Path
from typing import TYPE_CHECKING

from shrinkwise.cli.terminal import console, progress, text_table

if TYPE_CHECKING:
    import polars as pl
    from rich.table import Table

BATTING = Path(__file__).with_name("data") / "batting.csv"
SEASON = 2023
LEADERS = 5


def demo() -> None:
    """See what shrinking does, on real batting averages. Needs no file."""
    with progress("Learning the prior"):
        import polars as pl

        from shrinkwise.api.shrink import shrink
        from shrinkwise.observations.proportions import Proportions

        batters = pl.read_csv(BATTING)
        batters = shrink(Proportions(batters["hits"], batters["at_bats"])).table(batters)
    returning = batters.drop_nulls("at_bats_next").with_columns(
        raw=pl.col("hits") / pl.col("at_bats"), next=pl.col("hits_next") / pl.col("at_bats_next")
    )
    screen = console()
    screen.print(f"Who were baseball's best hitters in {SEASON}, of those who played on in {SEASON + 1}?", style="bold")
    for title, measure in (("By raw average", "raw"), ("By shrunk average", "shrunk")):
        screen.print("", _leaders(returning, title, measure), sep="\n")
    raw, shrunk = (_typical_miss(returning, measure) for measure in ("raw", "shrunk"))
    screen.print(
        f"\nOver all {returning.height} players, raw averages missed {SEASON + 1} by {raw:.3f}, shrunk by {shrunk:.3f}."
    )
    screen.print(f"The prior was learned from {SEASON} alone. Few at-bats leave a wide interval.")
    screen.print("Your turn: shrinkwise proportions FILE --successes COL --trials COL", style="cyan")
    screen.print("Data: Lahman Baseball Database (SABR), CC BY-SA 3.0", style="dim")


def _leaders(batters: "pl.DataFrame", title: str, measure: str) -> "Table":
    from rich.text import Text

    def cell(batter: dict, name: str) -> Text:
        return Text(f"{batter[name]:.3f}", "bold" if name == measure else "")

    rows = [
        (
            batter["player"],
            f"{batter['hits']} of {batter['at_bats']:>3}",
            cell(batter, "raw"),
            cell(batter, "shrunk"),
            f"{batter['shrunk_low']:.3f} to {batter['shrunk_high']:.3f}",
            Text(f"{batter['next']:.3f}", "green"),
        )
        for batter in batters.sort(measure, "at_bats", descending=True).head(LEADERS).iter_rows(named=True)
    ]
    return text_table([f"{title:<20}", f"{'Hits':>10}", "Raw", "Shrunk", "95% interval", f"In {SEASON + 1}"], rows)


def _typical_miss(batters: "pl.DataFrame", measure: str) -> float:
    """The root mean squared error, with each player weighted by his next season's at-bats."""
    weights = batters["at_bats_next"]
    return float(((batters[measure] - batters["next"]) ** 2 * weights / weights.sum()).sum()) ** 0.5
