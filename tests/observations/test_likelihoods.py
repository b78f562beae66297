"""Each kind's marginal likelihood, derivatives and update, against quadrature."""

import numpy as np
import pytest
from scipy import stats

import shrinkwise as sw

CASES = {
    "normal": (sw.Estimates([1.5, -4], [0.7, 2]), lambda t: stats.norm.pdf([1.5, -4], t, [0.7, 2]), 1e-6),
    "student": (
        sw.Estimates([1.5, -6, 2, 1], [0.7, 1, 1, 1], [4, 3, 100, np.inf]),
        lambda t: stats.t.pdf([1.5, -6, 2, 1], [4, 3, 100, np.inf], t, [0.7, 1, 1, 1]),
        2e-3,
    ),
    "binomial": (sw.Proportions([0, 7, 5], [9, 20, 5]), lambda t: stats.binom.pmf([0, 7, 5], [9, 20, 5], t), 1e-6),
    "poisson": (sw.Counts([0, 12], [2, 3.5]), lambda t: stats.poisson.pmf([0, 12], t * np.array([2, 3.5])), 1e-6),
}


@pytest.mark.parametrize("name", CASES)
def test_marginal_and_update(name):
    observations, likelihood, tolerance = CASES[name]
    likelihoods = observations.likelihoods
    prior = likelihoods.family.from_link(np.array([[0.2]]), np.array([[0.6]]))
    t = prior.unlink(np.linspace(-12, 12, 4001)[:, None])
    joint = likelihood(t) * prior.pdf(t) * prior.variance_function(t) * 24 / 4000
    marginal = np.exp(likelihoods.log_marginal(prior)[0] + likelihoods.log_constant())
    np.testing.assert_allclose(marginal, joint.sum(axis=0), rtol=tolerance)
    mean = likelihoods.posterior(np.ones((1, 1)), prior).moments()[0]
    np.testing.assert_allclose(mean, (t * joint).sum(axis=0) / joint.sum(axis=0), atol=tolerance)


@pytest.mark.parametrize("name", CASES)
def test_derivatives_match_differences(name):
    likelihoods, step = CASES[name][0].likelihoods, 1e-3

    def f(i, j):
        return likelihoods.log_marginal(
            likelihoods.family.from_link(np.array([[0.2 + i * step]]), np.exp([[j * step - 1]]))
        )

    expected = [
        f(0, 0),
        (f(1, 0) - f(-1, 0)) / (2 * step),
        (f(0, 1) - f(0, -1)) / (2 * step),
        (f(1, 0) - 2 * f(0, 0) + f(-1, 0)) / step**2,
        (f(1, 1) - f(1, -1) - f(-1, 1) + f(-1, -1)) / (4 * step**2),
        (f(0, 1) - 2 * f(0, 0) + f(0, -1)) / step**2,
    ]
    np.testing.assert_allclose(likelihoods.derivatives(np.array([[0.2]]), np.exp([[-1.0]])), expected, atol=1e-4)
