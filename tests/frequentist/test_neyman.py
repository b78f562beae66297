import numpy as np
import pytest
from scipy import integrate, stats

import shrinkwise as sw
from shrinkwise.frequentist import fisher

PAIRS = np.random.default_rng(0).multivariate_normal([5, 9], [[2, 1], [1, 3]], 12)


def chance_below(r, rho, n):
    """An independent route: given the first column's sum of squares, the t statistic of r is noncentral t."""
    t = r * np.sqrt((n - 2) / (1 - r**2))
    shares, weights = np.polynomial.legendre.leggauss(400)
    return weights @ stats.nct.cdf(t, n - 2, rho / np.sqrt(1 - rho**2) * stats.chi.ppf((shares + 1) / 2, n - 1)) / 2


@pytest.mark.parametrize(("r", "n"), [(0.5, 3), (0.0, 4), (-0.7, 10), (0.9, 24), (0.9, 25), (0.3, 500)])
def test_correlation_limits_cut_off_the_right_tails(r, n):
    low, high = sw.neyman.correlation(r, n, level=0.9)
    assert (chance_below(r, low, n), chance_below(r, high, n)) == pytest.approx((0.95, 0.05), abs=2e-5)


@pytest.mark.parametrize("n", [3, 24, 25, 10**6])
@pytest.mark.parametrize("zeta", [0, 1, -15])
def test_fishers_density_integrates_to_one(zeta, n):
    reach = 30 / np.sqrt(n - 2)
    assert integrate.quad(fisher.density, zeta - reach, zeta + reach, (zeta, n), points=[zeta])[0] == pytest.approx(
        1, abs=1e-8
    )


@pytest.mark.parametrize("r", [0, 0.5, -0.999999, 1 - 1e-10])
def test_a_million_pairs_give_the_limits_of_fishers_z(r):
    expected = np.arctanh(r) + np.array(stats.norm.interval(0.95)) / 1000
    for limits in (sw.neyman.correlation(r, 10**6), fisher.jeffreys_limits(r, 10**6, 0.95)):
        np.testing.assert_allclose(np.arctanh(limits), expected, atol=3e-6)


@pytest.mark.parametrize("n", [3, 22, 10**6])
@pytest.mark.parametrize("level", [0.01, 0.95, 1 - 1e-9])
def test_limits_are_ordered_up_to_a_perfect_correlation(n, level):
    for limits in (fisher.neyman_limits, fisher.jeffreys_limits):
        low, high = np.array([limits(r, n, level) for r in (-1, -1 + 1e-15, -0.9, 0, 0.999, 1 - 1e-15, 1)]).T
        assert (np.diff(low) >= 0).all()
        assert (low <= high).all()
        assert (low[0], high[-1]) == (-1, 1)


@pytest.mark.parametrize(
    ("statistic", "columns", "truth"),
    [
        ("correlation", 2, 0.8),
        ("slope", 2, 1.6),
        ("ratio", 2, 0.25),
        ("difference", 2, -15),
        ("mean", 1, 5),
        ("sd", 1, 1),
    ],
)
def test_intervals_miss_at_their_level_on_each_side(statistic, columns, truth):
    runs = 1000
    samples = np.random.default_rng(1).multivariate_normal([5, 20], [[1, 1.6], [1.6, 4]], (runs, 6))
    low, high = np.array([sw.neyman(sample[:, :columns], statistic, level=0.8) for sample in samples]).T
    assert ((low > truth).mean(), (high < truth).mean()) == pytest.approx((0.1, 0.1), abs=3.5 * np.sqrt(0.09 / runs))


def test_discrete_limits_never_miss_more_than_their_level():
    counts = np.arange(31)
    low, high = sw.neyman(sw.Proportions(counts, 30), level=0.9)
    truth = np.linspace(0.001, 0.999, 500)[:, None]
    for missed in (low > truth, high < truth):
        assert 0.045 < (stats.binom.pmf(counts, 30, truth) * missed).sum(axis=1).max() <= 0.05


def test_closed_forms_agree_with_scipy():
    x, y = PAIRS.T
    assert sw.neyman(x, "mean") == pytest.approx(stats.ttest_1samp(x, 0).confidence_interval())
    assert sw.neyman(x, "median") == pytest.approx(stats.quantile_test(x).confidence_interval())
    assert sw.neyman([1] * 3 + [0] * 9, "proportion") == pytest.approx(stats.binomtest(3, 12).proportion_ci())
    line = stats.linregress(x, y)
    assert sw.neyman((x, y), "slope") == pytest.approx(stats.t.interval(0.95, 10, line.slope, line.stderr))
    np.testing.assert_allclose(np.ravel(sw.neyman(sw.Estimates(3, 2, df=4))), stats.t.interval(0.95, 4, 3, 2))


