"""Each hierarchy against quadrature over its two parameters."""

import numpy as np
import polars as pl
import pytest
from scipy import special, stats

import shrinkwise as sw

SHORT = {"draws": 500, "warmup": 50}
MIDPOINTS = (np.arange(200) + 0.5) / 200


def assert_mean(draws, values, log_weights):
    """Within four Monte Carlo errors, allowing that only half of the draws are effective."""
    expected = (special.softmax(log_weights) * values).sum()
    assert draws.mean() == pytest.approx(expected, abs=4 * draws.std() / np.sqrt(draws.size / 2))


def test_eight_schools(data):
    schools = pl.read_csv(data / "eight_schools.csv")
    chains = sw.gibbs(sw.Estimates(schools["effect"], schools["se"]), draws=10_000)
    school_a = chains.posterior("truth")[0]
    assert chains.mixed
    assert chains["centre"].mean() == pytest.approx(7.9, abs=0.13)
    assert np.median(chains["spread"]) == pytest.approx(5.2, abs=0.16)
    assert school_a.decide(sw.losses.Squared()) == pytest.approx(11.4, abs=0.18)
    assert np.ravel(school_a.interval()) == pytest.approx([-2.1, 31.6], abs=0.7)


def test_the_normal_hierarchy_mixes_when_the_spread_is_near_zero():
    value = np.random.default_rng(0).normal(size=300)
    value = (value - value.mean()) / value.std() * 0.9
    chains = sw.gibbs(sw.Estimates(value, 1), **SHORT)
    assert chains.ess("spread") > 1000
    variance = 1 + MIDPOINTS**2
    assert_mean(chains["spread"], MIDPOINTS, -299 / 2 * np.log(variance) - value @ value / (2 * variance))


def test_student_noise_lets_an_outlier_go():
    value = np.array([-1, -0.5, 0, 0.2, 0.3, 0.5, 1, 9])
    chains = sw.gibbs(sw.Estimates(value, 1, df=2), draws=3000)
    centre, spread = np.meshgrid(np.linspace(-8, 10, 60), 15 * MIDPOINTS[2::5])
    truth = centre[..., None] + spread[..., None] * stats.norm.ppf(MIDPOINTS)
    log_weights = sum(np.log(stats.t.pdf(x - truth, 2).mean(axis=-1)) for x in value)
    assert chains["spread"].mean() == pytest.approx((special.softmax(log_weights) * spread).sum(), abs=0.15)


def test_the_beta_binomial_hierarchy():
    successes, trials = np.array([[0, 1, 3, 4, 9, 2, 2], [10, 12, 11, 9, 14, 30, 30]])
    chains = sw.gibbs(sw.Proportions(successes, trials), **SHORT)
    centre, weight = np.meshgrid(MIDPOINTS, MIDPOINTS**-2 - 1)
    a, b = centre * weight, (1 - centre) * weight
    log_weights = stats.betabinom.logpmf(successes, trials, a[..., None], b[..., None]).sum(axis=-1)
    assert_mean(chains["centre"], centre, log_weights)
    assert_mean(np.log(chains["weight"]), np.log(weight), log_weights)
    assert_mean(chains["truth"][..., 4], (a + 9) / (weight + 14), log_weights)


def test_the_gamma_poisson_hierarchy():
    events, exposure = np.array([[0, 1, 3, 14, 9, 2, 40], [2, 2, 1, 9, 3, 8, 9]])
    chains = sw.gibbs(sw.Counts(events, exposure * 1e6), **SHORT)
    centre, weight = np.meshgrid(69.5 / 34 * MIDPOINTS / (1 - MIDPOINTS), MIDPOINTS**-2 - 1)
    rate = (weight / centre)[..., None]
    log_weights = stats.nbinom.logpmf(events, weight[..., None], rate / (rate + exposure)).sum(axis=-1)
    assert_mean(np.log(chains["centre"] * 1e6), np.log(centre), log_weights)
    assert_mean(np.log(chains["weight"]), np.log(weight), log_weights)
    assert_mean(chains["truth"][..., 0] * 1e6, weight / (weight / centre + 2), log_weights)


@pytest.mark.parametrize(
    ("observations", "low", "high"),
    [
        (sw.Proportions([10] * 50, 20), 0.49, 0.51),
        (sw.Proportions([0] * 50, 20), 0, 0.003),
        (sw.Proportions(np.linspace(3e8, 3.001e8, 50).round(), 1e9), 0.2999, 0.3002),
        (sw.Counts([0] * 50), 0, 0.06),
        (sw.Counts([4, 5, 6] * 17), 4.8, 5.2),
        (sw.Estimates([7e-8] * 50, 1e-8), 6.9e-8, 7.1e-8),
    ],
)
def test_tables_with_little_or_no_spread(observations, low, high):
    chains = sw.gibbs(observations, draws=1000, warmup=100)
    means = chains.posterior("truth").mean()
    assert chains.mixed
    assert low < means.min() <= means.max() < high


def test_rows_without_data_get_the_population_and_exact_rows_keep_their_value():
    value = [*np.linspace(-5, 5, 20), np.nan, 3, 2.5]
    chains = sw.gibbs(sw.Estimates(value, [1] * 21 + [np.inf, 0]), **SHORT)
    truth = chains.posterior("truth")
    assert truth.sd()[-3:] == pytest.approx([3.1, 3.1, 0], abs=0.3)
    assert truth.mean()[-1] == 2.5
    assert chains.notes[0].startswith("No data in 2 rows")
