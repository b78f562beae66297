"""Nested and crossed groups, against the exact hierarchical posterior, published fits and simulated truth."""

import pickle
from datetime import date, timedelta

import numpy as np
import polars as pl
import pytest
from scipy import special, stats

import shrinkwise as sw
from shrinkwise.latent import fitting, solvers


def nested(rng, sds=(1, 0.7, 0.3), shape=(100, 5, 6), se=0.4):
    rows = np.arange(np.prod(shape))
    region, store = rows // (shape[1] * shape[2]), rows // shape[2]
    truth = sum(rng.normal(0, sd, codes[-1] + 1)[codes] for sd, codes in zip(sds, (region, store, rows), strict=True))
    columns = {"region": region, "store": store, "shelf": rng.integers(20, size=len(rows)), "truth": truth}
    return pl.DataFrame(columns | {"value": rng.normal(truth, se), "se": np.full(len(rows), se)})


def fitted(frame, family="auto", **options):
    return sw.shrink(sw.Estimates("value", "se"), family, data=frame, **options)


def spreads(fit):
    return dict(fit.summary().filter(term="spread").select("level", "estimate").rows())


def codes(fit):
    return [note.code for note in fit.notes]


@pytest.mark.parametrize(("groups", "tolerance"), [(["region", "store"], 0.06), (["store", "shelf"], 0.1)])
def test_normal_data_get_the_exact_hierarchical_posterior(groups, tolerance):
    frame = nested(np.random.default_rng(0), shape=(40, 5, 5))
    frame = frame.with_columns(pl.col("value", "truth") + pl.col("shelf").sin())
    fit = fitted(frame, "conjugate", groups=groups)
    effects, value = fit.prior.pooled.effects, frame["value"].to_numpy()
    prior = 1e4 + effects.variance * np.eye(len(frame))
    for factor in effects.factors:
        prior += factor.variances[-1] * np.equal.outer(*[frame[factor.name].to_numpy()] * 2)
    gain = np.linalg.solve(prior + 0.4**2 * np.eye(len(frame)), prior)
    sd = 0.4 * np.sqrt(gain.diagonal())
    # The fit also allows for doubt about the variances, which the exact answer takes as known. And it averages the
    # covariance of crossed effects over a level's rows.
    assert np.abs((fit.posterior.mean() - gain @ value) / sd).max() < tolerance
    np.testing.assert_allclose(fit.posterior.sd(), sd, rtol=0.02)


def test_both_solvers_give_one_fit(monkeypatch):
    frame = nested(np.random.default_rng(1))
    direct = fitted(frame, groups=["region", "store", "shelf"]).posterior
    monkeypatch.setattr(solvers.Solver, "suited", lambda design: solvers.Iterative)
    iterative = fitted(frame, groups=["region", "store", "shelf"]).posterior
    assert np.abs((iterative.mean() - direct.mean()) / direct.sd()).max() < 0.1
    np.testing.assert_allclose(iterative.sd(), direct.sd(), rtol=0.03)


def test_a_slope_that_varies_between_groups_agrees_with_glmer(data):
    frame = pl.read_csv(data / "structure/melanoma.csv")
    fit = sw.shrink(sw.Counts("deaths", "expected"), data=frame, covariates="uvb", groups=["nation", "region"])
    slope, sd = fit.summary().filter(term="uvb").select("estimate", "sd").row(0)
    assert slope == pytest.approx(-0.0335, abs=0.0114 / 3)
    assert sd == pytest.approx(0.0114, rel=0.1)


@pytest.mark.parametrize("option", ["groups", "covariates"])
def test_nested_variances(option):
    frame = nested(np.random.default_rng(2), shape=(400, 5, 6)).cast({"region": pl.String, "store": pl.String})
    found = spreads(fitted(frame, **{option: ["region", "store"]}))
    assert found == pytest.approx({"region": 1, "store": 0.7, "unit": 0.3}, rel=3 / np.sqrt(2 * 400))


def test_a_slope_on_thirteen_studies_covers():
    rng, covered = np.random.default_rng(3), []
    x, se = rng.normal(33, 14, 13), rng.lognormal(-1.3, 0.7, 13)
    for _ in range(300):
        value = rng.normal(0.25 - 0.029 * x, np.hypot(0.28, se))
        low, high = sw.shrink(sw.Estimates(value, se), covariates={"x": x}).summary().filter(term="x").row(0)[-2:]
        covered.append(low < -0.029 < high)
    assert np.mean(covered) >= 0.92