def test_a_ratio_whose_divisor_could_be_zero_is_unbounded():
    assert sw.neyman(PAIRS - [0, PAIRS[:, 1].mean() - 0.1], "ratio") == (-np.inf, np.inf)


def test_no_successes_and_no_failures_give_limits_of_exactly_zero_and_one():
    low, high = sw.neyman(sw.Proportions([0, 30], 30))
    assert (low[0], high[1]) == (0, 1)
    assert (high[0], low[1]) == pytest.approx((1 - 0.025 ** (1 / 30), 0.025 ** (1 / 30)))


def test_extreme_levels_keep_close_limits_in_order():
    high = sw.neyman(sw.Proportions(0, [499, 500]), level=1 - 2e-6).high
    assert high[0] > high[1]
    np.testing.assert_allclose(high, 1 - 1e-6 ** (1 / np.array([499, 500])), rtol=1e-9)


def test_rows_without_data_get_the_whole_range():
    assert np.array(sw.neyman(sw.Proportions([0, None], [0, 4]))).tolist() == [[0, 0], [1, 1]]
    assert np.array(sw.neyman(sw.Counts([0, None], [0, 4]))).tolist() == [[0, 0], [np.inf, np.inf]]
    assert np.ravel(sw.neyman(sw.Estimates(np.nan, 1))).tolist() == [-np.inf, np.inf]


@pytest.mark.parametrize("count", [0, 1, 7, 30])
def test_a_discrete_cdf_gives_the_built_in_limits(count):
    binomial = sw.neyman.from_cdf(count, lambda t, p: stats.binom.cdf(t, 30, p), bounds=(0, 1))
    poisson = sw.neyman.from_cdf(count, lambda t, rate: stats.poisson.cdf(t, 4e6 * rate), bounds=(0, np.inf))
    np.testing.assert_allclose(binomial, np.ravel(sw.neyman(sw.Proportions(count, 30))), rtol=1e-8)
    np.testing.assert_allclose(poisson, np.ravel(sw.neyman(sw.Counts(count, 4e6))), rtol=1e-8)


@pytest.mark.parametrize(("observed", "se"), [(0, 1), (0, 1e-9), (3e8, 1e9), (1e6, 1e-3)])
def test_units_do_not_matter(observed, se):
    limits = sw.neyman.from_cdf(observed, lambda t, mean: stats.norm.cdf(t, mean, se))
    np.testing.assert_allclose(np.subtract(limits, observed) / se, stats.norm.interval(0.95), rtol=1e-5)


def test_a_statistic_may_fall_as_the_parameter_grows():
    exact = stats.gamma.ppf([0.025, 0.975], 5) / 12
    from_cdf = sw.neyman.from_cdf(12, lambda t, rate: stats.gamma.cdf(t * rate, 5), bounds=(0, np.inf))
    simulated = sw.neyman.from_simulator(12, lambda rate, size, rng: rng.gamma(5, 1 / rate, size), bounds=(0, np.inf))
    np.testing.assert_allclose(from_cdf, exact)
    np.testing.assert_allclose(simulated, exact, rtol=0.04)


def test_a_simulated_count_of_zero_has_a_lower_limit_of_zero():
    limits = sw.neyman.from_simulator(0, lambda mean, size, rng: rng.poisson(mean, size), bounds=(0, np.inf))
    assert limits == pytest.approx((0, -np.log(0.025)), rel=0.05)


def test_missing_rows_are_not_left_out_silently():
    with pytest.warns(UserWarning, match="Left out 1 row"):
        assert sw.neyman([1, None, 2, 4], "mean") == sw.neyman([1, 2, 4], "mean")


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: sw.neyman(PAIRS, "eigenratio"), "no exact limits"),
        (lambda: sw.neyman(PAIRS), "Name a statistic"),
        (lambda: sw.neyman(PAIRS[:2], "correlation"), "at least 3 pairs"),
        (lambda: sw.neyman.correlation(49.8, 22), "from -1 to 1"),
        (lambda: sw.neyman.from_cdf(0, stats.poisson.cdf), "'bounds'"),
        (lambda: sw.neyman.from_cdf(1, lambda t, mean: 0.5), "does not change"),
        (lambda: sw.neyman.from_cdf([1, 2], stats.norm.cdf), "one finite number"),
        (lambda: sw.neyman.from_simulator(1, lambda mean, size, rng: rng.normal(mean)), "20,000 draws"),
    ],
)
def test_bad_input_is_explained(call, message):
    with pytest.raises(sw.InputError, match=message):
        call()
