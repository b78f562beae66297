"""Reports as the commands write them, in headless Chromium."""

import shutil
from contextlib import contextmanager

import numpy as np
import polars as pl
import pytest

from shrinkwise.cli.app import main

sync_api = pytest.importorskip("playwright.sync_api")
CHROMIUM = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
pytestmark = pytest.mark.skipif(CHROMIUM is None, reason="no Chromium on the PATH")

MARKUP = ["<b>x</b>", "</script><img src=x onerror=alert(1)>", "{{ 7 * 7 }} &amp; $\\frac{$", "Zoë 東京"]
COMMANDS = {
    "proportions": ["--label", "name", "--successes", "wins", "--trials", "<i>n</i>"],
    "experiments": [
        *("--experiment", "name", "--successes", "wins", "--trials", "<i>n</i>"),
        *("--control-successes", "before", "--control-trials", "seen"),
    ],
    "compare": ["--statistic", "correlation", "--columns", "wins,<i>n</i>"],
}
ROWS = ".searchable tbody tr:visible"


@pytest.fixture(scope="module")
def reports(tmp_path_factory):
    folder, rng = tmp_path_factory.mktemp("reports"), np.random.default_rng(0)
    trials = np.r_[[5000] * 4, rng.integers(50, 3000, 196)]
    rates = np.r_[0.9, 0.8, 0.7, 0.6, rng.beta(20, 60, 196)]
    names = [*MARKUP, *(f"shop {row}" for row in range(196))]
    columns = {"name": names, "wins": rng.binomial(trials, rates), "<i>n</i>": trials}
    pl.DataFrame(columns | {"before": rng.binomial(trials, 0.25), "seen": trials}).write_csv(folder / "shops.csv")
    for command, options in COMMANDS.items():
        outputs = ["--report", str(folder / f"{command}.html"), "--output", str(folder / f"{command}.csv")]
        with pytest.raises(SystemExit, match="0"):
            main([command, str(folder / "shops.csv"), *options, *outputs])
    return folder


@pytest.fixture(scope="module")
def opened(reports):
    """Open a report. On closing, it must have asked for nothing and logged nothing."""

    @contextmanager
    def opened(command, **options):
        address, events = (reports / f"{command}.html").as_uri(), []
        with browser.new_context(offline=True, **options) as context:
            page = context.new_page()
            for event in ("console", "pageerror", "dialog"):
                page.on(event, lambda happening: events.append(str(happening)))
            page.on("request", lambda request: request.url.startswith("data:") or events.append(request.url))
            page.goto(address)
            yield page
        assert events == [address]

    with sync_api.sync_playwright() as playwright, playwright.chromium.launch(executable_path=CHROMIUM) as browser:
        yield opened


def column(page, place):
    return page.locator(f"{ROWS} td:nth-child({place})").all_text_contents()


@pytest.mark.parametrize("command", COMMANDS)
def test_a_report_shows_its_pictures_and_command_and_fits_a_phone(opened, command):
    with opened(command, viewport={"width": 360, "height": 740}) as page:
        assert set(page.evaluate("[...document.images].map(image => image.naturalWidth > 0)")) == {True}
        assert page.locator("pre").text_content().startswith(f"shrinkwise {command} ")
        assert page.evaluate("document.documentElement.scrollWidth") == 360


@pytest.mark.parametrize("command", ["proportions", "experiments"])
def test_labels_are_shown_as_typed(opened, command):
    with opened(command) as page:
        assert column(page, 2)[:4] == MARKUP
        assert page.locator("main b, td img, th i").count() == 0


def test_the_table_sorts_all_its_rows_by_number_and_by_name(opened, reports):
    trials = pl.read_csv(reports / "shops.csv")["<i>n</i>"].sort()
    with opened("proportions") as page:
        for expected in (trials, trials.reverse()):
            page.get_by_role("button", name="<i>n</i>").click()
            assert column(page, 3) == [f"{count:,}" for count in expected[:15]]
        page.get_by_role("button", name="Name").click()
        assert [name for name in column(page, 2) if "shop" in name][9:11] == ["shop 9", "shop 10"]


def test_negative_percentages_sort_as_numbers(opened):
    with opened("experiments") as page:
        page.get_by_role("button", name="Shrunk").click()
        lifts = [float(lift.rstrip("%")) for lift in column(page, 4)]
        assert lifts == sorted(lifts)
        assert lifts[-1] < 0


def test_the_table_searches_all_its_rows_and_shows_more(opened):
    with opened("proportions") as page:
        for typed, found in (("SHOP 195", ["shop 195"]), ("zoe", [MARKUP[3]]), ("<b>", MARKUP[:1]), ("nobody", [])):
            page.get_by_role("searchbox").fill(typed)
            assert column(page, 2) == found
        page.get_by_role("searchbox").fill("")
        page.get_by_role("button", name="Show more").click()
        assert page.locator(ROWS).count() == 115


def test_a_report_reads_without_scripts_and_prints_without_controls(opened):
    with opened("proportions", java_script_enabled=False) as page:
        assert page.locator(ROWS).count() == 15
    with opened("proportions") as page:
        page.emulate_media(media="print")
        assert page.locator("input:visible, .more:visible").count() == 0
        assert page.locator(ROWS).count() == 15
