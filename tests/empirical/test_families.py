"""Every family on every kind of data, against published values and against a plain fit to all the rows."""

from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from made_up import KINDS, made_up, observed
from scipy import optimize, special, stats

import shrinkwise as sw
from shrinkwise.distributions.mixture_posterior import MixturePosterior
from shrinkwise.empirical.binning import Binning, Tally
from shrinkwise.empirical.cells import Cells
from shrinkwise.empirical.finite import Layout, Problem, Trend
from shrinkwise.empirical.solver import solve_weights
from shrinkwise.latent.sizes import Sizes

FAMILIES = ["auto", "conjugate", "moments", "scale_mixture", "npmle", "smooth"]
every_family = pytest.mark.parametrize("family", FAMILIES)
every_kind = pytest.mark.parametrize("kind", KINDS)


def test_rat_tumours(data):
    rats = pl.read_csv(data / "rat_tumours.csv")
    fit = sw.shrink(sw.Proportions(rats["tumours"], rats["rats"]), "conjugate")
    assert "Beta(2.342, 14.115)" in str(fit.prior)
    assert fit.log_likelihood == pytest.approx(
        stats.betabinom.logpmf(rats["tumours"], rats["rats"], 2.342, 14.115).sum()
    )


def test_insurance_claims(data):
    claims = pl.read_csv(data / "insurance_claims.csv")
    fit = sw.shrink(sw.Counts(claims["claims"]), "conjugate", frequencies=claims["policies"])
    assert fit.posterior.mean() == pytest.approx([0.164, 0.398, 0.632, 0.866, 1.10, 1.33, 1.57, 1.80], rel=4e-3)


def test_prostate_npmle(data):
    assert sw.shrink(sw.Estimates(pl.read_csv(data / "prostate_z.csv")["z"], 1), "npmle").log_likelihood >= -9286.17


def test_moments_follow_the_textbook():
    value = np.random.default_rng(0).normal(3, 2, 500)
    prior = sw.shrink(sw.Estimates(value, 1.5), "moments").prior
    assert [*prior.mean(), *prior.sd() ** 2] == pytest.approx([value.mean(), value.var() - 1.5**2])
    prior = sw.shrink(sw.Proportions(stats.betabinom.rvs(12, 2, 6, size=100_000, random_state=0), 12), "moments").prior
    assert [*prior.mean(), *prior.sd()] == pytest.approx([0.25, stats.beta(2, 6).std()], rel=0.01)


def test_binned_beta_binomial_matches_scipy_on_all_rows():
    successes, trials = made_up("proportions", 20_000)[:, :2].to_numpy().T
    best = optimize.minimize(lambda p: -stats.betabinom.logpmf(successes, trials, *np.exp(p)).mean(), [0, 1], tol=1e-9)
    prior = sw.shrink(sw.Proportions(successes, trials), "conjugate").prior
    assert prior.weight == pytest.approx(np.exp(best.x).sum(), rel=1e-3)


@every_kind
@every_family
def test_cells_agree_with_all_rows(kind, family, monkeypatch):
    tables = [observed(kind, made_up(kind, 2000, seed, effects=0)) for seed in range(3)]
    binned = [sw.shrink(table, family).posterior for table in tables]
    monkeypatch.setattr(type(sw.families.resolve(family)), "cell_coarseness", lambda self, rows: 0)
    plain = [sw.shrink(table, family).posterior for table in tables]
    gaps = [np.mean(np.abs(a.mean() - b.mean())) / np.mean(b.sd()) for a, b in zip(binned, plain, strict=True)]
    assert np.mean(gaps) < 0.02


@every_kind
@every_family
def test_quantiles_of_a_large_table_invert_the_cdf(kind, family):
    posterior = sw.shrink(observed(kind, made_up(kind, 40_000, effects=0)), family).posterior
    some = slice(None, None, 10)
    for q, t in zip((0.025, 0.5), posterior.quantile([[0.025], [0.5]])[:, some], strict=True):
        assert posterior[some].cdf(t + 1e-12).min() > q - 0.002
        assert posterior[some].cdf(t - 1e-12).max() < q + 0.002


@every_kind
@every_family
def test_frequencies_stand_for_repeated_rows(kind, family):
    frame, times = made_up(kind, 60), np.random.default_rng(0).integers(0, 9, 60)
    options = {"bounds": (1, 5), "vote_sd": 1} if kind == "ratings" else {}
    weighted = sw.shrink(observed(kind, frame, **options), family, frequencies=times)
    repeated = sw.shrink(observed(kind, frame[np.repeat(np.arange(60), times)], **options), family)
    assert (
        np.mean(np.abs(np.repeat(weighted.posterior.mean(), times) - repeated.posterior.mean()))
        < 0.02 * repeated.posterior.sd().mean()
    )
    assert weighted.log_likelihood == pytest.approx(repeated.log_likelihood, abs=0.5)


