"""The g-model, spikes and truncation. The figures of deconvolveR come from benchmarks/peers/deconvolver.R."""

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose
from scipy import optimize, stats

import shrinkwise as sw
from shrinkwise.families import LogSpline, SpikeAndMixture, SpikeAndSlab


def test_surgery_beside_deconvolver(data):
    removed, positive = pl.read_csv(data / "surgery_nodes.csv")
    prior = sw.shrink(sw.Proportions(positive, removed), LogSpline(grid=np.arange(1, 100) / 100)).prior
    at = np.array([[0.015, 0.055, 0.105, 0.205, 0.505, 0.805]]).T
    assert_allclose(prior.cdf(at).ravel(), [0.1233, 0.4001, 0.5228, 0.5911, 0.8243, 0.9330], atol=0.01)


def test_shakespeare_beside_deconvolver(data):
    """deconvolveR's weights are shares of the words seen; here they were divided by the chance of being seen."""
    times, words = pl.read_csv(data / "shakespeare_words.csv")
    counts, family = sw.Counts(times, within=(1, 100)), LogSpline(grid=np.exp(np.arange(-4, 4.51, 0.025)), penalty=2)
    fit, at = sw.shrink(counts, family, frequencies=words), np.array([[0.1, 0.3, 0.99, 3, 10, 30]]).T
    assert_allclose(fit.prior.cdf(at).ravel(), [0.6535, 0.7965, 0.8834, 0.9365, 0.9727, 0.9905], atol=0.01)
    for each in (fit, sw.shrink(counts, "log_spline", frequencies=words)):
        assert_allclose(each.posterior.mean()[[0, 1, 2, 9, 49]], [0.5955, 1.606, 2.599, 9.491, 49.43], rtol=0.04)


def observed(kind, share, rng):
    """Observations of true values that are `share` on a scale from 0 to 1, and those values."""
    size = rng.integers(10, 60, len(share))
    return {
        "estimates": (sw.Estimates(share + rng.normal(size=len(size)) * 0.4 / size**0.5, 0.4 / size**0.5), share),
        "proportions": (sw.Proportions(rng.binomial(size, share), size), share),
        "counts": (sw.Counts(rng.poisson(size * share), size), share),
        "ratings": (sw.Ratings(3 + 5 * share + rng.normal(size=len(size)) / size**0.5, size, vote_sd=1), 3 + 5 * share),
    }[kind]


@pytest.mark.parametrize("kind", ["estimates", "proportions", "counts", "ratings"])
def test_the_g_model_finds_two_humps(kind):
    rng = np.random.default_rng(0)
    observations, truth = observed(
        kind, np.where(rng.random(4000) < 0.6, *rng.beta([[20], [60]], [[80], [40]], (2, 4000))), rng
    )
    at = np.quantile(truth, [0.3, 0.6, 0.8])[:, None]
    fit = sw.shrink(observations, "log_spline")
    assert_allclose(fit.prior.cdf(at).ravel(), [0.3, 0.6, 0.8], atol=0.08)
    assert fit.log_likelihood > sw.shrink(observations, "conjugate").log_likelihood + 100


@pytest.mark.parametrize("family", [SpikeAndSlab, SpikeAndMixture, LogSpline])
@pytest.mark.parametrize("kind", ["estimates", "proportions", "counts"])
def test_a_spike_holds_the_share_of_nulls(kind, family):
    rng = np.random.default_rng(0)
    observations, _ = observed(kind, np.where(rng.random(4000) < 0.7, 0.2, rng.beta(12, 8, 4000)), rng)
    below, above = sw.shrink(observations, family(null=0.2)).prior.cdf([[0.2 - 1e-9], [0.2 + 1e-9]])
    assert above - below == pytest.approx(0.7, abs=0.05)


