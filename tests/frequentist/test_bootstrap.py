import tracemalloc
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import stats

import shrinkwise as sw
from shrinkwise.frequentist.fast_statistics import resampled_means

SKEWED = np.random.default_rng(0).exponential(size=30)
PAIRS = np.random.default_rng(1).multivariate_normal([5, 9], [[2, 1], [1, 3]], 40)
BOOT = pl.read_csv(Path(__file__).with_name("boot_reference.csv")).rows()


def correlation(x, y, axis=-1):
    return stats.pearsonr(x, y, axis=axis).statistic


def plain_mean(x, axis=-1):
    return x.mean(axis)


def plain_median(x, axis=-1):
    return np.median(x, axis)


def assert_limits(result, expected, *, other_error=1.0):
    """Within four Monte Carlo errors, where the expected limits have `other_error` times the result's own."""
    allowed = 4 * np.hypot(1, other_error) * np.array(result.monte_carlo_error)
    np.testing.assert_array_less(np.abs(np.subtract((result.low, result.high), expected)), allowed)


@pytest.mark.parametrize(("file", "statistic", "low", "high"), BOOT)
def test_agrees_with_r_boot(data, file, statistic, low, high):
    table = pl.read_csv(data / f"{file}.csv")[:, :2]
    assert_limits(sw.bootstrap(table, statistic, level=0.9, n_resamples=50_000), (low, high), other_error=0.5)


@pytest.mark.parametrize("file", ["law_school_15", "student_scores_22", "student_scores_88"])
def test_agrees_with_scipy(data, file):
    x, y = pl.read_csv(data / f"{file}.csv")[:, :2].to_numpy().T
    theirs = stats.bootstrap((x, y), correlation, paired=True, n_resamples=20_000, rng=0)
    ours = sw.bootstrap((x, y), "correlation", n_resamples=20_000)
    assert_limits(ours, theirs.confidence_interval)
    assert ours.se == pytest.approx(theirs.standard_error, rel=0.03)


@pytest.mark.parametrize("order", [1, -1])
def test_two_samples_of_different_sizes_agree_with_scipy(order):
    samples = (SKEWED[:20], SKEWED[20:] ** 2)[::order]
    theirs = stats.bootstrap(samples, lambda x, y, axis: x.mean(axis) - y.mean(axis), rng=0).confidence_interval
    assert_limits(sw.bootstrap(samples, "difference"), theirs)
    assert_limits(sw.bootstrap(samples, lambda x, y: x.mean() - y.mean()), theirs)


def eigenratio(table):
    values = np.linalg.eigvalsh(np.cov(table.T))
    return values[-1] / values.sum()


TWINS = [
    ("mean", SKEWED, plain_mean),
    ("sd", SKEWED, lambda x: x.std(ddof=1)),
    ("variance", SKEWED, lambda x: x.var(ddof=1)),
    ("median", SKEWED, plain_median),
    ("median", SKEWED[:7], plain_median),
    ("ratio", PAIRS, lambda x, y: x.mean() / y.mean()),
    ("correlation", PAIRS, correlation),
    ("slope", PAIRS, lambda x, y: np.polyfit(x, y, 1)[0]),
    ("eigenratio", PAIRS, eigenratio),
    ("eigenratio", np.random.default_rng(2).normal(size=(30, 8)).cumsum(axis=1), eigenratio),
]


@pytest.mark.parametrize("options", [{}, {"method": "bayesian"}, {"model": "normal"}], ids=str)
@pytest.mark.parametrize(("name", "sample", "function"), TWINS, ids=[twin[0] for twin in TWINS])
def test_a_named_statistic_matches_the_plain_function(name, sample, function, options):
    fast, plain = (sw.bootstrap(sample, given, n_resamples=1500, **options) for given in (name, function))
    assert fast.estimate == pytest.approx(plain.estimate)
    assert stats.ks_2samp(fast.replicates.round(9), plain.replicates.round(9), method="asymp").statistic < 0.08
    assert fast.correction.acceleration == pytest.approx(
        plain.correction.acceleration, abs=0.02 * (name == "median") + 1e-3
    )


