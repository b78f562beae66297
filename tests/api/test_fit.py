"""Results as the caller gets them: frames, ranks, the order of ratings, and what importing costs."""

import dataclasses
import subprocess
import sys

import numpy as np
import pandas as pd
import polars as pl
import pytest

import shrinkwise as sw

HITS, TRIES = [1, 9, None, 9, 30, 0, 4], [2, 30, 5, 30, 60, 0, 40]


@pytest.mark.parametrize("library", [pd, pl])
def test_results_join_the_callers_frame(library):
    frame = library.DataFrame({"id": ["007", *"bcdefg"], "hits": HITS, "tries": TRIES})
    if library is pd:
        frame = frame.astype({"hits": "Int64"}).set_axis(range(70, 0, -10))
    fit = sw.shrink(sw.Proportions(frame["hits"], frame["tries"]))
    table = fit.table(fit.table(frame), level=0.8)
    assert type(table) is type(frame)
    assert list(table.columns)[3:] == ["shrunk", "shrunk_sd", "shrunk_low", "shrunk_high", "shrunk_rank", "shrunk_note"]
    assert list(table["id"]) == list(frame["id"])
    assert list(table["shrunk_low"]) == pytest.approx(fit.posterior.quantile(0.1))
    assert len(frame.columns) == 3


def test_ties_share_the_better_rank_and_empty_rows_have_none():
    fit = sw.shrink(sw.Proportions(HITS, TRIES), "conjugate")
    assert fit.table()["shrunk_rank"].to_list() == [2, 3, None, 3, 1, None, 5]
    assert fit.table(lower_is_better=True)["shrunk_rank"].to_list() == [4, 2, None, 2, 5, None, 1]


def test_errors_use_the_callers_column_names():
    frame = pl.DataFrame({"hits": HITS, "tries": TRIES})
    with pytest.raises(sw.InputError, match="'tries' exceeds 'hits' in 5 rows"):
        sw.Proportions(frame["tries"], frame["hits"])


def test_observations_are_immutable_copies():
    values = np.ones(3)
    observations = sw.Estimates(values, 1)
    values[0] = 9
    assert observations.value[0] == 1
    with pytest.raises(dataclasses.FrozenInstanceError):
        observations.value = values


def test_the_three_forms_of_ratings_agree():
    counts = np.random.default_rng(0).poisson([1, 1, 2, 4, 3], (30, 5))
    item, star = np.divmod(np.repeat(np.arange(150), counts.ravel()), 5)
    stars, votes = sw.Ratings.from_stars(counts), sw.Ratings.from_votes(item, star + 1)
    assert votes.items == list(range(30))
    assert [*votes.mean, *votes.votes] == pytest.approx([*stars.mean, *stars.votes])
    pooled = np.sqrt(((star + 1 - votes.mean[item]) ** 2).sum() / (len(item) - 30))
    assert votes.vote_sd == pytest.approx(stars.vote_sd) == pytest.approx(pooled, rel=0.01)


@pytest.mark.parametrize(
    ("largest", "prior_votes", "m"), [(400, None, 100), (90_000, None, 300), (9e6, None, 1000), (400, 7, 7)]
)
def test_the_score_is_the_weighted_rating(largest, prior_votes, m):
    mean, votes = np.linspace(2, 9, 50), np.array([100] * 49 + [largest])
    fit = sw.shrink(sw.Ratings(mean, votes, prior_votes=prior_votes))
    if prior_votes is None:  # an item below the average is pulled up no further than the fitted prior would pull it
        m = np.where(mean < mean.mean(), fit.prior.weight, m)
    assert fit.table()["shrunk_score"].to_numpy() == pytest.approx((mean * votes + mean.mean() * m) / (votes + m))


def test_new_ratings_are_read_on_the_fitted_scale():
    fit = sw.shrink(sw.Ratings(np.linspace(4, 9, 50), 20), "conjugate")
    weight, centre = fit.prior.weight, fit.prior.mean()
    assert fit.predict(sw.Ratings(4.5, 3)).mean() == pytest.approx((4.5 * 3 + centre * weight) / (3 + weight))
    with pytest.raises(sw.InputError, match="prior is for ratings"):
        fit.predict(sw.Counts(3))


def test_shrinking_loads_no_heavy_library():
    script = "import sys, shrinkwise as sw; sw.shrink(sw.Counts(range(9))).posterior.interval(); print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout.split()
    assert "numpy" in loaded
    assert not {"polars", "matplotlib", "dask", "scipy.stats", "pandas"} & set(loaded)


@pytest.mark.parametrize("option", ["by", "covariates"])
def test_a_columns_name_is_not_taken_for_a_label(option):
    with pytest.raises(sw.InputError, match=r"frame\['team'\]"):
        sw.shrink(sw.Proportions(HITS, TRIES), **{option: "team"})


def test_predict_passes_over_columns_that_the_prior_does_not_use():
    frame = pd.DataFrame({"x": np.arange(7.0), "day": pd.date_range("2020", periods=7)})
    fit = sw.shrink(rows := sw.Proportions(HITS, TRIES), covariates=frame[["x"]])
    assert (
        fit.predict(rows, covariates=frame).mean().tolist()
        == fit.predict(rows, covariates=frame[["x"]]).mean().tolist()
    )


def test_rates_are_not_taken_for_successes():
    with pytest.raises(sw.InputError, match="holds rates"):
        sw.shrink(sw.Proportions([0.3, 0.25, 0, 0.41], [10, 200, 5, 100]))


def test_single_trials_get_a_note():
    assert any("more than one trial" in note for note in sw.shrink(sw.Proportions([0, 1, 1, 0, 1], 1)).notes)


def test_a_ratio_of_which_nothing_is_known_stays_in_the_table():
    ratios = sw.Estimates.from_limits([2, None], [0.1, None], [40, None], log=True)
    table = sw.shrink(ratios).table()
    assert table["shrunk"].to_list() == pytest.approx([2, 2])
    assert table["shrunk_sd"][0] == pytest.approx(2 * ratios.se[0], rel=0.01)


def test_new_limits_are_read_on_the_scale_of_the_prior():
    value = np.array([0.5, 0.8, 1.3, 2, 3])
    fit = sw.shrink(sw.Estimates.from_limits(value, value / 2, value * 2))
    guessed, told = (sw.Estimates.from_limits(1.1, 1.0, 1.2, level=0.9, log=log) for log in (None, True))
    assert fit.predict(guessed).sd() == pytest.approx(fit.predict(told).sd())
