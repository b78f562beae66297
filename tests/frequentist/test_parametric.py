import numpy as np
import polars as pl
import pytest
from scipy import stats

import shrinkwise as sw

WAITS = np.random.default_rng(0).exponential(3, size=15)


def test_the_normal_variance_gets_the_chi_square_limits():
    result = sw.bootstrap(WAITS, "variance", model="normal", level=0.9, n_resamples=400_000)
    np.testing.assert_allclose(
        result.interval(0.9), 14 * WAITS.var(ddof=1) / stats.chi2.ppf([0.95, 0.05], 14), rtol=0.015
    )
    assert result.correction.acceleration == pytest.approx(np.sqrt(2 / 15) / 3)


@pytest.mark.parametrize("model", [stats.expon, (np.mean, lambda mean, rng: rng.exponential(mean, 15))])
def test_an_exponential_mean_gets_the_exact_limits(model):
    result = sw.bootstrap(WAITS, "mean", model=model, level=0.9)
    exact = 2 * WAITS.sum() / stats.chi2.ppf([0.95, 0.05], 30)
    np.testing.assert_array_less(np.abs(result.interval(0.9) - exact), 4 * np.array(result.monte_carlo_error))
    assert result.correction.acceleration == pytest.approx(
        1 / (3 * np.sqrt(15)), abs=3 * result.correction.acceleration_error
    )
    assert result.correction.acceleration_error < 0.015


def test_the_students_eigenratio_has_the_published_corrections(data):
    scores = pl.read_csv(data / "student_scores_22.csv")[:, :2]
    result = sw.bootstrap(scores, "eigenratio", model="normal", n_resamples=200_000)
    assert result.correction.bias == pytest.approx(-0.195, abs=0.01)
    assert result.correction.acceleration == pytest.approx(0, abs=1e-3)
    assert np.corrcoef(result.replicates, result.weights)[0, 1] < -0.9


def test_replicates_are_the_models_own_even_where_the_limits_are_moved():
    result = sw.bootstrap(WAITS, stats.skew, model="normal")
    assert result.replicates.mean() == pytest.approx(0, abs=0.02)
    assert (result.correction.shift, result.correction.acceleration) == pytest.approx((stats.skew(WAITS), 0))


def test_a_statistic_that_moves_in_jumps_gets_the_acceleration_of_its_smooth_twin():
    jumpy, smooth = (
        sw.bootstrap(WAITS, statistic, model="normal", n_resamples=500).correction.acceleration
        for statistic in (lambda x: np.mean(x > 1), lambda x: x.mean() / x.std() - 1 / x.std())
    )
    assert jumpy == pytest.approx(smooth, abs=0.005)


def test_a_discrete_family_is_fitted_by_maximum_likelihood():
    counts = np.array([0, 0, 1, 9, 2, 0, 14, 3, 1, 0] * 30)
    result = sw.bootstrap(counts, "mean", model=stats.poisson, method="percentile")
    assert result.se == pytest.approx(np.sqrt(3 / 300), rel=0.03)
    assert sw.bootstrap(counts, "mean", model=stats.nbinom, method="percentile", n_resamples=999).se > 2 * result.se


def test_each_of_several_samples_gets_its_own_fit():
    samples = (WAITS, 5 * WAITS[:8])
    for model in ("normal", stats.norm):
        result = sw.bootstrap(samples, "difference", model=model, method="percentile")
        assert result.se == pytest.approx(np.sqrt(sum(x.var() / len(x) for x in samples)), rel=0.03)


def test_a_users_model_may_hold_a_fixed_design():
    x = np.linspace(-1, 1, 12)
    y = 2 * x + WAITS[:12]

    def fit(y):
        line = np.polyval(np.polyfit(x, y, 1), x)
        return line, (y - line).std()

    result = sw.bootstrap(y, lambda y: x @ y / (x @ x), model=(fit, lambda fitted, rng: rng.normal(*fitted)))
    np.testing.assert_allclose(
        result.interval(), stats.norm.interval(0.95, result.estimate, fit(y)[1] / np.sqrt(x @ x)), atol=0.25 * result.se
    )


def test_a_statistic_that_is_not_the_models_estimate_still_covers():
    """Without the shift, the gap between median and mean is taken for bias."""
    samples = np.random.default_rng(1).normal(size=(500, 41))
    results = [sw.bootstrap(sample, "median", model="normal", level=0.9, n_resamples=999) for sample in samples]
    assert np.mean([result.low < 0 < result.high for result in results]) == pytest.approx(0.89, abs=0.04)


@pytest.mark.parametrize(
    ("sample", "model", "message"),
    [
        (WAITS, "gamma", "a pair of functions"),
        (WAITS, stats.norm(0, 1), "with no parameters"),
        (WAITS, stats.poisson, "not counts"),
        ([1, 2, 3], stats.binom, "must be whole"),
        ([0, 2, 3], stats.gamma, "hold a 0"),
        ([2, 2, 2], "normal", "constant"),
        (WAITS, (np.mean, lambda mean, rng: rng.exponential(mean, 3)), "should agree"),
    ],
)
def test_a_model_that_cannot_serve_is_explained(sample, model, message):
    with pytest.raises(sw.InputError, match=message):
        sw.bootstrap(sample, "mean", model=model)