@pytest.mark.parametrize("columns", [1, 2])
@pytest.mark.parametrize("rows", [3, 7, 1000, 20_001])
def test_every_row_is_equally_likely_to_be_picked(rows, columns):
    """A resample's sum of a column that is 1 in a single row is binomial, wherever that row is."""
    for row in (0, rows - 1):
        table = np.zeros((rows, columns))
        table[row, 0] = rows
        picks = sw.bootstrap(table, "mean" if columns == 1 else "difference", n_resamples=1000).replicates.round()
        seen = np.bincount(picks.clip(max=2).astype(int))
        assert stats.chisquare(seen, 1000 * np.diff([0, *stats.binom.cdf([0, 1], rows, 1 / rows), 1])).pvalue > 1e-4


@pytest.mark.parametrize("rows", [5, 1000, 4500])
def test_every_resample_has_as_many_rows_as_the_data(rows):
    np.testing.assert_allclose(resampled_means(np.ones((rows, 2)), 1000, np.random.default_rng(0)), 1, rtol=1e-14)


def test_the_bayesian_bootstrap_of_a_share_is_a_beta():
    for statistic in ("proportion", np.average, lambda x, weights: weights @ x, plain_mean):
        result = sw.bootstrap([1] * 3 + [0] * 9, statistic, method="bayesian", n_resamples=3000)
        assert stats.kstest(result.replicates, stats.beta(3, 9).cdf).pvalue > 1e-3
    assert result.posterior().mean() == pytest.approx(0.25, abs=0.01)


def test_the_limits_are_the_weighted_percentiles_at_every_level():
    result = sw.bootstrap(SKEWED, "sd")
    assert result.weights.sum() == pytest.approx(1)
    for level in (0.5, 0.9, 0.99):
        shares = [(1 - level) / 2, (1 + level) / 2]
        weighted = np.quantile(result.replicates, shares, weights=result.weights, method="inverted_cdf")
        assert tuple(weighted) == result.interval(level)


@pytest.mark.parametrize("side", [1, -1], ids=["floor", "ceiling"])
@pytest.mark.parametrize("edge", [-0.5, -0.02, 0.02, 0.9])
@pytest.mark.parametrize("sample", [SKEWED, SKEWED.round()], ids=["continuous", "counts"])
def test_a_flat_part_does_not_move_the_other_limit(sample, edge, side):
    """The flat part ends `edge` standard errors past the estimate, so it holds the estimate where that is positive."""
    bound = side * sample.mean() + edge * stats.sem(sample)
    plain = sw.bootstrap(sample, lambda x, axis: side * x.mean(axis))
    floored = sw.bootstrap(sample, lambda x, axis: np.maximum(side * x.mean(axis), bound))
    assert floored.correction.acceleration == pytest.approx(plain.correction.acceleration)
    assert floored.high == pytest.approx(plain.high, abs=0.2 * plain.se)
    assert floored.low == bound


def test_a_flat_middle_moves_neither_limit():
    def dead_zone(x, axis):
        return np.where(np.abs(x.mean(axis) - 1.1) < 0.2, 1.1, x.mean(axis))

    assert_limits(sw.bootstrap(SKEWED, dead_zone), sw.bootstrap(SKEWED, plain_mean).interval())


@pytest.mark.parametrize("model", ["normal", stats.norm])
def test_a_flat_part_is_not_taken_for_bias_or_acceleration_under_a_model(model):
    floored = sw.bootstrap(SKEWED, lambda x, axis: np.maximum(x.mean(axis), SKEWED.mean() + 0.1), model=model)
    assert floored.high == pytest.approx(SKEWED.mean() + 1.96 * stats.sem(SKEWED, ddof=0), abs=0.03)


def test_percentile_limits_weigh_all_replicates_alike():
    result = sw.bootstrap(SKEWED, "mean", method="percentile")
    np.testing.assert_allclose(result.weights, 1 / 9999)
    assert (result.low, result.high) == tuple(np.sort(result.replicates)[[249, -250]])


