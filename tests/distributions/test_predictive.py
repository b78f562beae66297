import numpy as np
import pytest
from scipy import stats

import shrinkwise as sw
from shrinkwise.losses import Linear

CHANCES = np.array([0.001, 0.1, 0.52, 0.9, 0.9999])


def both_ways(prior):
    """A distribution in closed form, and by quadrature."""
    return [sw.update(sw.Likelihood(lambda t: 0 * t), prior), sw.update(nothing_for(prior), prior)]


def nothing_for(prior):
    return {"norm": sw.Estimates(0, np.inf), "beta": sw.Proportions(0, 0), "gamma": sw.Counts(0, 0)}[prior.dist.name]


@pytest.mark.parametrize(
    ("prior", "size", "exact"),
    [
        (stats.norm(1, 3), {"se": 4}, stats.norm(1, 5)),
        (stats.norm(1, 3), {"se": 1e-4}, stats.norm(1, 3)),
        (stats.beta(2, 7), {"trials": 25}, stats.betabinom(25, 2, 7)),
        (stats.beta(0.5, 0.5), {"trials": 600}, stats.betabinom(600, 0.5, 0.5)),
        (stats.gamma(3, scale=2), {"exposure": 1.5}, stats.nbinom(3, 0.25)),
    ],
)
def test_predictions_match_the_known_distributions(prior, size, exact):
    for post in both_ways(prior):
        ahead, y = post.predictive(**size), exact.ppf(CHANCES)
        np.testing.assert_allclose(ahead.quantile(CHANCES), y, rtol=1e-6)
        np.testing.assert_allclose([ahead.cdf(y), ahead.sf(y)], [exact.cdf(y), exact.sf(y)], atol=1e-8)
        np.testing.assert_allclose(ahead.pdf(y), (getattr(exact, "pmf", None) or exact.pdf)(y), atol=1e-8)
        assert (ahead.mean()[0], ahead.sd()[0]) == pytest.approx((exact.mean(), exact.std()))
        assert ahead.expect(np.square) == pytest.approx(exact.moment(2))


def test_the_next_uniform_draw():
    ahead = sw.update(sw.Maxima(10, 4), "jeffreys").predictive(n=1)
    assert ahead.sf([10, 20]) == pytest.approx([1 / 5, 1 / 80])
    assert ahead.quantile(0.4) == pytest.approx(5)
    assert ahead.expect(lambda y: y) == pytest.approx(ahead.mean()) == 20 / 3


def test_the_next_ratio_has_noise_in_its_logarithm():
    data, prior = sw.Estimates.from_limits(2, 1, 4, log=True), stats.lognorm(0.5)
    closed, numerical = (sw.update(data, p).predictive(se=0.3) for p in (prior, sw.priors.LogDensity(prior.logpdf)))
    np.testing.assert_allclose([*numerical.interval(), numerical.sd()], [*closed.interval(), closed.sd()], rtol=1e-7)


def test_counts_too_many_to_list_are_pooled():
    ahead = sw.priors.Gamma(3, rate=1).predictive(exposure=1e7)
    assert ahead.expect(np.square) == pytest.approx(ahead.mean() ** 2 + ahead.sd() ** 2, rel=1e-5)


@pytest.mark.parametrize("family", ["auto", "npmle"])
def test_fitted_rows_predict_their_next_counts(family):
    rng = np.random.default_rng(0)
    post = sw.shrink(sw.Counts(rng.poisson(rng.gamma(3, 2, 300))), family=family).posterior[:4]
    ahead = post.predictive(exposure=[1, 2, 0, 30])
    np.testing.assert_allclose(ahead[1].pdf(5), post[1].expect(lambda rate: stats.poisson.pmf(5, 2 * rate)), atol=1e-8)
    order = ahead.decide(Linear(too_low=9, too_high=1))
    assert (ahead.cdf(order) >= 0.9).all()
    assert (ahead.cdf(order - 1) < 0.9).all()
    assert order[2] == 0


@pytest.mark.parametrize(
    ("size", "message"),
    [({}, "exactly one"), ({"trials": 5}, "between 0 and 1"), ({"se": -1}, "negative"), ({"n": 1.5}, "whole")],
)
def test_a_size_that_does_not_fit_is_refused(size, message):
    with pytest.raises(sw.InputError, match=message):
        sw.priors.Gamma(3, rate=1).predictive(**size)
