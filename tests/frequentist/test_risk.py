import numpy as np
import pytest
from matplotlib.figure import Figure
from scipy import stats

import shrinkwise as sw


def test_binomial_risk_is_enumerated():
    n, p, prior = 16, np.linspace(0, 1, 11), stats.beta(2, 2)
    risk = sw.risk({"mle": lambda x: x / n, "minimax": prior}, p, trials=n, prior=prior)
    assert risk.method == "enumeration"
    np.testing.assert_allclose(risk.curves["mle"], p * (1 - p) / n, atol=1e-12)
    np.testing.assert_allclose(risk.curves["minimax"], 1 / (4 * (1 + np.sqrt(n)) ** 2))
    assert risk.bayes_risk == pytest.approx({"mle": 0.2 / n, "minimax": 0.01})
    assert "no estimator dominates" in repr(risk)


def test_normal_risk_is_integrated_even_for_a_rule_that_jumps():
    theta = np.linspace(-4, 4, 9)
    rules = {"raw": lambda x: x, "bayes": stats.norm(0, 2), "pretest": lambda x: x if abs(x) > 2 else 0}
    risk = sw.risk(rules, theta, se=1, prior=stats.norm(0, 2))
    low, high, pdf = -2 - theta, 2 - theta, stats.norm.pdf
    pretest = 1 + (theta**2 - 1) * (stats.norm.cdf(high) - stats.norm.cdf(low)) + high * pdf(high) - low * pdf(low)
    np.testing.assert_allclose(risk.curves["pretest"], pretest, rtol=1e-8)
    np.testing.assert_allclose(risk.curves["bayes"], 0.64 + 0.04 * theta**2)
    assert (risk.bayes_risk["raw"], risk.bayes_risk["bayes"]) == pytest.approx((1, 0.8))


def test_the_bayes_rule_has_the_least_bayes_risk_under_any_prior_and_loss():
    prior = stats.t(5)
    risk = sw.risk(
        {"raw": "flat", "own": prior, "other": stats.norm()}, [0], se=1, loss=sw.losses.Absolute(), prior=prior
    )
    assert risk.bayes_risk["raw"] == pytest.approx(np.sqrt(2 / np.pi))
    assert min(risk.bayes_risk, key=risk.bayes_risk.get) == "own"


def test_domination_for_uniform_draws_and_counts():
    theta = np.array([0.5, 1, 30])
    risk = sw.risk({"mle": lambda x: x, "best": lambda x: x * 7 / 6}, theta, n=5)
    np.testing.assert_allclose(risk.curves["best"], theta**2 / 36)
    assert risk.dominates("best", "mle")
    assert not risk.dominates("mle", "best")
    risk = sw.risk({"mle": lambda x: x / 2, "flat": "flat", "same": lambda x: 0.5 * x}, theta, exposure=2)
    np.testing.assert_allclose(risk.curves["flat"], theta / 2 + 0.25)
    assert "mle dominates flat" in risk.verdict
    assert not risk.dominates("mle", "same")


def test_simulation_shares_its_draws_and_reports_its_error():
    def sample(theta, rng):
        return rng.normal(theta, 1, 9)

    risk = sw.risk(
        {"mean": np.mean, "median": np.median}, [0, 5], simulate=sample, prior=stats.norm(), simulations=1000
    )
    assert risk.curves["mean"][0] == pytest.approx(risk.curves["mean"][1])
    assert risk.se["mean"][0] == pytest.approx(np.sqrt(2 / 1000) / 9, rel=0.2)
    assert abs(risk.bayes_risk["mean"] - 1 / 9) < 4 * risk.bayes_risk_se["mean"]
    assert (risk.difference_se["mean", "median"] < risk.se["median"]).all()
    assert risk.dominates("mean", "median")


@pytest.mark.parametrize(
    ("model", "variance"),
    [({"trials": [10, 40]}, 0.025 + 0.00625), ({"exposure": 2}, 0.5 + 0.125), ({"n": 4}, 2 * 0.25 / 15)],
)
def test_simulated_coordinates_add_their_losses(model, variance):
    (size,) = model.values()
    rule = {"trials": lambda x: x / size, "exposure": "jeffreys", "n": lambda x: x}[next(iter(model))]
    risk = sw.risk({"rule": rule}, [[0.5, 0.5]], **model)
    assert abs(risk.curves["rule"][0] - variance) < 4 * risk.se["rule"][0]


def test_the_plot_has_a_curve_for_each_estimator():
    risk = sw.risk({"$raw": lambda x: x, "half$": lambda x: x / 2}, [2, 0, 1], se=1)
    ax = risk.plot(Figure().subplots())
    ax.figure.draw_without_rendering()
    np.testing.assert_allclose([line.get_ydata() for line in ax.lines], [[1, 1, 1], [0.25, 0.5, 1.25]])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "exactly one"),
        ({"trials": 10, "truth": [2]}, "between 0 and 1"),
        ({"se": [1, 2]}, "shape"),
        ({"se": 1, "prior": "flat"}, "proper"),
        ({"se": 1, "prior": lambda t: 0 * t}, "proper"),
        ({"se": 1, "truth": []}, "values of theta"),
        ({"trials": 10, "estimators": {"odds": lambda x: x / (10 - x)}}, "'odds'"),
        ({"se": 1, "truth": [[1, 2]], "estimators": {"one": np.mean}}, "shape"),
    ],
)
def test_bad_studies_are_refused(options, message):
    with pytest.raises(sw.InputError, match=message):
        sw.risk(**{"estimators": {"raw": lambda x: x}, "truth": [0.5], **options})