def test_the_monte_carlo_error_is_the_scatter_between_seeds():
    runs = [sw.bootstrap(SKEWED, "mean", level=0.9, n_resamples=2000, rng=seed) for seed in range(200)]
    scatter = np.std([(run.low, run.high) for run in runs], axis=0)
    np.testing.assert_allclose(np.mean([run.monte_carlo_error for run in runs], axis=0), scatter, rtol=0.2)


@pytest.mark.parametrize("options", [{}, {"method": "bayesian"}, {"model": "normal"}, {"model": stats.expon}])
@pytest.mark.parametrize("statistic", ["sd", np.ndarray.mean])
def test_a_seed_gives_one_result_on_any_number_of_threads(statistic, options):
    sample = np.random.default_rng(3).exponential(size=1500)
    one, three, other = (
        sw.bootstrap(sample, statistic, n_resamples=400, threads=threads, rng=seed, **options)
        for threads, seed in [(1, 5), (3, 5), (3, 6)]
    )
    np.testing.assert_array_equal(one.replicates, three.replicates)
    assert (one.low, one.high) == (three.low, three.high) != (other.low, other.high)


@pytest.mark.parametrize(("scale", "shift"), [(1e-8, 0), (1e8, 0), (1, 1e6)])
def test_units_do_not_matter(scale, shift):
    for name, power in [("sd", 1), ("correlation", 0)]:
        sample = PAIRS[:, : 2 - power]
        base, moved = sw.bootstrap(sample, name), sw.bootstrap(sample * scale + shift, name)
        np.testing.assert_allclose(np.divide(moved.interval(), scale**power), base.interval(), rtol=1e-6)


def test_an_outlier_costs_no_digits_in_the_resamples_that_lack_it():
    replicates = sw.bootstrap([*SKEWED, 1e12], "sd").replicates
    assert np.median(replicates[replicates < 1e6]) == pytest.approx(SKEWED.std(), rel=0.15)


def test_every_form_of_table_gives_the_same_result():
    x, y = PAIRS.T
    columns = {"x": x, "y": y}
    forms = [PAIRS.tolist(), (x, y), [x, y], columns, pl.DataFrame(columns), pd.DataFrame(columns)]
    assert {sw.bootstrap(form, "slope").interval() for form in forms} == {sw.bootstrap(PAIRS, "slope").interval()}


def test_every_form_of_function_gives_the_same_result():
    frame = pl.DataFrame(PAIRS, ["x", "y"])
    calls = [
        (PAIRS, lambda table: table[:, 0].mean() / table[:, 1].mean(), {}),
        (PAIRS, lambda batch: batch[..., 0].mean(-1) / batch[..., 1].mean(-1), {"vectorized": True}),
        (tuple(PAIRS.T), lambda x, y, axis: x.mean(axis) / y.mean(axis), {"paired": True}),
        (frame, lambda table: table["x"].mean() / table["y"].mean(), {}),
        (frame.to_pandas(), lambda table: table.x.mean() / table.y.mean(), {}),
    ]
    limits = [sw.bootstrap(data, function, n_resamples=300, **more).interval() for data, function, more in calls]
    np.testing.assert_allclose(limits, [limits[0]] * len(calls))


def test_numpys_mean_takes_the_fast_path_on_one_column_only():
    np.testing.assert_array_equal(sw.bootstrap(SKEWED, np.median).replicates, sw.bootstrap(SKEWED, "median").replicates)
    assert sw.bootstrap(PAIRS, np.mean, n_resamples=99).estimate == pytest.approx(PAIRS.mean())


def test_a_function_that_edits_its_argument_does_no_harm():
    def careless(x):
        x *= 2
        return x.mean() / 2

    np.testing.assert_allclose(sw.bootstrap(SKEWED, careless).interval(), sw.bootstrap(SKEWED, plain_mean).interval())


@pytest.mark.parametrize(
    ("sample", "statistic", "point"),
    [([0.1] * 9, "mean", 0.1), ([0.1] * 9, "sd", 0), ([2] * 9, plain_mean, 2)]
    + [([3] * 40 + [1, 2, 4, 5], median, 3) for median in ("median", plain_median)],
)
def test_constant_or_tied_data_give_a_point_and_a_note(sample, statistic, point):
    result = sw.bootstrap(sample, statistic)
    assert (result.low, result.high, result.se) == pytest.approx((point, point, 0))
    assert result.monte_carlo_error == (0, 0)
    assert "is a point" in result.notes[0]


