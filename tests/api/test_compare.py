import numpy as np
import polars as pl
import pytest
from scipy import stats

import shrinkwise as sw

PAIRS = np.random.default_rng(0).multivariate_normal([5, 9], [[2, 1], [1, 3]], 40)


@pytest.fixture
def students(data):
    return pl.read_csv(data / "student_scores_22.csv").select("mechanics", "vectors")


def test_the_schools_agree_on_the_22_students_correlation(students):
    result = sw.compare(students, "correlation", level=0.9)
    assert set(result) == {"neyman", "jeffreys", "jeffreys_joint", "bca", "bca_parametric"}
    assert result.estimate == pytest.approx(0.49781, abs=5e-6)
    assert result["neyman"] == pytest.approx((0.16416, 0.71736), abs=1e-5)
    assert result["jeffreys"] == pytest.approx((0.16469, 0.71755), abs=1e-5)
    assert result.agree
    assert result.verdict.startswith("The schools agree")


def test_the_88_students_correlation(data):
    result = sw.compare(pl.read_csv(data / "student_scores_88.csv")[:, :2], "correlation", level=0.9)
    assert result.estimate == pytest.approx(0.55341, abs=5e-6)
    assert (result["neyman"].low, result["neyman"].high) == pytest.approx((0.41579, 0.66265), abs=1e-5)


def test_the_schools_disagree_on_the_eigenratio(students):
    result = sw.compare(students, "eigenratio", level=0.9)
    assert set(result) == {"jeffreys_joint", "bca", "bca_parametric"}
    assert result.estimate == pytest.approx(0.79307, abs=5e-6)
    assert result["jeffreys_joint"] == pytest.approx((0.675, 0.895), abs=0.002)
    assert result["bca_parametric"] == pytest.approx((0.635, 0.879), abs=0.003)
    assert result.agree is False
    assert "Bayes interval is higher" in result.verdict


def test_jeffreys_misses_the_eigenratio_mostly_on_one_side(students):
    runs = 1000
    misses = sw.compare(students, "eigenratio", level=0.9, simulations=runs).misses
    expected = np.array([0.06, 0.07, 0.10, 0.015])
    found = [*misses["bca_parametric"], *misses["jeffreys_joint"]]
    np.testing.assert_array_less(np.abs(found - expected), 3 * np.sqrt(expected * (1 - expected) / runs))


def test_exact_limits_miss_at_their_level_in_simulation():
    calls = []
    result = sw.compare(PAIRS[:8, 0], "sd", level=0.6, simulations=400, progress=lambda: calls.append(1))
    assert result.misses["neyman"] == pytest.approx((0.2, 0.2), abs=0.06)
    assert len(calls) == 400
    assert result.table()["too_low"].to_list() == [misses.below for misses in result.misses.values()]


def test_a_function_gets_the_same_intervals_as_its_name():
    named = sw.compare(PAIRS, "correlation")
    plain = sw.compare(PAIRS, lambda table: np.corrcoef(table.T)[0, 1], n_resamples=4000)
    assert set(plain) == {"jeffreys_joint", "bca", "bca_parametric"}
    for method, limits in plain.items():
        assert limits == pytest.approx(named[method], abs=0.04)


def test_a_function_is_not_taken_for_the_statistic_whose_name_it_shares():
    def mean(x):
        return np.exp(x.mean())

    assert "neyman" not in sw.compare(PAIRS[:, 0], mean, n_resamples=200)


def test_a_quantiles_posterior_is_noncentral_t():
    x = PAIRS[:, 0]
    exact = x.mean() + x.std() / np.sqrt(40) * stats.nct.ppf([0.025, 0.975], 40, stats.norm.ppf(0.9) * np.sqrt(40))
    result = sw.compare(x, lambda x, axis: np.quantile(x, 0.9, axis=axis))
    assert result["jeffreys_joint"] == pytest.approx(exact, abs=0.05)


def test_two_samples_get_the_behrens_fisher_posterior():
    samples = (PAIRS[:20, 0], PAIRS[30:, 1])
    first, second = (
        stats.t.rvs(len(x), x.mean(), x.std() / np.sqrt(len(x)), 10**5, random_state=len(x)) for x in samples
    )
    expected = np.quantile(first - second, [0.025, 0.975])
    assert sw.compare(samples, "difference")["jeffreys_joint"] == pytest.approx(expected, abs=0.03)


def test_the_median_is_compared_with_no_model():
    """With evenly spaced values, the posterior of the number of rows below the median is binomial."""
    result = sw.compare(np.arange(100), "median")
    assert result["jeffreys"] == pytest.approx(stats.norm.interval(0.95, 49.5, 5), abs=0.1)
    assert result.verdict.startswith("The schools agree: with no model")


def test_a_point_interval_is_a_whole_width_away_at_most():
    assert "moved by 50% of the width" in sw.compare([3] * 40 + [1, 2, 4, 5], "median").verdict


def test_proportions_and_rates_use_their_own_models():
    none_of_30 = sw.compare([0] * 30, "proportion")
    assert none_of_30["neyman"].low == 0
    assert none_of_30["jeffreys"] == pytest.approx(stats.beta.interval(0.95, 0.5, 30.5))
    rate = sw.compare([0, 0, 1, 30, 2], "rate")
    assert rate["jeffreys"] == pytest.approx(stats.gamma.interval(0.95, 33.5, scale=1 / 5))
    assert "do not look Poisson" in rate.notes[0]


def test_data_that_are_not_normal_get_a_note():
    assert not sw.compare(PAIRS[:, 0], "sd").notes
    assert "do not look normal" in sw.compare(np.exp(PAIRS[:, 0]), "sd").notes[0]


@pytest.mark.parametrize(
    ("sample", "statistic", "reason"),
    [([2] * 9, "mean", "constant"), (PAIRS[:, 0], np.sum, "a sum"), (PAIRS[:, 0], stats.skew, "every normal")],
)
def test_with_no_model_only_the_bootstrap_applies(sample, statistic, reason):
    result = sw.compare(sample, statistic)
    assert (list(result), result.agree) == (["bca"], None)
    assert reason in result.notes[0]
    with pytest.raises(sw.InputError, match=reason):
        sw.compare(sample, statistic, simulations=10)
    with pytest.raises(KeyError, match="These do: bca"):
        result["neyman"]


def test_the_printed_table_tells_close_limits_apart():
    result = sw.compare(PAIRS[:, 0] / 1000 + 1e6, "mean")
    low, high = (float(cell.replace(",", "")) for cell in repr(result).splitlines()[3].split()[-2:])
    assert (low, high) == pytest.approx(result["neyman"], abs=1e-5, rel=0)


def test_a_simulation_too_long_to_finish_is_refused():
    with pytest.raises(sw.InputError, match="at most 1,000"):
        sw.compare(np.arange(10**5), "mean", simulations=2000)
