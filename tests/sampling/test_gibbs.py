import numpy as np
import pytest
from scipy import signal, stats

import shrinkwise as sw
from shrinkwise.sampling.chains import effective_size, split_rhat


def normal_pair(correlation):
    sd = np.sqrt(1 - correlation**2)
    return {
        "x": lambda state, rng: rng.normal(correlation * state["y"], sd),
        "y": lambda state, rng: rng.normal(correlation * state["x"], sd),
    }


def test_a_users_conditionals_give_their_joint_distribution():
    chains = sw.gibbs(normal_pair(0.8), start={"y": 50.0})
    assert chains.mixed
    assert chains["x"].shape == (4, 2500)
    assert np.cov(chains["x"].ravel(), chains["y"].ravel()).ravel() == pytest.approx([1, 0.8, 0.8, 1], abs=0.08)
    assert chains.ess("x") == pytest.approx(10_000 * (1 - 0.64) / (1 + 0.64), rel=0.2)


def test_a_seed_repeats_a_run_and_its_chains_differ():
    first, second = (sw.gibbs(normal_pair(0), start={"y": 0}, draws=500, rng=3)["x"] for _ in range(2))
    np.testing.assert_array_equal(first, second)
    assert len(set(first[:, 0])) == 4


@pytest.mark.parametrize("correlation", [0.9999, 1])
def test_chains_that_have_not_mixed_say_so(correlation):
    with pytest.warns(UserWarning, match="have not mixed"):
        chains = sw.gibbs(normal_pair(correlation), start=lambda rng: {"y": rng.normal(0, 5)}, draws=500)
    assert not chains.mixed
    assert chains.rhat("x") > 1.5
    assert "have not mixed for 'x'" in repr(chains)


def test_a_conditional_that_edits_its_array_in_place_is_stored_afresh():
    def refill(state, rng):
        return rng.standard_normal(out=state["x"])

    start = {"x": np.zeros(3)}
    assert sw.gibbs({"x": refill}, start=start)["x"].std(axis=1) == pytest.approx(1, abs=0.06)
    assert not start["x"].any()


@pytest.mark.filterwarnings("ignore::FutureWarning")
def test_arviz_accepts_the_draws_and_agrees_on_the_checks():
    arviz = pytest.importorskip("arviz")
    chains = sw.gibbs(normal_pair(0.7) | {"z": lambda state, rng: rng.poisson(2, (2, 3))}, start={"y": 0})
    dataset = arviz.convert_to_dataset(chains.draws)
    for name in chains:
        np.testing.assert_allclose(chains.rhat(name), arviz.rhat(dataset)[name], atol=1e-6)
        np.testing.assert_allclose(chains.ess(name), arviz.ess(dataset)[name], rtol=0.03)


def test_effective_size_of_an_autoregression():
    draws = signal.lfilter([1], [1, -0.5], np.random.default_rng(0).normal(size=(4, 2000, 30)), axis=1)
    assert effective_size(draws).mean() == pytest.approx(8000 / 3, rel=0.04)


def test_rhat_sees_a_drift_and_a_difference_in_spread():
    draws = np.random.default_rng(0).normal(size=(4, 1000))
    assert split_rhat(draws) < 1.01
    assert split_rhat(draws + np.linspace(0, 2, 1000)) > 1.05
    assert split_rhat(draws * [[1], [1], [1], [3]]) > 1.05


def test_a_complete_table_gets_jeffreys_posterior():
    table = np.random.default_rng(0).normal(size=(12, 2)).cumsum(axis=1)
    variances = sw.gibbs(table, draws=500, warmup=0)["covariance"][..., 1, 1].ravel()
    assert stats.kstest(variances, stats.invgamma(5.5, scale=6 * table[:, 1].var()).cdf).pvalue > 1e-3


def test_gaps_that_depend_on_another_column_do_not_bias_the_mean():
    x, y = np.random.default_rng(1).normal(size=(400, 2)).cumsum(axis=1).T
    seen = x < 0.5
    chains = sw.gibbs((x, np.where(seen, y, np.nan)), draws=800, warmup=50)
    line = np.polyfit(x[seen], y[seen], 1)
    assert chains.posterior("mean").mean() == pytest.approx([x.mean(), np.polyval(line, x.mean())], abs=0.015)
    assert chains.posterior("missing").mean() == pytest.approx(np.polyval(line, x[~seen]), abs=0.1)
    assert y[seen].mean() < chains.posterior("mean").interval()[0][1]


@pytest.mark.parametrize(
    ("model", "options", "message"),
    [
        (normal_pair(0), {}, "needs 'y' before it is drawn"),
        ({"x": lambda state, rng: np.nan}, {}, "NaN"),
        ({"x": lambda state, rng: None}, {}, "NaN"),
        ({"x": lambda state, rng: np.ones(rng.integers(1, 4))}, {}, "shape"),
        (normal_pair(0) | {"y": 0}, {}, "not a function"),
        (normal_pair(0), {"draws": 1}, "'draws' must be"),
        (sw.Estimates([1, 2], 1), {}, "at least 3 rows"),
        (sw.Estimates([0, 0, 2], [0, 0, 1]), {}, "missing cells"),
        (sw.Estimates([1, 2, 3], 1), {"start": {"spread": 1}}, "choose their own"),
        (sw.Estimates(np.arange(10**5), 1), {}, "use shrink"),
        (sw.Proportions([0, 0], 0), {}, "No row has any data"),
        (sw.Ratings([3, 4], [5, 6]), {}, "no built-in model"),
    ],
)
def test_bad_input_is_explained(model, options, message):
    with pytest.raises(sw.InputError, match=message):
        sw.gibbs(model, **options)
