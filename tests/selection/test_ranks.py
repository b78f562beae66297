import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

import shrinkwise as sw


def ranked(values, rng):
    """Highest first, with ties in random order."""
    return 1 + np.argsort(np.lexsort((rng.random(values.shape), -values)))


def table(kind, rows, rng):
    size = np.ceil(rng.lognormal(3, 1, rows)).astype(int)
    if kind == "proportions":
        return sw.Proportions(rng.binomial(size, truth := rng.beta(0.7, 6, rows)), size), truth
    if kind == "counts":
        return sw.Counts(rng.poisson(truth := rng.gamma(1, 2, rows))), truth
    truth = rng.standard_t(4, rows) * (rng.random(rows) < (0.3 if kind == "mostly null" else 1))
    se = (0.05 if kind == "precise" else 3) / np.sqrt(size)
    return sw.Estimates(truth + se * rng.normal(size=rows), se), truth


@pytest.mark.parametrize(("rows", "noise"), [(12, 1), (300, 1), (300, 1e-6), (20_000, 1), (20_000, 0.02)])
def test_against_every_pair_of_normal_posteriors(rows, noise):
    rng = np.random.default_rng(0)
    se = noise * rng.lognormal(0, 0.5, rows)
    fit = sw.shrink(sw.Estimates(rng.normal(0, 2, rows) + se * rng.normal(size=rows), se), "conjugate")
    (mean, sd), some = fit.posterior.moments, np.arange(0, rows, 1 + rows // 50)
    beaten = stats.norm.cdf((mean - mean[some, None]) / np.hypot(sd, sd[some, None]))
    assert_allclose(fit.ranks().expected()[some], 0.5 + beaten.sum(axis=1), atol=0.003 * rows)
    assert_allclose(fit.ranks().chance_of_beating(0), beaten[0], atol=0.015)


@pytest.mark.parametrize("lower_is_better", [False, True])
@pytest.mark.parametrize(
    ("kind", "family"),
    [("proportions", "conjugate"), ("counts", "npmle"), ("mostly null", "spike_slab"), ("t", "smooth")],
)
def test_against_draws_from_the_posteriors(kind, family, lower_is_better):
    rng = np.random.default_rng(0)
    fit = sw.shrink(table(kind, 40, rng)[0], family)
    ranks, values = fit.ranks(lower_is_better=lower_is_better), fit.posterior.sample(3000, rng)
    drawn = ranked(values := -values if lower_is_better else values, rng)
    assert_allclose(ranks.expected(), drawn.mean(axis=0), atol=4 * 12 / np.sqrt(3000))
    for k in (1, 5, 30):
        assert_allclose(ranks.chance_in_top(k), (drawn <= k).mean(axis=0), atol=0.05)
    assert_allclose(ranks.chance_of_beating(3), 0.5 + np.sign(values - values[:, [3]]).mean(axis=0) / 2, atol=0.05)
    best, worst = ranks.interval(0.9)
    assert ((best <= drawn) & (drawn <= worst)).mean(axis=0).min() > 0.86
    if family in ("conjugate", "smooth"):
        assert_allclose([best, worst], np.quantile(drawn, [0.028, 0.972], axis=0), atol=2.5)  # thinned tails


@pytest.mark.parametrize("kind", ["proportions", "counts", "mostly null", "t", "precise"])
@pytest.mark.parametrize(("rows", "tables"), [(50, 6), (8000, 1)])
def test_intervals_cover_the_true_ranks(kind, rows, tables):
    rng, covered = np.random.default_rng(0), []
    for _ in range(tables):
        observations, truth = table(kind, rows, rng)
        (best, worst), true_ranks = sw.shrink(observations).ranks().interval(0.9), ranked(truth, rng)
        covered.append((best <= true_ranks) & (true_ranks <= worst))
    assert np.mean(covered) >= 0.87


def test_sure_rows_get_their_plain_ranks_and_missing_ones_none():
    ranks = sw.shrink(sw.Estimates([3, np.nan, 9, 1, 5, 7], [1e-4, 1, 1e-4, 0, 1e-4, 1e-4])).ranks()
    plain = [4, np.nan, 1, 5, 3, 2]
    assert_allclose([ranks.expected(), *ranks.interval()], [plain] * 3, atol=0.01)
    assert_allclose(ranks.chance_in_top(2), [0, np.nan, 1, 0, 0, 1], atol=0.01)


def test_groups_are_ranked_apart():
    observations, by = table("t", 90, np.random.default_rng(0))[0], np.arange(90) % 3
    grouped = sw.shrink(observations, "conjugate", by=by).ranks()
    alone = sw.shrink(sw.Estimates(observations.value[1::3], observations.se[1::3]), "conjugate").ranks()
    assert_allclose(grouped.expected()[1::3], alone.expected(), atol=1e-6)
    assert_allclose(np.bincount(by, grouped.chance_in_top(4)), 4, atol=0.03)


def test_frequencies_stand_for_repeated_rows():
    events, frequencies = np.arange(8), np.array([60, 40, 20, 9, 5, 3, 1, 2])
    short = sw.shrink(sw.Counts(events), "conjugate", frequencies=frequencies).ranks()
    long = sw.shrink(sw.Counts(np.repeat(events, frequencies)), "conjugate").ranks()
    assert_allclose(np.repeat(short.expected(), frequencies), long.expected(), atol=0.2)
    assert_allclose(np.repeat(short.chance_in_top(5), frequencies), long.chance_in_top(5), atol=0.005)


def test_ratings_follow_their_score_and_ratios_their_logs():
    rng = np.random.default_rng(0)
    votes, logs = rng.integers(1, 400, 200), rng.normal(0, 2, 200)
    fit = sw.shrink(sw.Ratings([5, *rng.uniform(2, 4.5, 200)], [2, *votes]), "conjugate")
    assert stats.spearmanr(fit.ranks().expected(), -fit.score).statistic > 0.999
    assert fit.ranks().chance_in_top(10)[0] < 0.01 < fit.chance_above(4.5)[0]
    ratios = sw.Estimates.from_limits(*np.exp([logs, logs - 1.959964, logs + 1.959964]))
    assert_allclose(
        *(sw.shrink(each, "conjugate").ranks().expected() for each in (ratios, sw.Estimates(logs, 1))), atol=0.01
    )


def test_memory_is_linear_in_the_rows():
    ranks = sw.shrink(table("t", 200_000, np.random.default_rng(0))[0], "conjugate").ranks()
    tracemalloc.start()
    expected, chances, _ = ranks.expected(), ranks.chance_in_top(100), ranks.interval()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 400 * 200_000
    assert_allclose([expected.mean(), chances.sum()], [100_000.5, 100], rtol=0.002)


def test_bad_arguments():
    ranks = sw.shrink(sw.Counts([1, 5, np.nan])).ranks()
    assert_array_equal(ranks.chance_in_top(9), [1, 1, np.nan])
    for attempt in (
        lambda: ranks.chance_in_top(0),
        lambda: ranks.chance_of_beating(7),
        lambda: ranks.chance_of_beating(2),
    ):
        with pytest.raises(sw.InputError):
            attempt()