def test_spike_and_slab_is_maximum_likelihood():
    rng = np.random.default_rng(0)
    z = (rng.random(1000) < 0.3) * rng.normal(1, 2, 1000) + rng.normal(size=1000)

    def loss(p):
        return -np.log(p[0] * stats.norm.pdf(z) + (1 - p[0]) * stats.norm.pdf(z, p[1], np.hypot(1, p[2]))).sum()

    best = optimize.minimize(loss, [0.5, 0, 1], bounds=[(0.01, 0.99), (-5, 5), (0, 9)])
    assert sw.shrink(sw.Estimates(z, 1), SpikeAndSlab(null_rows=0)).log_likelihood == pytest.approx(-best.fun, abs=0.01)


@pytest.mark.parametrize("family", ["log_spline", "spike_slab", "spike_mixture"])
@pytest.mark.parametrize("size_trend", [False, True])
def test_units_and_signs_do_not_matter(family, size_trend):
    rng = np.random.default_rng(1)
    se = rng.uniform(0.5, 1.5, 300)
    value = rng.normal(1, 2, 300) * (rng.random(300) < 0.5) + se * rng.normal(size=300)
    base, *others = (
        sw.shrink(sw.Estimates(value * unit, se * abs(unit)), family, size_trend=size_trend).posterior.mean() / unit
        for unit in (1, 1e8, -1e-8)
    )
    assert_allclose(others, [base, base], atol=0.01)


def test_a_truncated_gamma_fit_is_maximum_likelihood(tmp_path):
    rng = np.random.default_rng(0)
    exposure = rng.uniform(0.5, 3, 1200)
    events = rng.poisson(rng.gamma(2, 1.5, 1200) * exposure)
    events, exposure = (column[(events >= 2) & (events <= 9)] for column in (events, exposure))

    def loss(logs):
        marginal = stats.nbinom(np.exp(logs[0]), 1 / (1 + np.exp(logs[1]) * exposure))
        return -(marginal.logpmf(events) - np.log(marginal.cdf(9) - marginal.cdf(1))).sum()

    best, fit = optimize.minimize(loss, [0, 0]), sw.shrink(sw.Counts(events, exposure, within=(2, 9)), "conjugate")
    assert fit.log_likelihood == pytest.approx(-best.fun, abs=1e-3)
    assert fit.prior.mean() == pytest.approx(np.exp(best.x.sum()), rel=1e-3)
    assert fit.check()
    fit.save(tmp_path / "prior.json")
    assert sw.load(tmp_path / "prior.json").predict(sw.Counts(0)).mean() == fit.predict(sw.Counts(0)).mean()


@pytest.mark.parametrize("family", ["auto", "npmle", "log_spline"])
@pytest.mark.parametrize("spread", [0, 0.8])
def test_truncated_rows_are_shrunk_as_if_the_zeros_had_been_seen(family, spread):
    rng = np.random.default_rng(0)
    exposure, truth = rng.lognormal(0, spread, 8000), rng.choice([0.4, 3.0], 8000)
    seen = (events := rng.poisson(truth * exposure)) > 0
    whole, cut, ignored = (
        np.mean((means - truth[seen]) ** 2)
        for means in (
            sw.shrink(sw.Counts(events, exposure), family).posterior.mean()[seen],
            sw.shrink(sw.Counts(events[seen], exposure[seen], within=(1, None)), family).posterior.mean(),
            sw.shrink(sw.Counts(events[seen], exposure[seen], within=(0, None)), family).posterior.mean(),
        )
    )
    assert cut < 1.05 * whole < ignored


@pytest.mark.parametrize(
    ("attempt", "message"),
    [
        (lambda: sw.Counts([0, 1], within=(1, 5)), "outside 1 to 5"),
        (lambda: sw.Counts([1], within=(5, 1)), "'within' must be"),
        (lambda: sw.shrink(sw.Counts([1, 2], within=(1, 5)), "moments"), "truncated"),
        (lambda: sw.shrink(sw.Counts([1, 2]), "spike_slab"), "State 'null'"),
        (lambda: sw.shrink(sw.Estimates([1, 2], 1), "spike_slab", covariates=[1, 2]), "cannot keep a spike"),
        (lambda: sw.shrink(sw.Proportions([1, 2], 5), LogSpline(grid=range(10))), "not a possible true value"),
    ],
)
def test_refusals(attempt, message):
    with pytest.raises(sw.InputError, match=message):
        attempt()
