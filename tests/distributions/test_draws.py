import math

import numpy as np
import pytest
from scipy import stats

import shrinkwise as sw
from shrinkwise.distributions.draws import Draws

EXACT = stats.gamma([4, 20], scale=[1, 1e-6])
POSTERIOR = Draws(np.random.default_rng(0).permuted(EXACT.ppf((np.arange(4000)[:, None] + 0.5) / 4000), axis=0))


def test_summaries_match_the_distribution_drawn_from():
    points = EXACT.ppf([[0.2], [0.5], [0.9]])
    np.testing.assert_allclose([POSTERIOR.mean(), POSTERIOR.sd()], [EXACT.mean(), EXACT.std()], rtol=1e-3)
    np.testing.assert_allclose(POSTERIOR.interval(), EXACT.interval(0.95), rtol=3e-3)
    np.testing.assert_allclose(POSTERIOR.pdf(points), EXACT.pdf(points), rtol=0.04)
    np.testing.assert_allclose(POSTERIOR.mode(), [3, 19e-6], rtol=0.03)
    np.testing.assert_allclose(POSTERIOR.expect(np.square), EXACT.moment(2), rtol=1e-3)


def test_ties_count_as_at_most():
    posterior = Draws(np.array([1, 2, 2, 2, 5]))
    points = np.array([[-np.inf], [1], [2], [4], [5]])
    assert posterior.cdf(points).ravel().tolist() == [0, 0.2, 0.8, 0.8, 1]
    assert posterior.sf(points).ravel().tolist() == [1, 0.8, 0.2, 0.2, 0]
    assert posterior.quantile([[0], [0.2], [0.21], [0.8], [1]]).ravel().tolist() == [1, 1, 2, 2, 5]
    assert posterior.mode() == 2


def test_samples_keep_the_dependence_between_units():
    first, second = Draws(POSTERIOR.values[:, [0, 0]] * [1, -1]).sample(50, rng=0).T
    np.testing.assert_array_equal(first, -second)


@pytest.mark.parametrize(
    ("loss", "expected"),
    [
        (sw.losses.Squared(), EXACT.mean()),
        (sw.losses.Linear(too_low=3, too_high=1), EXACT.ppf(0.75)),
        (lambda truth, action: np.abs(truth - action), EXACT.median()),
    ],
)
def test_losses_work_on_draws(loss, expected):
    np.testing.assert_allclose(POSTERIOR.decide(loss), expected, rtol=5e-3)


def test_expectations_and_expected_losses_are_exact_for_the_draws():
    draws = np.random.default_rng(1).lognormal(0, 2, (9999, 2))
    posterior = Draws(draws)
    np.testing.assert_allclose(posterior.expect(math.sqrt), np.sqrt(draws).mean(axis=0), rtol=1e-12)
    expected = posterior.expected_loss(3, lambda truth, action: (truth - action) ** 2)
    np.testing.assert_allclose(expected, ((draws - 3) ** 2).mean(axis=0), rtol=1e-12)