def test_a_new_row_in_a_group_of_two_gets_its_whole_weight():
    fit = fitted(nested(np.random.default_rng(4), (0, 1, 0.3), (1, 3000, 2), se=1), by="store")
    sds = spreads(fit)
    variance = sds["unit"] ** 2 + 1 / (1 / sds["store"] ** 2 + 2 / (1 + sds["unit"] ** 2))
    low, high = fit.predict(sw.Estimates([-0.5, 0.5], 1), by=[7, 7]).mean()
    assert high - low == pytest.approx(variance / (1 + variance), abs=0.01)
    assert high - low == pytest.approx(0.31, abs=0.03)


@pytest.mark.parametrize("option", ["by", "groups"])
def test_draws_of_group_means_cover(option):
    frame = nested(np.random.default_rng(5), (0, 1, 0.3), (1, 200, 5), se=1)
    draws = fitted(frame, **{option: "store"}).posterior.sample(1000, rng=np.random.default_rng(0))
    low, high = np.quantile(draws.reshape(1000, 200, 5).mean(axis=2), [0.05, 0.95], axis=0)
    truth = frame["truth"].to_numpy().reshape(200, 5).mean(axis=1)
    assert np.mean((low < truth) & (truth < high)) == pytest.approx(0.9, abs=3 * np.sqrt(0.09 / 200))


@pytest.mark.parametrize("rows", [99, 199])
def test_one_more_row_moves_no_group_by_a_jump(rows):
    rng = np.random.default_rng(6)
    group, se = np.append(np.arange(600) % 30, np.full(rows + 1, 30)), rng.lognormal(0, 0.3, 601 + rows)
    value = rng.normal(rng.normal(size=31)[group], np.hypot(1, se))
    value[-1] = value[600:-1].mean()
    before, after = (sw.shrink(sw.Estimates(value[:n], se[:n]), by=group[:n]).posterior for n in (-1, None))
    assert np.abs((after.mean()[:-1] - before.mean()) / before.sd()).max() < 0.06


@pytest.mark.parametrize("in_other_units", [False, True])
def test_groups_whose_spreads_differ_cover(in_other_units):
    rng, group = np.random.default_rng(7), np.arange(3000) // 10
    spread = np.where(group % 2, 0.3, 3)
    unit = spread if in_other_units else 1
    truth, se = rng.normal(unit * rng.normal(size=300)[group], spread), unit * rng.lognormal(0, 0.4, 3000)
    low, high = sw.shrink(sw.Estimates(rng.normal(truth, se), se), by=group).posterior.interval(0.9)
    assert all(((low < truth) & (truth < high))[spread == each].mean() > 0.86 for each in (0.3, 3))


def test_the_printed_prior_describes_the_rows_of_a_table_with_labels():
    rng, label = np.random.default_rng(8), np.arange(2000) % 4
    hits = rng.binomial(50, np.array([0.02, 0.1, 0.5, 0.65])[label])
    fit = sw.shrink(sw.Proportions(hits, 50), covariates={"tier": np.array(list("abcd"))[label]})
    centre = float(str(fit.prior).split("centre ")[1].split(",")[0])
    assert centre == pytest.approx(hits.mean() / 50, abs=0.05)


def test_several_columns_are_their_combination():
    frame = nested(np.random.default_rng(9), shape=(4, 5, 60))
    joined = frame.with_columns(both=pl.col("region") * 100 + pl.col("shelf"))
    for given, same in (({"by": ["region", "shelf"]}, "by"), ({"groups": [("region", "shelf")]}, "groups")):
        expected = fitted(joined, **{same: "both"}).posterior.mean()
        np.testing.assert_allclose(fitted(frame, **given).posterior.mean(), expected, atol=1e-6)


def test_forecasts_of_known_and_new_groups_cover_and_are_saved(tmp_path):
    frame = nested(np.random.default_rng(10), shape=(300, 4, 4)).with_row_index()
    is_new = (pl.col("index") % 4 == 0) | (pl.col("store") % 4 == 0)
    fit, new = fitted(frame.filter(~is_new), groups=["region", "store"]), frame.filter(is_new).drop("value")
    (low, high), truth = fit.forecast(new).interval(0.9), new["truth"].to_numpy()
    for rows in (known := new["store"].to_numpy() % 4 > 0, ~known):
        assert ((low < truth) & (truth < high))[rows].mean() == pytest.approx(0.9, abs=0.04)
    assert (high - low)[known].max() < (high - low)[~known].min()
    fit.save(tmp_path / "prior.json")
    loaded = sw.load(tmp_path / "prior.json")
    np.testing.assert_allclose(loaded.forecast(new).interval(0.9), (low, high), rtol=1e-9)
    assert loaded.summary().equals(fit.summary())