def test_resamples_that_give_nan_are_counted():
    """Of the 27 resamples of three rows, 3 repeat one row and have no correlation."""
    for statistic in ("correlation", lambda table: np.corrcoef(table.T)[0, 1]):
        result = sw.bootstrap([[1, 2], [2, 1], [4, 7]], statistic, n_resamples=4500)
        assert result.failed == pytest.approx(500, abs=4 * np.sqrt(500 * 8 / 9))
        assert len(result.replicates) == 4500 - result.failed
        assert f"{result.failed} of 4,500 resamples gave NaN" in result.notes[0]
        assert np.isfinite([result.low, result.high, result.se]).all()


def test_replicates_all_on_one_side_give_percentile_limits_and_say_so():
    result = sw.bootstrap(np.arange(50), lambda x: len(set(x)), n_resamples=500)
    assert result.method == "percentile"
    assert result.low < result.high
    assert "one side" in result.notes[0]


def test_missing_rows_are_left_out_with_a_note():
    result = sw.bootstrap([None, *SKEWED, np.nan], "mean")
    assert result.interval() == sw.bootstrap(SKEWED, "mean").interval()
    assert result.notes == ("Left out 2 rows with a missing value (first: row 1).",)


def test_samples_that_look_paired_get_a_note():
    samples = (SKEWED, SKEWED + PAIRS[:30, 0] / 10)
    assert "paired=True" in sw.bootstrap(samples, "difference").notes[0]
    assert not sw.bootstrap(samples, "difference", paired=False).notes


@pytest.mark.parametrize("statistic", ["mean", plain_mean])
def test_more_rows_than_resamples(statistic):
    sample = np.random.default_rng(4).exponential(size=5000)
    result = sw.bootstrap(sample, statistic, n_resamples=999)
    assert_limits(result, stats.t.interval(0.95, 4999, sample.mean(), stats.sem(sample)), other_error=0.5)
    assert result.correction.acceleration == pytest.approx(stats.skew(sample) / 6 / np.sqrt(5000), abs=0.002)


def test_a_million_rows_need_memory_linear_in_rows():
    sample = np.random.default_rng(5).normal(size=10**6)
    tracemalloc.start()
    result = sw.bootstrap(sample, "mean", n_resamples=200, threads=2)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 12 * sample.nbytes
    assert result.se == pytest.approx(1e-3, rel=0.2)


@pytest.mark.parametrize(
    ("sample", "statistic", "options", "message"),
    [
        ([1], "mean", {}, "1 complete row"),
        ([1, np.inf, 2], "mean", {}, "infinite in 1 row .first: row 2"),
        (["a", "b"], "mean", {}, "other than a number"),
        (SKEWED, "average", {}, "Choose from: mean"),
        (SKEWED, "correlation", {}, "needs 2 columns"),
        (([1, 2, 3], [1, 2]), "correlation", {}, "differ in length"),
        (([1, 1, 1], [1, 2, 3]), "correlation", {}, "constant"),
        ([0, None, 2], "proportion", {}, "neither 0 nor 1 in 1 row .first: row 3"),
        (np.ones((3, 101)), "eigenratio", {}, "2 to 100 columns"),
        (SKEWED, np.sort, {"vectorized": False}, "gave 30 numbers"),
        (SKEWED, lambda x, axis: x.mean(), {}, "vectorized=False"),
        (SKEWED, lambda x, y: 0, {}, "failed on data of shape"),
        (SKEWED, np.sum, {"method": "bayesian"}, "'weights' argument"),
        (SKEWED, "mean", {"level": 95}, "give 0.95"),
        (SKEWED, "mean", {"n_resamples": 10**9}, "whole number from"),
        (SKEWED, "mean", {"method": "basic"}, "one of bca"),
        (SKEWED, "mean", {"method": "bayesian", "model": "normal"}, "takes no 'model'"),
    ],
)
def test_bad_input_is_explained(sample, statistic, options, message):
    with pytest.raises(sw.InputError, match=message):
        sw.bootstrap(sample, statistic, **options)
