"""Size trends, covariates and groups, against the posterior under the true prior."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from made_up import KINDS, conditions, made_up, observed
from scipy import special

import shrinkwise as sw

FAMILIES = ["auto", "conjugate", "moments", "scale_mixture", "npmle", "smooth"]


def normal_table(centre, sd, rng):
    """Observations about normal truths, those truths, and the best possible estimates."""
    se = rng.lognormal(0, 0.5, len(centre))
    value = (truth := rng.normal(centre, sd)) + se * rng.standard_normal(len(centre))
    return sw.Estimates(value, se), truth, centre + (value - centre) * sd**2 / (sd**2 + se**2)


def error(estimate, truth):
    return np.mean((estimate - truth) ** 2)


def coverage(posterior, truth):
    low, high = posterior.interval(0.9)
    return np.mean((low <= truth) & (truth <= high))


def test_an_informative_covariate_is_used_in_full():
    rng = np.random.default_rng(0)
    x, level = rng.normal(size=5000), rng.integers(5, size=5000)
    observations, truth, best = normal_table(2 * x + level, 0.5, rng)
    fit = sw.shrink(observations, covariates=pd.DataFrame({"x": x, "level": level.astype(str)}))
    assert error(fit.posterior.mean(), truth) < 1.03 * error(best, truth)
    assert fit.prior.at(covariates={"x": [0, 1], "level": "3"}).mean() == pytest.approx([3, 5], abs=0.1)
    assert "x: +2" in str(fit.prior) or "x: +1.9" in str(fit.prior)


@pytest.mark.parametrize("kind", ["proportions", "counts"])
def test_covariates_of_rates(kind):
    rng = np.random.default_rng(0)
    x, size = rng.normal(size=5000), np.ceil(rng.lognormal(2, 1, 5000))
    centre = (special.expit if kind == "proportions" else np.exp)(x - 1)
    if kind == "proportions":
        count = rng.binomial(size.astype(int), truth := rng.beta(40 * centre, 40 * (1 - centre)))
        best = (40 * centre + count) / (40 + size)
    else:
        count = rng.poisson(size * (truth := centre * rng.gamma(8, 1 / 8, 5000)))
        best = (8 + count) / (8 / centre + size)
    posterior = sw.shrink(KINDS[kind](count, size), covariates=x).posterior
    assert error(posterior.mean(), truth) < 1.05 * error(best, truth)
    assert coverage(posterior, truth) > 0.87


def test_useless_covariates_cost_little():
    rng, errors = np.random.default_rng(0), np.zeros(2)
    for _ in range(10):
        observations, truth, _ = normal_table(np.zeros(200), 0.7, rng)
        errors += [
            error(sw.shrink(observations, covariates=x).posterior.mean(), truth)
            for x in (rng.normal(size=(200, 10)), None)
        ]
    assert errors[0] < 1.05 * errors[1]


def test_meta_regression_reaches_the_profile_likelihoods_peak(data):
    trials = pl.read_csv(data / "bcg_trials.csv")
    fit = sw.shrink(sw.Estimates(trials["log_rr"], trials["se"]), "conjugate", covariates=trials["ablat"])
    y, v, design = trials["log_rr"].to_numpy(), trials["se"].to_numpy() ** 2, np.c_[np.ones(13), trials["ablat"]]

    def profile(variance):
        weight = 1 / (v + variance)
        slopes = np.linalg.solve(design.T * weight @ design, design.T * weight @ y)
        return 0.5 * (np.log(weight / (2 * np.pi)) - weight * (y - design @ slopes) ** 2).sum()

    assert fit.log_likelihood == pytest.approx(max(map(profile, np.linspace(0, 0.2, 2001))), abs=1e-5)


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("kind", KINDS)
def test_awkward_covariates_get_notes(kind, family):
    frame = made_up(kind, 300)
    age = np.where(np.arange(300) == 7, np.nan, frame["age"])
    fit = sw.shrink(
        observed(kind, frame),
        family,
        covariates={"age": age, "months": 12 * age, "one": np.ones(300), "tier": frame["tier"]},
    )
    plain = sw.shrink(observed(kind, frame), family, covariates={"age": age, "tier": frame["tier"]})
    assert np.mean(np.abs(fit.posterior.mean() - plain.posterior.mean())) < 0.05 * plain.posterior.sd().mean()
    for words in ("'one' is constant", "'age', 'months' are collinear", "missing age"):
        assert any(words in note for note in fit.notes)
    new = plain.predict(observed(kind, frame[:2]), covariates={"age": [40, 40], "tier": ["a", "new"]})
    assert "unseen level of tier" in new.notes[0]
    with pytest.raises(sw.InputError, match="depends on 'age', 'tier'"):
        plain.predict(observed(kind, frame[:2]))


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("kind", KINDS)
def test_size_trends(kind, family):
    fit = sw.shrink(observed(kind, made_up(kind, 3000, effects=0)), family, size_trend=True)
    small, large = fit.prior.at(size=[1, 0.2] if kind == "estimates" else [4, 100]).mean()
    assert large > small + 0.3 * fit.prior.sd()
    assert np.ptp(fit.prior.at(size=[1e8, 1e9]).mean()) == 0
    assert any("size trend" in note for note in fit.notes)


def test_a_trend_over_a_narrow_range_of_sizes():
    rng = np.random.default_rng(0)
    z = rng.standard_normal(5000)
    se, truth = np.exp(0.04 * z), rng.normal(0.55 * z, 0.5)
    assert error(sw.shrink(sw.Estimates(rng.normal(truth, se), se)).posterior.mean(), truth) < 0.22  # 0.2 at best


@pytest.mark.parametrize(("groups", "rows"), [(1000, 3), (100, 40), (4, 20)])
def test_small_groups_borrow_and_count_each_row_once(groups, rows):
    rng, errors, covered = np.random.default_rng(0), np.zeros(2), []
    for _ in range(max(1, 1000 // (groups * rows))):
        by = np.repeat(np.arange(groups), rows)
        observations, truth, _ = normal_table(rng.normal(0, 1, groups)[by], 0.6, rng)
        value, weight = observations.value, 1 / (observations.se**2 + 0.36)
        centre = (np.bincount(by, weight * value) / (np.bincount(by, weight) + 1))[by]
        posterior = sw.shrink(observations, by=by).posterior
        errors += error(posterior.mean(), truth), error(centre + 0.36 * weight * (value - centre), truth)
        covered.append(coverage(posterior, truth))
    assert errors[0] < (1.03 if groups > 10 else 1.2) * errors[1]
    assert 0.87 < np.mean(covered) < 0.94


def test_groups_may_differ_in_spread_and_in_units():
    rng, by = np.random.default_rng(0), np.repeat(np.arange(60), 80)
    observations, truth, best = normal_table(np.zeros(4800), np.where(by % 2, 0.3, 3), rng)
    assert error(sw.shrink(observations, by=by).posterior.mean(), truth) < 1.08 * error(best, truth)
    unit = np.where(by < 30, 1, 1000)
    scaled = sw.shrink(sw.Estimates(observations.value * unit, observations.se * unit), by=by).posterior
    assert error(scaled.mean() / unit, truth) < 1.25 * error(best, truth)


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("kind", KINDS)
def test_a_large_group_gets_its_own_prior_and_ranks(kind, family):
    frame, options = made_up(kind, 800), {"bounds": (1, 5), "vote_sd": 1} if kind == "ratings" else {}
    fit, north = (
        sw.shrink(observed(kind, frame, **options), family, by=frame["team"]),
        (frame["team"] == "north").fill_null(False),
    )
    alone = sw.shrink(observed(kind, frame.filter(north), **options), family)
    assert fit.table().filter(north)["shrunk"].to_numpy() == pytest.approx(alone.posterior.mean())
    assert fit.table().filter(north)["shrunk_rank"].equals(alone.table()["shrunk_rank"])
    assert fit.prior.at(group="north").mean() == pytest.approx(alone.prior.mean())
    assert "pooled prior" in fit.predict(observed(kind, frame[:1], **options), by="elsewhere").notes[0]


@pytest.mark.parametrize("kind", KINDS)
def test_groups_and_covariates_together(kind):
    frame = made_up(kind, 1500)
    both, neither = sw.shrink(observed(kind, frame), **conditions(frame, True, True)), sw.shrink(observed(kind, frame))
    assert both.log_likelihood > neither.log_likelihood + 50
    again = both.predict(observed(kind, frame), **conditions(frame, True, True))  # as new rows, they count twice
    assert np.mean(np.abs(again.mean() - both.posterior.mean())) < 0.03 * both.posterior.sd().mean()


@pytest.mark.parametrize("rows_each", [1, 3])
@pytest.mark.parametrize("kind", ["skewed counts", "rare large effects"])
def test_small_groups_that_mean_nothing_cost_nothing(kind, rows_each):
    rng, rows = np.random.default_rng(1), 2400
    size = np.ceil(np.exp(rng.normal(2.3, 1, rows)))
    if kind == "skewed counts":
        truth = 0.2 * np.exp(rng.normal(0, 0.6, rows))
        observed = sw.Counts(rng.poisson(truth * size), size)
    else:
        truth = 3.0 * (rng.random(rows) < 0.1)
        observed = sw.Estimates(rng.normal(truth, 3 / np.sqrt(size)), 3 / np.sqrt(size))
    grouped, pooled = (sw.shrink(observed, by=by).posterior for by in (np.arange(rows) // rows_each, None))
    low, high = grouped.interval(0.9)
    assert np.mean((grouped.mean() - truth) ** 2) < 1.05 * np.mean((pooled.mean() - truth) ** 2)
    assert np.mean((low <= truth) & (truth <= high)) > 0.87


@pytest.mark.parametrize("kind", [sw.Counts, sw.Proportions])
@pytest.mark.parametrize("option", ["by", "covariates"])
def test_effects_leave_the_upper_limits_of_a_table_without_events(kind, option):
    observed = kind(np.zeros(30), 20)
    plain, high = (sw.shrink(observed, **given).posterior.interval()[1] for given in ({}, {option: np.arange(30) % 3}))
    assert (high > plain / 2).all() and (high < plain * 4).all()


def test_groups_on_unlike_scales_keep_to_their_own():
    rng, by = np.random.default_rng(2), np.repeat(np.arange(4), 40)
    scale = 30.0**by
    truth = rng.normal(0, 2 * scale)
    fit = sw.shrink(sw.Estimates(value := rng.normal(truth, scale), scale), by=by)
    alone = sw.shrink(sw.Estimates(value[:40], 1))
    assert np.mean(np.abs(fit.posterior.mean()[:40] - alone.posterior.mean())) < 0.15 * alone.posterior.sd().mean()


def test_a_size_trend_is_told_at_average_covariates():
    rng = np.random.default_rng(3)
    x, se = rng.standard_normal(2000), rng.lognormal(-1, 0.5, 2000)
    fit = sw.shrink(sw.Estimates(rng.normal(5 * x + np.log(se), np.hypot(0.5, se)), se), covariates=x)
    (note,) = (note for note in fit.notes if "size trend" in note)
    assert note.count("± 0.") == 3


@pytest.mark.parametrize("kind", ["proportions near 0 or 1", "counts over many orders of magnitude"])
def test_idle_groups_keep_the_shape_of_a_wide_prior(kind):
    rng, rows = np.random.default_rng(0), 1500
    if kind.startswith("proportions"):
        truth, trials = rng.beta(0.2, 0.2, rows), rng.integers(1, 30, rows)
        observed = sw.Proportions(rng.binomial(trials, truth), trials)
    else:
        observed = sw.Counts(rng.poisson(truth := rng.lognormal(0, 3, rows)))
    low, high = sw.shrink(observed, by=rng.integers(0, 100, rows)).posterior.interval(0.9)
    assert np.mean((low <= truth) & (truth <= high)) > 0.86