def test_idle_groups_get_notes_and_change_nothing():
    frame = nested(np.random.default_rng(11), shape=(10, 5, 6)).with_columns(
        one=pl.lit("a"), each=pl.int_range(pl.len()), twin=-pl.col("store")
    )
    fit = fitted(frame, groups=["one", "store", "each", "twin"])
    assert {"one_level", "level_a_row", "repeated_group"} <= set(codes(pickle.loads(pickle.dumps(fit))))
    np.testing.assert_allclose(fit.posterior.mean(), fitted(frame, groups="store").posterior.mean())


def test_a_missing_label_is_a_level():
    frame = nested(np.random.default_rng(12), shape=(10, 5, 6))
    fit = fitted(frame.with_columns(pl.col("store").replace(3, None)), groups="store")
    assert any("missing store" in note for note in fit.notes)
    np.testing.assert_allclose(fit.posterior.mean(), fitted(frame, groups="store").posterior.mean(), atol=1e-6)


def test_a_misspelt_column_gets_the_nearest_name():
    with pytest.raises(sw.InputError, match=r"regoin.*'region'"):
        fitted(nested(np.random.default_rng(13), shape=(3, 3, 3)), groups="regoin")


def test_a_fit_that_does_not_converge_says_so(monkeypatch):
    frame = nested(np.random.default_rng(14), shape=(10, 5, 6))
    assert "not_converged" not in codes(fitted(frame, groups="store"))
    monkeypatch.setattr(fitting, "MOST_ROUNDS", 2)
    assert "not_converged" in codes(fitted(frame, groups="store"))


@pytest.mark.parametrize("kind", [sw.Counts, sw.Proportions])
def test_the_forecast_for_a_new_group_is_the_mean_over_groups(kind):
    rng, group = np.random.default_rng(15), np.arange(4000) // 4
    truth = np.minimum(np.exp(-4.5 + 1.1 * stats.norm.ppf((group + 0.5) / 1000)), 1)
    fit = sw.shrink(kind(rng.binomial(400, truth), 400), groups={"store": group})
    assert fit.forecast({"store": [-1]}).mean() == pytest.approx(truth.mean(), rel=0.15)


def test_the_spread_of_units_with_two_trials_each():
    rng, group = np.random.default_rng(16), np.arange(20_000) // 100
    mean = special.expit(rng.normal(0, 0.3, 200))[group]
    fit = sw.shrink(sw.Proportions(rng.binomial(2, rng.beta(16 * mean, 16 * (1 - mean))), 2), groups={"store": group})
    assert spreads(fit)["unit"] == pytest.approx(np.sqrt(1 / 8 + 1 / 8), rel=0.15)


@pytest.mark.parametrize("dtype", [pl.Date, pl.Datetime("ns"), pl.String])
def test_a_date_is_one_label_in_any_type(dtype):
    frame = nested(np.random.default_rng(17), shape=(10, 2, 3))
    frame = frame.with_columns(day=pl.Series([date(2020, 1, 1) + timedelta(day) for day in frame["region"]]))
    fit = fitted(moments := frame.cast({"day": pl.Datetime("us")}), groups="day")
    np.testing.assert_array_equal(fit.forecast(frame.cast({"day": dtype})).mean(), fit.forecast(moments).mean())
    assert fit.summary()["level"][-1] == "2020-01-10"


@pytest.mark.parametrize("levels", [300, 2000])
def test_an_idle_factor_of_a_large_crossed_design_does_not_collapse(levels):
    rng, rows = np.random.default_rng(18), 30_000
    store, idle = rng.integers(3000, size=rows), rng.integers(levels, size=rows)
    value = rng.normal(rng.normal(size=3000)[store])
    summary = sw.shrink(sw.Estimates(value, 0.7), groups={"store": store, "idle": idle}).summary()
    low, high = summary.filter(term="spread", level="idle").row(0)[-2:]
    # A variance below the noise in a level's mean, over the root of the levels, cannot be ruled out.
    assert low < np.sqrt(levels / rows / np.sqrt(levels)) < high < 0.2
    assert summary.filter(term="idle")["sd"].log().std() < 0.04


def test_a_covariate_that_separates_the_outcomes_has_a_finite_slope():
    treated = np.arange(200) % 2
    hits = np.random.default_rng(19).binomial(20, 0.3 * treated)
    fit = sw.shrink(sw.Proportions(hits, 20), covariates={"treated": treated})
    slope, sd = fit.summary().filter(term="treated").select("estimate", "sd").row(0)
    assert slope > np.log(0.3 * 2000)
    assert sd < 20
