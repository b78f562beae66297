import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

import shrinkwise as sw

FAMILIES = ["auto", "conjugate", "moments", "scale_mixture", "npmle", "smooth", "log_spline", "spike_slab"]
SHAPES = {
    "heavy tails": lambda rng, n: (rng.random(n) < 0.2) * 1.5 * rng.standard_t(5, n),
    "a tenth positive": lambda rng, n: (rng.random(n) < 0.1) * rng.exponential(3, n),
    "two humps": lambda rng, n: (rng.random(n) < 0.5) * rng.choice([-2.5, 2.5], n),
    "one small effect": lambda rng, n: (rng.random(n) < 0.3) * 1.5,
    "no nulls": lambda rng, n: rng.normal(size=n),
}


def signs_of(observations, null=None, **options):
    return sw.shrink(observations, "moments", **options).signs(null=null)


def error_share(signs, away):
    listed = signs.discoveries(0.1)
    return (signs.sign != np.sign(away))[listed].sum() / max(listed.sum(), 1)


def noisy(truth, rng):
    se = rng.lognormal(0, 0.5, len(truth))
    return sw.Estimates(truth + se * rng.normal(size=len(truth)), se)


@pytest.mark.parametrize("shape", SHAPES)
def test_lists_keep_their_error_rate(shape):
    rng = np.random.default_rng(0)
    runs = [(signs_of(noisy(truth, rng)), truth) for truth in (SHAPES[shape](rng, 3000) for _ in range(10))]
    assert np.mean([error_share(*run) for run in runs]) <= 0.12
    assert min(signs.discoveries(0.1).sum() for signs, _ in runs) > 80


@pytest.mark.parametrize("kind", ["proportions", "counts", "ratings", "ratios", "student"])
def test_every_kind_of_data_keeps_its_error_rate(kind):
    rng, shares = np.random.default_rng(0), []
    for _ in range(4):
        size, away = rng.integers(5, 200, 3000), (rng.random(3000) < 0.25) * rng.uniform(-0.15, 0.4, 3000)
        se = 0.5 / np.sqrt(size)
        value = away + se * rng.normal(size=3000)
        observations, null = {
            "proportions": (sw.Proportions(rng.binomial(size, 0.2 + away), size), 0.2),
            "counts": (sw.Counts(rng.poisson(size * (0.2 + away)), size), 0.2),
            "ratings": (sw.Ratings(3 + value, size, vote_sd=0.5), 3),
            "ratios": (
                sw.Estimates.from_limits(*np.exp([value, value - 1.96 * se, value + 1.96 * se]), log=True),
                None,
            ),
            "student": (sw.Estimates(away / se + rng.standard_t(6, 3000), 1, 6), None),
        }[kind]
        shares.append(error_share(signs_of(observations, null), away))
    assert 0.06 < np.mean(shares) <= 0.12


@pytest.mark.parametrize("case", ["few rows", "many rows", "groups", "student", "counts"])
def test_pure_noise_gives_an_empty_list(case):
    rng = np.random.default_rng(0)
    draw = {
        "few rows": lambda: signs_of(noisy(np.zeros(25), rng)),
        "many rows": lambda: signs_of(noisy(np.zeros(2000), rng)),
        "groups": lambda: signs_of(noisy(np.zeros(200), rng), by=np.arange(200) % 8),
        "student": lambda: signs_of(sw.Estimates(rng.standard_t(4, 300), 1, 4)),
        "counts": lambda: signs_of(sw.Counts(rng.poisson(3, 500), 3), null=1),
    }[case]
    assert sum(draw().discoveries(0.1).any() for _ in range(40)) <= 4


def test_the_family_of_the_estimates_does_not_matter():
    rng = np.random.default_rng(1)
    observations = noisy(truth := SHAPES["a tenth positive"](rng, 1400), rng)
    lists = [sw.shrink(observations, family).discoveries(0.1) for family in FAMILIES]
    assert_array_equal(lists, [lists[0]] * len(lists))
    assert np.mean(truth[lists[0]] == 0) < 0.1 + 2 * 0.3 / np.sqrt(lists[0].sum())


def test_rates_are_near_those_of_the_known_prior():
    rng = np.random.default_rng(0)
    z = (rng.random(50_000) < 0.2) * rng.normal(0, 3, 50_000) + rng.normal(size=50_000)
    null, slab = 0.8 * stats.norm.pdf(z), 0.2 * stats.norm.pdf(z, 0, np.sqrt(10))
    exact = (null + slab * stats.norm.sf(np.abs(z) * np.sqrt(0.9))) / (null + slab)
    assert np.abs(signs_of(sw.Estimates(z, 1)).false_sign_rate - exact)[exact < 0.3].max() < 0.04


def test_huge_z_values_have_tiny_rates_on_both_sides():
    z = np.append(np.random.default_rng(1).normal(0, 2.2, 1000), [10, 20, 41, -10, -20, -41])
    up, down = signs_of(sw.Estimates(z, 1)), signs_of(sw.Estimates(-z, 1))
    assert (up.false_sign_rate[-6:] < [1e-12, 1e-60, 1e-200] * 2).all()
    assert (up.false_sign_rate[-6:] > 0).all()
    assert_allclose(np.log(up.false_sign_rate), np.log(down.false_sign_rate), atol=0.01)
    assert_array_equal(up.sign, -down.sign)


def test_the_list_is_the_largest_within_the_rate():
    rng = np.random.default_rng(0)
    signs = signs_of(noisy(SHAPES["two humps"](rng, 500), rng))
    means = np.sort(signs.false_sign_rate).cumsum() / np.arange(1, 501)
    assert_allclose(np.sort(signs.s_value), means, atol=1e-4)
    assert signs.discoveries(0.05).sum() == (means <= 0.05).sum()


def test_frequencies_stand_for_repeated_rows():
    events, frequencies = np.arange(12), np.array([300, 310, 170, 80, 40, 30, 25, 20, 12, 8, 0, 2])
    table = signs_of(sw.Counts(events), 1, frequencies=frequencies)
    rows = signs_of(sw.Counts(np.repeat(events, frequencies)), 1)
    assert_allclose(np.repeat(table.s_value, frequencies), rows.s_value, atol=0.005)


def test_missing_and_exact_rows():
    z = np.random.default_rng(0).normal(0, 2, 200)
    signs = signs_of(sw.Estimates([np.nan, 5, -1, 0, *z], [1, np.inf, 0, 0, *np.ones(200)]))
    assert_array_equal(signs.false_sign_rate[:4], [np.nan, np.nan, 0, 1])
    assert_array_equal(signs.discoveries()[:4], [False, False, True, False])
    assert_allclose(signs.false_sign_rate[4:], signs_of(sw.Estimates(z, 1)).false_sign_rate)


@pytest.mark.parametrize("told_apart_by", ["group", "size"])
def test_null_rows_do_not_borrow_from_real_ones(told_apart_by):
    rng, real = np.random.default_rng(0), np.arange(4000) < 2000
    se = np.where(real, 1, 1 if told_apart_by == "group" else 1.3)
    observations = sw.Estimates(real * 2.5 + se * rng.normal(size=4000), se)
    signs = signs_of(observations, by=real if told_apart_by == "group" else None)
    assert signs.false_sign_rate[~real].min() > 0.3
    assert np.median(signs.false_sign_rate[real]) < 0.05


def test_the_null_is_checked():
    fit = sw.shrink(sw.Proportions([1, 2, 3], 10))
    with pytest.raises(sw.InputError, match="State 'null'"):
        fit.discoveries()
    with pytest.raises(sw.InputError, match="percentage"):
        fit.discoveries(null=25)