@every_kind
@every_family
def test_the_posterior_methods_agree(kind, family):
    fit = sw.shrink(observations := observed(kind, made_up(kind, 40)), family)
    posterior = fit.posterior[:4]
    assert isinstance(posterior, MixturePosterior)
    mean, sd = posterior.mean(), posterior.sd()
    assert posterior.expect(lambda t: t) == pytest.approx(mean, abs=1e-6)
    assert posterior.cdf(mean) + posterior.sf(mean) == pytest.approx(1)
    assert (np.abs(posterior.sample(4000, rng=0).mean(axis=0) - mean) <= 4 * sd / np.sqrt(4000) + 1e-12).all()
    assert (np.abs(posterior.median() - mean) <= sd + 1e-12).all()
    assert (np.abs(posterior.mode() - mean) <= 4 * sd + 1e-12).all()
    assert fit.predict(observations).mean() == pytest.approx(fit.posterior.mean())


def test_the_solver_reaches_what_em_converges_to():
    rng = np.random.default_rng(0)
    log_marginals = stats.norm.logpdf(rng.standard_t(3, 200), np.linspace(-8, 8, 30)[:, None])
    likelihood, weights = np.exp(log_marginals), np.full(30, 1 / 30)
    for _ in range(20_000):
        weights *= (likelihood / (weights @ likelihood)).mean(axis=1)
    found, reached = solve_weights(log_marginals, np.ones(200))
    assert reached == pytest.approx(np.log(weights @ likelihood).sum(), abs=1e-3)
    assert np.log(found @ likelihood).sum() == pytest.approx(reached, abs=1e-3)


@every_kind
def test_tallies_of_parts_merge_into_that_of_the_whole(kind):
    likelihoods = observed(kind, made_up(kind, 5000)).likelihoods
    binning = Binning.plan(likelihoods, None, None, pivot=0, coarseness=1)
    whole = binning.tally(likelihoods, None, None)
    merged = Tally.merge([binning.tally(likelihoods.take(slice(start, None, 3)), None, None) for start in range(3)])
    for name in ("keys", "counts", "raw", "squares"):
        np.testing.assert_allclose(getattr(merged, name), getattr(whole, name), atol=1e-9)


@every_kind
def test_the_mixture_gradient_and_hessian_match_differences(kind):
    cells = Cells.of_rows(observed(kind, made_up(kind, 50)).likelihoods)
    problem, layout = Problem.of(cells, Sizes.of(cells.predictor.size, None)), Layout(3, Trend(2, 2))
    point, steps = np.random.default_rng(0).normal(0, 0.3, len(layout)), 1e-5 * np.eye(len(layout))
    value, gradient, hessian = problem.evaluate(layout, point)
    up, down = ([problem.evaluate(layout, point + sign * step) for step in steps] for sign in (1, -1))
    for order, exact in enumerate((gradient, hessian)):
        np.testing.assert_allclose(
            exact, [(a[order] - b[order]) / 2e-5 for a, b in zip(up, down, strict=True)], atol=2e-3
        )
    assert value == pytest.approx(problem.log_likelihood(problem.mixing(layout.unpack(point[None]), np.ones(1))))


def test_an_ensemble_averages_its_members_posteriors():
    fit = sw.shrink(observations := sw.Estimates([28, 8, -3, 7, -1, 1, 18, 12], 10))
    mixing, x = fit.prior.pooled.mixing, observations.value
    expected, outlier_component = 0, len(mixing) - 1
    for end, length in zip(np.cumsum(mixing.hyperdraws), mixing.hyperdraws, strict=True):
        member = mixing.take(np.array([*range(end - length, end), outlier_component]))
        chance = member.weights[:-1].sum() / (1 - member.weights[-1])
        member = replace(member, weights=np.append(member.weights[:-1] / chance, member.weights[-1]))
        mean, variance = member.location[:, None], member.variance[:, None]
        shares = special.softmax(
            np.log(member.weights)[:, None] + stats.norm.logpdf(x, mean, np.sqrt(variance + 100)), axis=0
        )
        expected += chance * (shares * (mean * 100 + variance * x) / (variance + 100)).sum(axis=0)
    assert fit.posterior.mean() == pytest.approx(expected)
