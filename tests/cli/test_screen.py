import re

import numpy as np
import polars as pl
import pytest

from shrinkwise.cli.leaders import Strip
from shrinkwise.common.formats import number_format


@pytest.fixture
def films():
    rng = np.random.default_rng(0)
    survival = pl.DataFrame({"rating": rng.normal(6, 1, 200).round(1), "votes": rng.integers(50, 5000, 200)})
    survival = survival.with_columns(title=pl.Series([f"Film {row}" for row in range(200)]))
    special = [(9.2, 500_000, "[b]Up[/] \x1b[31m:x:"), (10.0, 30, "Cult favourite")]
    return pl.concat([survival, pl.DataFrame(special, survival.schema, orient="row")]).write_csv().encode()


def test_ratings_with_few_votes_are_listed_apart(run, films):
    leaders, apart = run("ratings", "--top", 3, stdin=films, terminal=True).out.split("too few votes to rank")
    assert re.findall(r"(?m)^(\d) ", leaders) == ["1", "2", "3"]
    assert "Cult favourite" in apart
    assert "Cult favourite" not in leaders


def test_a_label_is_shown_as_typed(run, films):
    screen = run("ratings", stdin=films, terminal=True).out
    assert "[b]Up[/] \\x1b[31m:x:" in screen
    assert "\x1b" not in screen


def test_each_group_has_its_leaders(run):
    table = b"name,side,hits,n\na,east,1,10\nb,east,5,10\nc,west,9,20\nd,west,2,20\ne,,3,9\n"
    screen = run("proportions", "--by", "side", "--top", 1, stdin=table, terminal=True).out
    assert re.findall(r"(?m)^1 +(\w)", screen) == ["b", "c", "e"]


def test_digits_follow_the_intervals():
    assert format(1e6 + 0.123, number_format(np.array([1e6]), np.array([0.5]))) == "1,000,000.12"
    assert format(3e-9, number_format(np.array([3e-9]), np.array([1e-9]))) == "3.000e-09"


def test_a_strip_places_each_mark():
    assert Strip(0, 10, 11).draw(raw=9, shrunk=4, low=2, high=6).plain == "  ──●──  ○ "
    assert Strip(0, 10, 11).draw(raw=99, shrunk=4, low=4, high=4).plain == "    ●     >"


def test_the_demo_fits_one_screen_and_shrinking_wins(run):
    screen = run("demo").out
    raw, shrunk = map(float, re.findall(r"by (0\.\d+)", screen))
    assert shrunk < 0.85 * raw
    assert len(screen.splitlines()) < 24
    assert max(map(len, screen.splitlines())) <= 80
