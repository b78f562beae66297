import numpy as np
import pytest
from numpy.testing import assert_allclose

import shrinkwise as sw


def three_against_three(rows, seed, *, unit=1.0):
    """The genes' variances are scaled inverse chi-squared, on 4 degrees of freedom, and 15% have an effect."""
    rng = np.random.default_rng(seed)
    truth = (rng.random(rows) < 0.15) * rng.normal(1, 3, rows)
    treated, control = rng.normal(size=(2, 3, rows)) * np.sqrt(4 / rng.chisquare(4, rows))
    se = np.sqrt((treated.var(axis=0, ddof=1) + control.var(axis=0, ddof=1)) / 3)
    return sw.Estimates(unit * (truth + treated.mean(axis=0) - control.mean(axis=0)), unit * se, df=4), unit * truth


def test_the_prior_of_the_variances_is_recovered():
    estimates, _ = three_against_three(20_000, 0)
    fit = sw.shrink(estimates, "conjugate")
    assert_allclose(fit.observations.df, 8, atol=0.3)
    assert_allclose(fit.observations.se**2, (4 * 2 / 3 + 4 * estimates.se**2) / 8, rtol=0.05)
    assert "few degrees of freedom" in fit.notes[0]


def test_moderation_keeps_lists_and_intervals_honest():
    estimates, truth = three_against_three(6000, 1)
    errors, shares = [], []
    for moderate in (True, False):
        fit = sw.shrink(estimates, "spike_slab", moderate=moderate)
        errors.append(np.mean((fit.posterior.mean() - truth) ** 2))
        shares.append(np.mean(truth[fit.discoveries(0.1)] == 0))
        if moderate:
            low, high = fit.posterior.interval(0.9)
            assert np.mean((low <= truth) & (truth <= high)) > 0.89
    assert errors[0] < errors[1]
    assert shares[0] < 0.1 + 2 * 0.3 / np.sqrt(370) < 0.15 < shares[1]  # the list has about 370 rows


def test_t_values_and_large_samples_are_left_alone():
    rng = np.random.default_rng(0)
    for se, df in ((1, 4), (rng.lognormal(size=200), 100)):
        assert sw.shrink(sw.Estimates(rng.standard_t(4, 200), se, df), "conjugate").prior.moderation is None


def test_a_sample_variance_of_zero_is_not_exact():
    estimates, _ = three_against_three(500, 2)
    fit = sw.shrink(sw.Estimates([0.1, *estimates.value], [0, *estimates.se], 4), "smooth")
    assert fit.posterior.sd()[0] > 0.1
    assert fit.signs().false_sign_rate[0] > 0.5


def test_groups_and_saved_priors_moderate_alike(tmp_path):
    small, large = (three_against_three(400, 3, unit=unit)[0] for unit in (1, 1000))
    both = sw.Estimates([*small.value, *large.value], [*small.se, *large.se], 4)
    fit = sw.shrink(both, "conjugate", by=(by := np.repeat(["a", "b"], 400)))
    assert_allclose(fit.observations.se[400:], 1000 * sw.shrink(small, "conjugate").observations.se)
    fit.save(tmp_path / "prior.json")
    assert sw.load(tmp_path / "prior.json").predict(both, by=by).mean() == pytest.approx(fit.posterior.mean())
