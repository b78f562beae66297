import numpy as np
import pytest
from scipy import stats

import shrinkwise as sw
from shrinkwise.priors import Beta, Gamma, Mixture, Normal, Pareto

FAMILIES = [Normal, Beta, Gamma, Pareto]


@pytest.mark.parametrize("family", FAMILIES)
def test_a_prior_has_the_mean_and_sd_that_state_it(family):
    prior = family.from_mean_sd([0.05, 0.6], [0.1, 0.001])
    np.testing.assert_allclose([prior.mean(), prior.sd()], [[0.05, 0.6], [0.1, 0.001]])


@pytest.mark.parametrize("family", FAMILIES)
def test_a_prior_has_the_quantiles_that_state_it(family):
    rng = np.random.default_rng(0)
    awkward = [([0.05, 0.95], [1e-6, 0.999]), ([0.25, 0.75], [0.5, 0.5001]), ([0.5, 0.999], [1e-9, 2e-9])]
    for chances, values in [*awkward, *np.sort(rng.random((15, 2, 2)))]:
        prior = family.from_quantiles(dict(zip(chances, values, strict=True)))
        np.testing.assert_allclose(prior.cdf(values), chances, rtol=1e-6)


@pytest.mark.parametrize(
    ("prior", "data"),
    [
        (Beta.from_weight(0.05, 100), sw.Proportions(3, 40)),
        (Gamma.from_weight(0.05, 100), sw.Counts(3, 40)),
        (Pareto.from_weight(0.05, 100), sw.Maxima(0.075, 40)),
    ],
)
def test_a_prior_has_the_centre_and_weight_that_state_it(prior, data):
    post = sw.update(data, prior)
    assert (prior.mean()[0], prior.weight, post.prior_weight[0]) == pytest.approx((0.05, 100, 100))
    assert post.prior_share == pytest.approx(100 / 140)


def test_a_spike_and_slab_matches_the_marginal_odds():
    post = sw.update(sw.Estimates(2, 1), Mixture([0, stats.norm(0, 3)], [9, 1]))
    odds = 9 * stats.norm.pdf(2) / stats.norm.pdf(2, 0, np.sqrt(10))
    assert post.cdf(0) - post.cdf(-1e-300) == pytest.approx(odds / (1 + odds))


def test_a_fitted_prior_updates_as_the_fit_does():
    rng = np.random.default_rng(0)
    data = sw.Proportions(rng.binomial(30, rng.beta(3, 9, 200)), 30)
    fit = sw.shrink(data, family="conjugate")
    np.testing.assert_allclose(sw.update(data, fit.prior).mean(), fit.posterior.mean())


def test_named_hypotheses_update_in_steps_and_are_decided_on():
    def toss(coin):
        return np.log({"fair": 0.5, "bent": 0.8, "tails only": 0}[coin])

    heads = sw.Likelihood(toss, ["fair", "bent", "tails only"])
    post = sw.update(heads, sw.update(heads, [8, 1, 1]))
    assert post.odds("fair", "bent") == pytest.approx(8 * 0.25 / 0.64)
    assert post.mode().tolist() == post.decide(sw.losses.ZeroOne()).tolist() == ["fair"]
    costs = {("fair", "play"): -1, ("bent", "play"): 5}
    assert post.decide(lambda coin, act: costs.get((coin, act), 0), actions=["play", "leave"]).tolist() == ["leave"]
    assert post.expected_loss("fair", sw.losses.ZeroOne()) == pytest.approx(post.probabilities["bent"])
    assert set(post.sample(200, rng=0).ravel()) == {"fair", "bent"}
    assert "bent: 0.2424" in repr(post)
    with pytest.raises(sw.InputError, match="not numbers"):
        post.mean()


def test_numeric_hypotheses_have_every_summary():
    post = sw.update(sw.Likelihood(lambda p: 2 * np.log(p), [0.2, 0.5, 1]), "flat")
    chances = np.array([0.04, 0.25, 1]) / 1.29
    assert post.mean() == pytest.approx(chances @ [0.2, 0.5, 1])
    assert post.quantile(0.1) == 0.5
    assert sw.update(sw.Proportions(2, 2), {0.2: 1, 0.5: 1, 1: 1}).mean() == pytest.approx(post.mean())


def test_a_list_of_two_numbers_is_read_as_the_prior_suggests():
    model = sw.Likelihood(lambda p: np.log(p), [0.5, 1])
    assert sw.update(model, [1, 1]).mean() == pytest.approx(5 / 6)
    assert sw.update(model, stats.uniform()).mean() == pytest.approx(7 / 9)
    with pytest.raises(sw.InputError, match="ambiguous"):
        sw.update(model, "flat")


ONE = sw.Estimates(1, 1)


@pytest.mark.parametrize(
    ("attempt", "message"),
    [
        (lambda: Beta.from_weight(5, 100), "percentage"),
        (lambda: Beta.from_mean_sd(0.5, 0.6), "too large"),
        (lambda: Gamma(0, rate=1), "not a positive number"),
        (lambda: Normal.from_quantiles({0.1: 3, 0.9: 1}), "must rise"),
        (lambda: Normal.from_quantiles({5: 1, 95: 3}), "give 0.05"),
        (lambda: Mixture([0, 1], [1]), "2 chances"),
        (lambda: sw.update(stats.norm(), ONE), "data come first"),
        (lambda: sw.update(ONE, "uniform"), "jeffreys"),
        (lambda: sw.update(ONE, 3), "should be a SciPy distribution"),
        (lambda: sw.update(ONE, stats.gamma), "without its parameters"),
        (lambda: sw.update(ONE, stats.norm(0, -1)), "invalid"),
        (lambda: sw.update(sw.Estimates([1, 2], 1), stats.norm([1, 2, 3])), "one for each"),
        (lambda: sw.update(sw.Maxima(9, 2), stats.uniform(0, 5)), "rule out"),
        (lambda: sw.update(sw.Likelihood(lambda t: -((t - np.arange(7)) ** 2)), "flat"), "sum"),
        (lambda: sw.update(sw.Likelihood(lambda t: -t + 0 * np.log(t)), "flat"), "support"),
        (lambda: sw.update(sw.Likelihood(len, ["a", "b"]), {"a": 1, "c": 1}), "same hypotheses"),
        (lambda: sw.Likelihood(abs, (1, 0)), "low below high"),
        (lambda: sw.Likelihood(3), "should be a function"),
        (lambda: sw.Maxima(-1, 3), "negative"),
    ],
)
def test_bad_input_is_refused(attempt, message):
    with pytest.raises(sw.InputError, match=message):
        attempt()
