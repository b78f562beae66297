"""Tweedie, Robbins and local fdr. The figures of locfdr 1.1-8 come from benchmarks/peers/locfdr.R."""

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import shrinkwise as sw

CLAIMS, POLICIES = np.arange(8), np.array([7840, 1317, 239, 42, 14, 4, 4, 1])  # Thyrion 1960


@pytest.fixture(scope="module")
def prostate(data):
    return pl.read_csv(data / "prostate_z.csv")["z"].to_numpy()


def two_groups(rows, seed=0):
    """z-values of which a tenth have effects of sd 3, with their exact local fdr."""
    rng = np.random.default_rng(seed)
    z = (rng.random(rows) < 0.1) * rng.normal(0, 3, rows) + rng.normal(size=rows)
    null = 0.9 * stats.norm.pdf(z)
    return z, null / (null + 0.1 * stats.norm.pdf(z, 0, np.sqrt(10)))


def test_gene_610_and_the_flat_part_of_the_curve(prostate):
    estimates, flat = sw.tweedie(prostate), np.abs(prostate) < 2
    assert prostate[609] == pytest.approx(5.29, abs=0.005)
    assert estimates[609] == pytest.approx(4.07, abs=0.05)
    assert flat.mean() == pytest.approx(0.93, abs=0.005)
    assert np.abs(estimates[flat]).max() < 0.5
    assert sw.tweedie(prostate, spline_df=7)[609] == pytest.approx(3.7, abs=0.1)


@pytest.mark.parametrize(
    ("file", "null", "mean", "sd", "share", "found"),
    [
        ("prostate_z", "theoretical", 0, 1, 0.932, 54),
        ("prostate_z", "empirical", 0.003, 1.087, 0.998, 19),
        ("hiv_z", "empirical", -0.116, 0.754, 0.934, 160),
    ],
)
def test_beside_locfdr(data, file, null, mean, sd, share, found):
    result = sw.local_fdr(pl.read_csv(data / f"{file}.csv")["z"], null=null)
    assert_allclose([result.null_mean, result.null_sd, result.null_share], [mean, sd, share], atol=0.01)
    assert (result.fdr < 0.2).sum() == pytest.approx(found, rel=0.15)


def test_tweedie_under_a_normal_prior():
    z, at = np.random.default_rng(0).normal(1, 2, 200_000), np.linspace(-3, 5, 9)
    mean, variance = sw.tweedie(z, at=at, variance=True)
    assert_allclose(mean, 1 + 0.75 * (at - 1), atol=0.03)
    assert_allclose(variance, 0.75, atol=0.04)


def test_interpolated_curves_agree_with_direct_ones():
    z = np.append(two_groups(40_000)[0], [np.nan, 60])
    assert_allclose(sw.tweedie(z)[-500:], sw.tweedie(z, at=z[-500:]), atol=1e-5)


def test_strays_keep_their_value_and_move_no_other_row():
    z = np.random.default_rng(0).normal(0, 1.5, 2000)
    strays = np.array([41, -41, 1e6, np.inf, np.nan])
    estimates, rates = sw.tweedie(np.append(z, strays)), sw.local_fdr(np.append(z, strays))
    assert_allclose(estimates[-5:], strays, atol=0.3)
    assert_allclose(estimates[:-5], sw.tweedie(z), atol=0.1)
    assert_allclose([rates.fdr[-5:], rates.tail_fdr[-5:]], [[0, 0, 0, 0, np.nan]] * 2, atol=1e-100)


def test_local_fdr_is_near_the_exact_one():
    z, exact = two_groups(100_000)
    result, tail = sw.local_fdr(z), exact < 0.5
    assert np.abs(result.fdr - exact)[tail].max() < 0.05
    beyond = z >= z[(row := np.abs(z - 3).argmin())]
    assert result.tail_fdr[row] == pytest.approx(exact[beyond].mean(), abs=0.015)
    assert_allclose(sw.local_fdr(-z).fdr, result.fdr, atol=0.002)


def test_an_empirical_or_stated_null_undoes_a_shift_and_a_stretch():
    z = 0.3 + 0.8 * two_groups(30_000)[0]
    empirical = sw.local_fdr(z, null="empirical")
    assert_allclose([empirical.null_mean, empirical.null_sd], [0.3, 0.8], atol=0.03)
    assert_allclose(sw.local_fdr(z, null=(0.3, 0.8)).fdr, sw.local_fdr((z - 0.3) / 0.8).fdr, atol=0.05)
    assert "use the empirical null" in sw.local_fdr(z).notes[0]


@pytest.mark.parametrize("null", ["theoretical", "empirical"])
@pytest.mark.parametrize("shape", ["mostly real", "two humps"])
def test_an_empirical_null_that_cannot_be_identified(shape, null):
    rng = np.random.default_rng(1)
    if shape == "mostly real":
        z = (rng.random(5000) < 0.9) * rng.normal(0, 2, 5000) + rng.normal(size=5000)
    else:
        z = rng.choice([-1, 1], 5000) + rng.normal(0, 0.5, 5000)
    result = sw.local_fdr(z, null=null)
    assert "cannot be identified" in result.notes[0]
    assert result.null_share < 0.6
    assert ((result.fdr >= 0) & (result.fdr <= 1)).all()


@pytest.mark.parametrize(
    ("z", "options", "message"),
    [
        (np.arange(5), {}, "at least 30"),
        (np.zeros(100), {}, "missing value"),
        (np.linspace(0, 1, 100), {}, "p-values"),
        (np.linspace(-3, 3, 100), {"null": "emp"}, "'null' must be"),
        (np.linspace(-3, 3, 100), {"spline_df": 0}, "'spline_df'"),
    ],
)
def test_bad_z_values(z, options, message):
    with pytest.raises(sw.InputError, match=message):
        sw.local_fdr(z, **options)


def test_robbins_on_insurance_claims():
    estimates = sw.robbins(CLAIMS, frequencies=POLICIES)
    assert_allclose(estimates[:7], [0.168, 0.363, 0.527, 1.33, 1.43, 6.00, 1.75], rtol=0.003)
    assert estimates[7] == sw.robbins(CLAIMS, frequencies=POLICIES, smooth=True)[7] > 1
    rows = np.append(np.repeat(CLAIMS, POLICIES), np.nan)
    assert_allclose(sw.robbins(rows), np.append(np.repeat(estimates, POLICIES), np.nan))


@pytest.mark.parametrize(("shape", "scale"), [(0.5, 2), (3, 1), (50, 4)])
def test_smoothed_robbins_under_a_gamma_prior(shape, scale):
    rng = np.random.default_rng(0)
    counts = rng.poisson(rng.gamma(shape, scale, 20_000))
    exact = stats.gamma(shape + counts, scale=scale / (1 + scale))
    assert np.mean(((sw.robbins(counts, smooth=True) - exact.mean()) / exact.std()) ** 2) < 0.01


def test_robbins_on_odd_tables():
    assert_allclose(sw.robbins([0] * 9), 0)
    assert_allclose(sw.robbins([4]), 4)
    assert sw.robbins([0, 1, 1, 2, 3, 1e9], smooth=True)[-1] == 1e9
    with pytest.raises(sw.InputError, match="whole number"):
        sw.robbins([1, 2.5])
