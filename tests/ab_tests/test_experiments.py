import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import stats

import shrinkwise as sw

LONG = {"experiment": "test", "arm": "arm", "control": 0, "successes": "wins", "trials": "users"}
MEANS = {"experiment": "test", "arm": "arm", "control": 0, "mean": "mean", "sd": "sd", "count": "users"}
ASOS = {"experiment": "experiment_id", "arm": "variant_id", "metric": "metric_id"} | {
    prefix + figure: f"{figure}_{arm}"
    for prefix, arm in (("", "t"), ("control_", "c"))
    for figure in ("mean", "variance", "count")
}
NUMBERS = pl.selectors.starts_with("shrunk") & pl.selectors.float()


def history(tests=200, arms=1, spread=0.08, likeness=0.0, users=10_000, seed=0):
    """One row an arm, with control as arm 0, and the true lifts beside the data."""
    rng = np.random.default_rng(seed)
    base = rng.lognormal(np.log(0.03), 0.5, (tests, 1))
    effects = np.sqrt(likeness) * rng.normal(size=(tests, 1)) + np.sqrt(1 - likeness) * rng.normal(size=(tests, arms))
    rate = base * np.exp(np.c_[np.zeros(tests), spread * effects])
    users = np.repeat(np.ceil(users * rng.lognormal(0, 0.5, tests)), arms + 1).astype(int)
    return pl.DataFrame(
        {
            "test": np.repeat(np.arange(tests), arms + 1),
            "arm": np.tile(np.arange(arms + 1), tests),
            "wins": rng.binomial(users, rate.ravel()),
            "users": users,
            "lift": (rate - base).ravel(),
            "relative": (rate / base - 1).ravel(),
        }
    )


def peeked(seed, *, means, tests=400, days=20):
    """Tests with true lifts of sd 2%, each stopped at its first daily p < 0.05. Means are of skewed orders."""
    rng = np.random.default_rng(seed)
    base, daily = (0.5, 600) if means else (0.05, 5000)
    level = base * np.exp(np.c_[np.zeros(tests), rng.normal(0, 0.02, tests)])
    sums = squares = wins = rng.binomial(daily, level, (days, tests, 2))
    if means:
        orders = rng.standard_exponential(wins.sum())
        starts = wins.cumsum() - wins.ravel()
        sums, squares = (np.add.reduceat(orders**power, starts).reshape(wins.shape) for power in (1, 2))
    users = daily * np.arange(1, days + 1)[:, None, None]
    mean = sums.cumsum(axis=0) / users
    variance = squares.cumsum(axis=0) / users - mean**2
    stop = np.abs(mean[..., 1] - mean[..., 0]) > 1.96 * np.sqrt((variance / users).sum(axis=-1))
    stop[-1] = True
    last = stop.argmax(axis=0), np.arange(tests)
    return pl.DataFrame(
        {
            "test": np.arange(2 * tests) // 2,
            "arm": np.arange(2 * tests) % 2,
            "wins": wins.cumsum(axis=0)[last].ravel(),
            "mean": mean[last].ravel(),
            "sd": np.sqrt(variance[last]).ravel(),
            "users": np.repeat(daily * (last[0] + 1), 2),
            "lift": (level - base).ravel(),
        }
    )


def with_test(frame, wins, users):
    """With one more test at the end, whose control comes first."""
    new = pl.DataFrame({"test": -1, "arm": range(len(wins)), "wins": wins, "users": users})
    return pl.concat([frame, new], how="diagonal_relaxed")


def with_means(frame, offset=0.0):
    rate = pl.col("wins") / pl.col("users")
    return frame.with_columns(mean=rate + offset, sd=(rate * (1 - rate)).sqrt())


def treatments(result):
    return result.table().filter(pl.col("arm") > 0)


def put(frame, column, row, value):
    return frame.with_columns(frame[column].clone().scatter(row, value))


