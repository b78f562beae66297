import html
import re
import subprocess
import sys

import numpy as np
import pytest
from made_up import conditions, made_up, observed, with_odd_rows

import shrinkwise as sw

SCHOOLS = sw.Estimates([28, 8, -3, 7, -1, 1, 18, 12], [15, 10, 16, 11, 9, 11, 10, 18])


def text_of(markup):
    return html.unescape(re.sub(r"<(style|script)>.*?</\1>|<[^>]*>", " ", markup, flags=re.S))


@pytest.fixture
def report(tmp_path):
    def report(result, **options):
        result.report(tmp_path / "report.html", **options)
        return text_of((tmp_path / "report.html").read_text(encoding="utf-8"))

    return report


def test_the_finding_comes_first_and_agrees_with_the_table(report):
    rng = np.random.default_rng(0)
    trials = np.r_[2, np.full(99, 200)]
    fit = sw.shrink(sw.Proportions(np.r_[2, rng.binomial(200, rng.beta(20, 60, 99))], trials), "conjugate")
    table, text = fit.table(), report(fit, labels=[f"shop {row}" for row in range(100)])
    first, second = table["shrunk_rank"].arg_sort()[:2]
    assert f"“shop {first}” leads: its true proportion is about {table['shrunk'][first]:.3f}" in text
    assert f"“shop 0” (1.000), but with 2 trials it shrinks to {table['shrunk'][0]:.3f}" in text
    assert f"it is pulled {fit.prior.weight / (fit.prior.weight + 2):.0%} of the way" in text
    draws = fit.posterior.take(np.array([first, second])).sample(20_000, rng=0)
    stated = float(re.search(r"truly beats the next, .*? is ([\d.]+)%", text)[1])
    assert stated == pytest.approx(100 * np.mean(draws[:, 0] > draws[:, 1]), abs=1.6)
    parts = [text.index(part) for part in ("leads", "Leaders", "Rows that moved most", "Plots", "Checks", "Method")]
    assert parts == sorted(parts)


def test_caveats_open_the_report_and_its_code_reproduces_it(report, tmp_path):
    alike = sw.Estimates(np.random.default_rng(0).normal(size=300), 1)
    text = report(sw.shrink(alike), level=0.8)
    assert text.index("No real differences") < text.index("leads")
    code = text[text.index("import shrinkwise") : text.index("Made with")].strip()
    exec(code, {"value": alike.value, "se": alike.se, "path": tmp_path / "again.html"})
    assert (tmp_path / "again.html").read_bytes() == (tmp_path / "report.html").read_bytes()


@pytest.mark.parametrize(
    "observations",
    [
        sw.Estimates(3, 1),
        sw.Proportions([0] * 30, 20),
        sw.Estimates.from_limits([0.5, 2, 1], [0.25, 1, 0.1], [1, 4, 10]),
    ],
    ids=["one row", "all alike", "ratios"],
)
def test_degenerate_tables_have_reports(report, observations):
    assert not re.search(r"\b(nan|inf)\b", report(sw.shrink(observations)))


def test_odd_rows_and_groups_have_a_report(report):
    frame = with_odd_rows("ratings", made_up("ratings", 150))
    text = report(sw.shrink(observed("ratings", frame), **conditions(frame, by=True)), lower_is_better=True)
    assert "lowest first, within each group" in text
    assert "given the prior" in text
    assert not re.search(r"\b(nan|inf)\b", text)


@pytest.mark.parametrize("rows", [6000, 200_000])
def test_long_tables_with_long_names_stay_small_enough_to_send(report, tmp_path, rows):
    fit = sw.shrink(sw.Estimates(np.random.default_rng(0).normal(0, 2, rows), 1), "moments")
    assert f"of {rows:,} ranked rows" in report(fit, labels=["<長>" * 200] * rows)
    assert (tmp_path / "report.html").stat().st_size < 3e6


def test_an_unwritable_path_is_refused(tmp_path):
    with pytest.raises(sw.InputError, match="there is no folder"):
        sw.shrink(SCHOOLS).report(tmp_path / "absent" / "report.html")


def test_a_report_is_not_saved_under_the_name_of_another_format(tmp_path):
    with pytest.raises(sw.InputError, match="print it from a browser"):
        sw.shrink(SCHOOLS).report(tmp_path / "report.pdf")
    assert not list(tmp_path.iterdir())


def test_notebook_cards_hold_the_numbers_and_escape_labels():
    fit = sw.shrink(sw.Ratings.from_votes(["<b>x</b>", "y", "z", "w"] * 5, [5, 1, 3, 2, 4] * 4), "conjugate")
    card = fit._repr_html_()
    assert "&lt;b&gt;x&lt;/b&gt;" in card
    assert "<b>" not in card
    posterior = sw.shrink(SCHOOLS).posterior
    assert f"{posterior.median()[0]:.4g}" in text_of(posterior._repr_html_())
    assert str(fit.prior) in text_of(fit.prior._repr_html_())


def test_numerics_and_cards_load_no_plotting_library():
    code = (
        "import sys, shrinkwise as sw; sw.shrink(sw.Counts([1, 5, 2]))._repr_html_();"
        "sw.experiments(dict(a=[0, 1], x=[0, 9], n=[99, 99]), arm='a', control=0, successes='x', trials='n')"
        "._repr_html_(); sys.exit(bool({'matplotlib', 'jinja2'} & set(sys.modules)))"
    )
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0


def test_a_lone_test_is_described_but_not_called_honest(report):
    frame = {"arm": ["old", "new"], "wins": [0, 30], "users": [1000, 1000]}
    text = report(sw.experiments(frame, arm="arm", control="old", successes="wins", trials="users"))
    assert "“new”: a lift of +" in text
    assert "the luck in these lifts cannot be taken out" in text
    assert "honest figure" not in text
