import numpy as np
import polars as pl
import pytest
from scipy import stats

import shrinkwise as sw

TABLE = np.random.default_rng(0).normal(size=(15, 3)).cumsum(axis=1)
MODEL = sw.MultivariateNormal.fit(TABLE)


def test_galtons_heights(data):
    heights = pl.read_csv(data / "galton.csv")
    model = sw.MultivariateNormal.fit(heights)
    assert model.rows == 928
    assert model.mean == pytest.approx([68.31, 68.09], abs=0.005)
    assert model.correlation[0, 1] == pytest.approx(0.459, abs=0.0005)
    assert sw.compare(heights, "correlation").estimate == pytest.approx(0.459, abs=0.0005)
    child, _ = model.regress("child", {"parent": 72})
    assert child == pytest.approx(np.polyval(np.polyfit(heights["parent"], heights["child"], 1), 72))
    assert model.mean[1] < child < 72


def test_the_density_is_scipys_at_the_maximum_likelihood_fit():
    theirs = stats.multivariate_normal(*stats.multivariate_normal.fit(TABLE))
    np.testing.assert_allclose(MODEL.pdf(TABLE), theirs.pdf(TABLE))


def test_a_contour_has_equal_density_and_holds_its_level():
    model = sw.MultivariateNormal.fit(TABLE[:, ::2])
    ellipse = MODEL.contour(0.8, columns=(0, 2))
    heights = model.logpdf(ellipse)
    np.testing.assert_allclose(heights, heights[0])
    assert (model.logpdf(model.sample(40_000, rng=0)) > heights[0]).mean() == pytest.approx(0.8, abs=0.008)


def test_regression_on_several_columns_is_least_squares():
    design = np.column_stack([np.ones(15), TABLE[:, [0, 2]]])
    fitted = design @ np.linalg.lstsq(design, TABLE[:, 1])[0]
    mean, sd = MODEL.regress(1, {2: TABLE[:, 2], 0: TABLE[:, 0]})
    np.testing.assert_allclose(mean, fitted)
    assert sd == pytest.approx((TABLE[:, 1] - fitted).std())


def test_the_posterior_has_the_known_margins():
    """Under det^(-5/2) with 15 rows, a variance is inverse gamma and a mean is t, both with 13 degrees of freedom."""
    draws = MODEL.posterior(lambda mean, covariance: [mean[1], covariance[1, 1]], draws=10_000).values
    squares = 15 * MODEL.covariance[1, 1]
    assert stats.kstest(draws[:, 0], stats.t(13, MODEL.mean[1], np.sqrt(squares / 15 / 13)).cdf).pvalue > 1e-3
    assert stats.kstest(draws[:, 1], stats.invgamma(6.5, scale=squares / 2).cdf).pvalue > 1e-3


def test_the_posterior_of_a_named_statistic_matches_scipys_inverse_wishart():
    values = np.linalg.eigvalsh(stats.invwishart(15, 15 * MODEL.covariance).rvs(10_000, random_state=0))
    assert stats.ks_2samp(MODEL.posterior("eigenratio").values[:, 0], values[:, -1] / values.sum(axis=1)).pvalue > 1e-3


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: sw.MultivariateNormal.fit(TABLE[:3]), "needs 4 complete rows"),
        (lambda: sw.MultivariateNormal.fit(np.column_stack([TABLE, TABLE.sum(axis=1)])), "a total"),
        (lambda: MODEL.regress("height", {0: 1}), "no column 'height'"),
        (lambda: MODEL.regress(0, {0: 1}), "other than 0"),
        (lambda: MODEL.posterior("correlation"), "needs 2 columns"),
        (lambda: MODEL.pdf([1, 2]), "needs 3 values"),
    ],
)
def test_bad_input_is_explained(call, message):
    with pytest.raises(sw.InputError, match=message):
        call()