def test_upworthy_winners_keep_their_shrunk_lift_in_the_other_half(data):
    frame, rng = pl.read_csv(data / "upworthy_question.csv"), np.random.default_rng(0)
    shown, clicked = frame["impressions"].to_numpy(), frame["clicks"].to_numpy()
    layout = {"experiment": "test_id", "arm": "question", "control": "no"}
    means = []
    for _ in range(20):
        first = rng.hypergeometric(clicked, shown - clicked, shown // 2)
        half = frame.with_columns(impressions=shown // 2, clicks=first)
        table = sw.experiments(half, successes="clicks", trials="impressions", **layout).table()
        won = np.flatnonzero(table["shrunk_winner"])
        rates = np.array([first + 0.5, clicked - first + 0.5]) / [shown // 2, shown - shown // 2]
        raw, later = (rates[:, won] - rates[:, won - 1]).mean(axis=1)
        raw_log, later_log = np.log(rates[:, won] / rates[:, won - 1]).mean(axis=1)
        shrunk, shrunk_log = table["shrunk"][won].mean(), table["shrunk_relative"][won].log1p().mean()
        means.append([[raw, raw_log], [shrunk, shrunk_log], [later, later_log]])
    raw, shrunk, later = np.mean(means, axis=0)
    assert shrunk == pytest.approx(later, rel=0.15)
    assert (raw > 1.5 * later).all()


def test_asos_runs_by_metric_and_rescaling_one_changes_no_other(data):
    frame = pl.read_csv(data / "asos_final.csv", schema_overrides={"experiment_id": pl.String})
    factor = pl.when(pl.col("metric_id") == 4).then(1e6).otherwise(1)
    rescaled = frame.with_columns(pl.col("mean_c", "mean_t") * factor, pl.col("variance_c", "variance_t") * factor**2)
    before, after = (sw.experiments(table, **ASOS).table() for table in (frame, rescaled))
    others = pl.col("metric_id") != 4
    assert before.filter(others).equals(after.filter(others))
    np.testing.assert_allclose(after["shrunk_relative"], before["shrunk_relative"], atol=1e-6)
    np.testing.assert_allclose(after.filter(~others)["shrunk"] / 1e6, before.filter(~others)["shrunk"], atol=1e-4)
    assert before["shrunk_note"].drop_nulls().to_list() == ["missing sd or variance: given the prior"] * 15


@pytest.mark.parametrize(("arms", "likeness"), [(1, 0), (4, 0), (4, 0.8)])
def test_intervals_cover_and_chances_are_calibrated(arms, likeness):
    rows = treatments(sw.experiments(history(2000, arms, likeness=likeness), level=0.9, **LONG))
    error = 3 * np.sqrt(0.25 / 2000)
    assert rows["lift"].is_between(rows["shrunk_low"], rows["shrunk_high"]).mean() == pytest.approx(0.9, abs=error)
    inside = rows["relative"].is_between(rows["shrunk_relative_low"], rows["shrunk_relative_high"])
    assert inside.mean() == pytest.approx(0.9, abs=error)
    likely = rows.filter(pl.col("shrunk_chance_better") > 0.5)
    assert (likely["lift"] > 0).mean() == pytest.approx(likely["shrunk_chance_better"].mean(), abs=1.5 * error)
    assert rows["shrunk_expected_loss"].mean() == pytest.approx((-rows["lift"]).clip(0).mean(), rel=0.15)


def test_the_total_is_honest_where_the_raw_one_is_not():
    totals, truths = [], []
    for seed in range(10):
        result = sw.experiments(history(300, 2, spread=0.05, seed=seed), **LONG)
        totals.append(result.totals[None].absolute)
        truths.append(result.table().filter("shrunk_winner")["lift"].sum())
    assert sum(total.raw for total in totals) > 2 * sum(truths)
    assert sum(total.shrunk for total in totals) == pytest.approx(sum(truths), rel=0.2)
    assert sum(total.low < truth < total.high for total, truth in zip(totals, truths, strict=True)) >= 8


@pytest.mark.parametrize("means", [False, True], ids=["rates", "means"])
def test_tests_that_stop_when_they_win_are_not_credited_with_their_luck(means):
    results = [sw.experiments(peeked(seed, means=means), **(MEANS if means else LONG)) for seed in range(12)]
    tables = [treatments(result) for result in results]
    rows = pl.concat(tables).with_columns(covered=pl.col("lift").is_between("shrunk_low", "shrunk_high"))
    won = rows.filter("shrunk_winner")
    assert won["shrunk_raw"].mean() > 3 * won["lift"].mean()
    assert won["shrunk"].mean() == pytest.approx(won["lift"].mean(), rel=0.25)
    assert min(rows["covered"].mean(), won["covered"].mean()) > 0.92
    totals = [result.totals[None].absolute for result in results]
    truths = [table.filter("shrunk_winner")["lift"].sum() for table in tables]
    assert sum(total.low < truth < total.high for total, truth in zip(totals, truths, strict=True)) >= 10


def test_a_report_does_not_blame_the_model_for_early_stops(tmp_path):
    sw.experiments(peeked(0, means=False), **LONG).report(path := tmp_path / "report.html")
    text = path.read_text("utf-8")
    assert "does not reproduce" not in text or "stopped early fail it" in text


@pytest.mark.parametrize("size_trend", [False, True])
def test_a_small_test_among_equal_ones_is_pulled_to_the_centre_and_not_past_it(size_trend):
    rng = np.random.default_rng(0)
    wins = rng.binomial(40_000, 0.03 * np.exp(np.c_[np.zeros(60), rng.normal(0, 0.05, 60)]))
    wins = np.r_[wins, wins[:, ::-1]].ravel()  # mirrored, so that the lifts centre on zero
    frame = pl.DataFrame({"test": np.arange(240) // 2, "arm": np.arange(240) % 2, "wins": wins, "users": 40_000})
    small = sw.experiments(with_test(frame, [4, 10], 200), size_trend=size_trend, **LONG).table().row(-1, named=True)
    assert small["shrunk_relative"] == pytest.approx(0.008, abs=0.005)
    assert small["shrunk_chance_better"] == pytest.approx(0.56, abs=0.03)


def test_a_size_trend_is_fitted_only_when_vouched_for():
    frame = pl.concat([history(150, spread=0.4, users=5000), history(150, spread=0.02, users=200_000, seed=1)])
    frame = frame.with_columns(test=np.arange(600) // 2)
    for vouched in (False, True):
        prior = sw.experiments(frame, size_trend=vouched, **LONG).metrics[None].fit.prior
        small, large = prior.at(size=[0.12, 0.02]).sd()
        assert small > 2 * large if vouched else small == pytest.approx(large)


@pytest.mark.parametrize("layout", [LONG, MEANS], ids=["rates", "means"])
@pytest.mark.parametrize("wins", [[0, 1500], [2, 1500], [1500, 0], [1500, 1], [60, 1500], [0, 1500, 1400]], ids=str)
def test_an_arm_that_failed_to_log_moves_neither_the_prior_nor_the_total(wins, layout):
    past = with_means(history(40))
    frame = with_means(with_test(past, wins, 50_000))
    without, result = sw.experiments(past, **layout), sw.experiments(frame, **layout)
    assert vars(result.totals[None].relative) == pytest.approx(vars(without.totals[None].relative))
    for judged in (result, without.judge(frame.tail(len(wins)))):
        row = judged.table().row(-1, named=True)
        assert (row["shrunk"], row["shrunk_rank"], row["shrunk_winner"]) == (None, None, False)
        assert "likely broken arm" in row["shrunk_note"]
        assert "likely broken arm" in repr(judged)


def test_a_mean_of_zero_does_not_turn_the_metric_to_differences():
    frame = put(with_means(history(40)), "mean", 0, 0.0)
    result = sw.experiments(frame, **MEANS)
    assert result.metrics[None].relative
    assert "likely broken arm" in result.table()["shrunk_note"][1]


@pytest.mark.parametrize(
    ("wins", "users"),
    [([0, 6], 200), ([0, 12], 400), ([1500, 0], [50_000, 150]), ([1500, 1], [50_000, 1]), ([500, 1500], 50_000)],
)
def test_honest_zeros_and_large_lifts_stay(wins, users):
    row = sw.experiments(with_test(history(40), wins, users), **LONG).table().row(-1, named=True)
    assert row["shrunk_note"] is None
    assert row["shrunk_rank"] is not None


def test_no_arm_is_called_broken_where_zero_is_usual():
    frame = history(40)
    unused = frame.with_columns(wins=pl.col("wins") * pl.col("arm"))
    signed = with_means(frame, offset=-0.03)
    assert "broken" not in repr(sw.experiments(unused, **LONG)) + repr(sw.experiments(signed, **MEANS))


def test_a_lone_broken_test_gets_its_note(tmp_path):
    result = sw.experiments({"test": [1, 1], "arm": [0, 1], "wins": [0, 1500], "users": [50_000] * 2}, **LONG)
    assert "likely broken arm" in repr(result)
    assert result.table()["shrunk"].null_count() == 2
    result.report(tmp_path / "report.html")
    with pytest.raises(sw.InputError, match="no prior to judge by"):
        result.judge(history(2))


@pytest.mark.parametrize("family", ["auto", "conjugate"])
@pytest.mark.parametrize("tests", [1, 3, 6])
def test_a_short_history_gives_no_estimate_to_a_row_without_data(tests, family):
    frame = with_test(history(tests), [300, None], [10_000, None])
    result = sw.experiments(frame, family=family, **LONG)
    for judged in (result, result.judge(frame.tail(2))):
        row = judged.table().tail(1)
        assert set(row.select(NUMBERS).row(0)) == {None}
        assert row["shrunk_note"][0] == "missing trials: no estimate from so short a history"


def test_a_vague_prior_gives_no_rate_above_one():
    frame = with_test(history(12, spread=1.0, users=300), [300, None], [1000, None])
    row = sw.experiments(frame, **LONG).table().row(-1, named=True)
    assert max(row["shrunk"], row["shrunk_sd"], row["shrunk_high"]) < 0.8


def test_tests_of_one_size_and_baseline_are_shrunk_as_theory_says():
    rng = np.random.default_rng(0)
    rates = 0.04 * np.exp(np.c_[np.zeros(1000), rng.normal(0, 0.04, 1000)]).ravel()
    frame = {"test": np.arange(2000) // 2, "arm": np.arange(2000) % 2, "wins": rng.binomial(30_000, rates)}
    rows = treatments(sw.experiments(frame | {"users": np.full(2000, 30_000)}, **LONG))
    kept = np.polyfit(rows["shrunk_raw_relative"], rows["shrunk_relative"], 1)[0]
    assert kept == pytest.approx(0.04**2 / (0.04**2 + 2 * 0.96 / 1200), abs=0.07)
    assert np.corrcoef(rows["shrunk_raw_relative"], rows["shrunk_relative"])[0, 1] > 0.99


def test_a_shared_control_gives_the_multivariate_normal_posterior():
    frame = with_means(history(1500, 3, spread=0.05, likeness=0.5), offset=-0.03).with_columns(sd=0.2, users=20_000)
    result = sw.experiments(frame, family="conjugate", **MEANS)
    metric, means = result.metrics[None], frame["mean"].to_numpy().reshape(-1, 4)
    centre, rho = metric.fit.prior.mean()[0], metric.likeness
    effects = metric.fit.prior.sd()[0] ** 2 * (rho + (1 - rho) * np.eye(3))
    gain = effects @ np.linalg.inv(effects + 0.2**2 / 20_000 * (1 + np.eye(3)))
    expected = centre + (means[:, 1:] - means[:, :1] - centre) @ gain.T
    rows = treatments(result)
    assert np.median(np.abs(rows["shrunk"].to_numpy() - expected.ravel())) < 1e-8
    assert rows["shrunk_sd"].median() == pytest.approx(np.sqrt((effects - gain @ effects)[0, 0]), rel=1e-4)


@pytest.mark.parametrize("likeness", [0.1, 0.7])
def test_the_likeness_of_treatments_in_a_test_is_learned(likeness):
    result = sw.experiments(history(800, 3, spread=0.15, likeness=likeness), **LONG)
    assert result.metrics[None].likeness == pytest.approx(likeness, abs=0.1)


def test_a_disastrous_arm_keeps_its_loss_and_leaves_its_siblings_alone():
    frame = history(200, 2, users=100_000, spread=0.03)
    broken = treatments(sw.experiments(put(frame, "wins", 1, frame["wins"][1] // 5), **LONG))
    alone = treatments(sw.experiments(put(frame, "wins", 1, None), **LONG))
    assert broken["shrunk_relative"][0] == pytest.approx(broken["shrunk_raw_relative"][0], abs=0.02)
    assert abs(broken["shrunk"][1] - alone["shrunk"][1]) < 0.5 * alone["shrunk_sd"][1]


def test_expected_loss_matches_the_closed_form():
    rows = treatments(sw.experiments(with_means(history()), scale="absolute", family="conjugate", **MEANS))
    mean, sd = rows["shrunk"].to_numpy(), rows["shrunk_sd"].to_numpy()
    expected = sd * stats.norm.pdf(mean / sd) - mean * stats.norm.cdf(-mean / sd)
    np.testing.assert_allclose(rows["shrunk_expected_loss"], expected, rtol=1e-6)
    np.testing.assert_allclose(rows["shrunk_chance_better"], stats.norm.cdf(mean / sd), rtol=1e-6)


def test_a_single_test_keeps_the_classical_answer():
    row = treatments(
        sw.experiments({"test": [1, 1], "arm": [0, 1], "wins": [2000, 2400], "users": [50_000] * 2}, **LONG)
    )
    se = np.sqrt((0.04 * 0.96 + 0.048 * 0.952) / 50_000)
    assert row["shrunk_low", "shrunk_high"].row(0) == pytest.approx(
        0.008 + 1.96 * se * np.array([-1, 1]), abs=0.05 * se
    )


def test_layout_row_order_and_library_do_not_matter():
    frame = history(60, 2)
    expected = treatments(sw.experiments(frame, **LONG)).select(NUMBERS)
    wide = frame.filter(pl.col("arm") > 0).join(frame.filter(arm=0), on="test", maintain_order="left")
    both = {"successes": "wins", "trials": "users", "control_successes": "wins_right", "control_trials": "users_right"}
    shuffled = pd.DataFrame(frame.sample(fraction=1, shuffle=True, seed=1).to_dict(as_series=False))
    from_pandas = sw.experiments(shuffled, **LONG).table().query("arm > 0").sort_values(["test", "arm"])
    np.testing.assert_allclose(sw.experiments(wide, experiment="test", **both).table().select(NUMBERS), expected)
    np.testing.assert_allclose(from_pandas[expected.columns].to_numpy(float), expected, rtol=1e-4, atol=1e-7)


def test_lower_is_better_mirrors_the_decisions():
    frame = with_means(history(), offset=-0.03)
    up = treatments(sw.experiments(frame, **MEANS))
    down = treatments(sw.experiments(frame.with_columns(-pl.col("mean")), lower_is_better=True, **MEANS))
    assert up["shrunk_winner"].equals(down["shrunk_winner"])
    np.testing.assert_allclose(down["shrunk"], -up["shrunk"], atol=0.1 * up["shrunk_sd"].mean())
    np.testing.assert_allclose(down["shrunk_chance_better"], up["shrunk_chance_better"], atol=0.04)
    np.testing.assert_allclose(down["shrunk_expected_loss"], up["shrunk_expected_loss"], atol=1e-4)


def test_a_new_test_is_judged_as_it_would_be_within_the_history():
    frame = history(100, 2).with_columns(went=pl.col("arm") == 1)
    past = sw.experiments(frame, shipped="went", **LONG)
    np.testing.assert_allclose(
        past.judge(frame.head(3).drop("went")).table().select(NUMBERS), past.table().head(3).select(NUMBERS)
    )
    assert past.totals[None].winners == 100
    assert past.totals[None].absolute.shrunk == pytest.approx(past.table().filter("went")["shrunk"].sum())


def test_rows_that_lack_something_are_kept_with_a_note():
    frame = put(put(put(history(40), "wins", 1, None), "users", 2, None), "arm", 4, 7)
    frame = put(put(put(frame, "test", 7, None), "wins", [8, 9, 11], 0), "users", 11, 0)
    table = sw.experiments(frame, **LONG).table()
    assert table["shrunk_note"].gather([0, 1, 3, 4, 5, 7, 9, 11, 13]).to_list() == [
        "control",
        "missing successes: given the prior",
        "missing trials in the control: given the prior",
        "no control in its test",
        "no control in its test",
        "missing test",
        "one outcome throughout its test: given the prior",
        "no trials: given the prior",
        None,
    ]
    assert table["shrunk_rank"].head(12).null_count() == 12
    assert table["shrunk_relative_low"][1] < 0 < table["shrunk_relative_high"][1]


def test_only_tests_far_from_the_planned_split_are_flagged():
    frame = history(50, 2)
    frame = put(frame, "users", 4, int(1.1 * frame["users"][4])).with_columns(plan=1 / 3)
    for split in (0.5, "plan"):
        notes = sw.experiments(frame, split=split, **LONG).table()["shrunk_note"]
        assert notes.str.contains("planned split").arg_true().to_list() == [4, 5]


def test_small_samples_get_students_intervals():
    frame = {"test": [1, 1], "arm": [0, 1], "mean": [-1.0, 2.0], "sd": [1.0, 1.0], "users": [4, 4]}
    row = treatments(sw.experiments(frame, **MEANS))
    assert row["shrunk_high"][0] - 3 == pytest.approx(stats.t.ppf(0.975, 6) * np.sqrt(0.5), rel=0.03)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"successes": "users", "trials": "wins"}, "'users' exceeds 'wins'"),
        ({"control": "A"}, "No row of 'arm' is 'A'. Its labels are '0', '1'"),
        ({"experiment": None}, "'arm' repeats within a test .* Is 'experiment' needed"),
        ({"trials": "user"}, "Did you mean 'users'"),
        ({"mean": "lift"}, "Give 'successes' and 'trials'; or"),
        ({"split": 50}, "between 0 and 1"),
        ({"shipped": "wins"}, "neither yes nor no"),
        ({"experiment": "wins"}, "repeats|No treatment has a control"),
        ({"lower_is_better": ["cost"]}, "no 'metric' column"),
    ],
)
def test_bad_input_names_its_cause(change, message):
    with pytest.raises(sw.InputError, match=message):
        sw.experiments(history(5), **LONG | change)
