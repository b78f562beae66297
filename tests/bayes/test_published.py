"""The formulas of the Bayes estimator, and Efron's twins (Bull. AMS 50, 2013)."""

import numpy as np
import pytest
from scipy import integrate, optimize, stats

import shrinkwise as sw
from shrinkwise.losses import Absolute, Linear, Linex, Squared, ZeroOne


def test_the_twins_are_identical_with_chance_one_half():
    same_sex = sw.Likelihood(lambda twins: np.log(1 if twins == "identical" else 0.5), {"identical", "fraternal"})
    post = sw.update(same_sex, {"identical": 1, "fraternal": 2})
    assert post.prior_odds("identical", "fraternal") == pytest.approx(0.5)
    assert post.bayes_factor("identical", "fraternal") == pytest.approx(2)
    assert post.probabilities["identical"] == pytest.approx(0.5)


@pytest.mark.parametrize(("prior", "published"), [("flat", 2 * (1 - np.log(2))), ("jeffreys", 2 - np.sqrt(2))])
def test_the_twins_when_the_share_of_identical_ones_is_unknown(prior, published):
    def identical(share):
        return 2 * share / (1 + share)

    before = sw.update(sw.Proportions(0, 0), prior)
    after = sw.update(sw.Likelihood(lambda share: np.log((1 + share) / 2), (0, 1)), before)
    assert before.expect(identical) == pytest.approx(published, abs=1e-9)
    assert after.expect(identical) == pytest.approx(2 / 3, abs=1e-9)


def test_each_loss_gives_its_summary_of_the_posterior():
    post, exact = sw.update(sw.Proportions(3, 12), stats.beta(2, 2)), stats.beta(5, 11)
    assert post.decide(Squared()) == pytest.approx(exact.mean())
    assert post.decide(Absolute()) == pytest.approx(exact.median())
    assert post.decide(ZeroOne()) == pytest.approx(4 / 14)
    assert post.decide(Linear(too_low=2, too_high=5)) == pytest.approx(exact.ppf(2 / 7))
    centre = optimize.brentq(lambda a: exact.pdf(a - 0.1) - exact.pdf(a + 0.1), 0.15, 0.6)
    assert post.decide(ZeroOne(window=0.1)) == pytest.approx(centre, abs=1e-7)


def test_normal_noise_and_a_normal_prior():
    sigma, tau, mu, x = 2, 3, 1, 7
    post = sw.update(sw.Estimates(x, sigma), stats.norm(mu, tau))
    assert post.mean() == pytest.approx((sigma**2 * mu + tau**2 * x) / (sigma**2 + tau**2))
    assert post.sd() ** 2 == pytest.approx(sigma**2 * tau**2 / (sigma**2 + tau**2))


def test_poisson_counts_and_a_gamma_prior():
    counts, a, b = np.array([3, 0, 5, 2]), 2.5, 4
    post = sw.update(sw.Counts(counts.sum(), len(counts)), stats.gamma(a, scale=b))
    assert post.mean() == pytest.approx((len(counts) * counts.mean() + a) / (len(counts) + 1 / b))


@pytest.mark.parametrize("largest", [1.5, 8])
def test_uniform_draws_and_a_pareto_prior(largest):
    theta0, a, n = 2, 3, 6
    post = sw.update(sw.Maxima(largest, n), stats.pareto(a, scale=theta0))
    assert post.mean() == pytest.approx((a + n) * max(theta0, largest) / (a + n - 1))


def test_binomial_counts_and_a_beta_prior():
    a, b, x, n = 2, 7, 11, 20
    post = sw.update(sw.Proportions(x, n), stats.beta(a, b))
    assert post.mean() == pytest.approx((a + x) / (a + b + n))
    assert post.mean() == pytest.approx(post.prior_share * a / (a + b) + (1 - post.prior_share) * x / n)


@pytest.mark.parametrize("noise", [stats.gumbel_r(), stats.expon(), stats.laplace()])
@pytest.mark.parametrize("loss", [Linex(0.4), lambda truth, action: np.abs(action - truth) ** 1.5])
def test_a_flat_prior_on_a_location_adds_a_constant(noise, loss):
    def shift(x):
        return sw.update(sw.Likelihood(lambda t: noise.logpdf(x - t)), "flat").decide(loss)[0] - x

    def expected(a0):
        return integrate.quad(lambda e: loss(-e, a0) * noise.pdf(e), max(noise.support()[0], -40), 60, epsabs=1e-10)[0]

    constant = shift(0)
    assert [shift(-37.5), shift(1000)] == pytest.approx([constant] * 2, abs=1e-5)
    assert expected(constant) < min(expected(constant - 0.01), expected(constant + 0.01))


def test_empirical_bayes_by_moments():
    values = np.random.default_rng(0).normal(5, 3, 400)
    prior = sw.shrink(sw.Estimates(values, 2), family="moments").prior
    assert prior.mean() == pytest.approx(values.mean())
    assert prior.sd() ** 2 == pytest.approx(values.var() - 4)


def test_the_weight_of_a_prior_in_observations():
    assert sw.priors.Normal(0, 1).weight(noise_sd=2) == pytest.approx(4)
    assert sw.update(sw.Estimates(1, 2), stats.norm(0, 1)).prior_weight == pytest.approx(4)
    assert sw.priors.Beta.from_mean_sd(0.5, 0.1).weight == pytest.approx(1 / (4 * 0.1**2) - 1)


def test_for_large_samples_the_error_is_normal_with_the_inverse_information():
    theta, n = 0.3, 10**6
    successes = np.arange(297_000, 303_001)
    chances = stats.binom.pmf(successes, n, theta)
    error = np.sqrt(n) * (sw.update(sw.Proportions(successes, n), stats.beta(8, 2)).mean() - theta)
    assert np.abs(chances.cumsum() - stats.norm.cdf(error, 0, np.sqrt(theta * (1 - theta)))).max() < 0.01


@pytest.mark.parametrize("p", [3, 10])
def test_steins_phenomenon(p):
    estimators = {
        "flat": "flat",
        "plain": lambda x: sw.james_stein(x, 1, toward="zero", positive_part=False),
        "positive": lambda x: sw.james_stein(x, 1, toward="zero"),
    }
    risk = sw.risk(estimators, np.outer([0, 0.7, 2], np.ones(p)), se=1, simulations=1500)
    assert abs(risk.curves["flat"][0] - p) < 4 * risk.se["flat"][0]
    assert risk.curves["positive"][0] < 2 - 3 * risk.se["positive"][0]
    assert risk.dominates("positive", "flat")
    if p > 4:  # below that, the plain rule's loss has no variance
        assert abs(risk.curves["plain"][0] - 2) < 4 * risk.se["plain"][0]
        assert risk.dominates("plain", "flat")


def test_the_imdb_weighted_rating():
    rating, votes, centre, weight = np.array([10, 9.2]), np.array([300, 500_000]), 7.0, 25_000
    prior = sw.priors.Normal.from_weight(centre, weight, noise_sd=2)
    post = sw.update(sw.Ratings(rating, votes, bounds=(1, 10), vote_sd=2), prior)
    np.testing.assert_allclose(post.mean(), (rating * votes + centre * weight) / (votes + weight))
    np.testing.assert_allclose(post.prior_weight, weight)
    assert post.mean()[0] < post.mean()[1]
