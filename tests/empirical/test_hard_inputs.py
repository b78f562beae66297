"""Ordinary inputs on which shrinkage tools tend to crash, hang or silently go wrong."""

import numpy as np
import pytest
from made_up import KINDS, made_up, observed
from scipy import stats

import shrinkwise as sw

FAMILIES = ["auto", "conjugate", "moments", "scale_mixture", "npmle", "smooth"]
every_family = pytest.mark.parametrize("family", FAMILIES)
every_kind = pytest.mark.parametrize("kind", KINDS)

rng = np.random.default_rng(1)
TRUTH, SE = rng.normal(0, 2, 1000), rng.uniform(0.5, 1.5, 1000)
VALUE = TRUTH + SE * rng.standard_normal(1000)


def base(family="auto", values=(), ses=()):
    """A thousand plain rows, and then any others."""
    return sw.shrink(sw.Estimates(np.append(VALUE, values), np.append(SE, ses)), family)


def says(fit, words):
    return any(words in note for note in fit.notes)


def assert_same_rows(fit, other, sds):
    ours, theirs = fit.posterior[:1000], other.posterior[:1000]
    assert np.mean(np.abs(ours.mean() - theirs.mean())) <= sds * np.mean(theirs.sd())


@every_family
def test_exact_rows_keep_their_value(family):
    fit = base(family, [3, -7, 5], [0, 0, 1e-17])
    table = fit.table()[-3:]
    assert table["shrunk"].to_list() == table["shrunk_low"].to_list() == [3, -7, 5]
    assert table["shrunk_sd"].to_list() == pytest.approx([0, 0, 1e-17], abs=1e-25)
    assert table["shrunk_note"].null_count() == table["shrunk_rank"].null_count() == 0
    assert_same_rows(fit, base(family), 1e-9)


@every_family
def test_rows_without_data_get_the_prior(family):
    fit = base(family, [3, np.nan, 3], [np.inf, 1, np.nan])
    table = fit.table()[-3:]
    assert table["shrunk"].to_numpy() == pytest.approx(fit.prior.mean()[0], abs=0.1)
    assert table["shrunk_sd"].to_numpy() == pytest.approx(fit.prior.sd()[0], rel=0.1)
    assert (table["shrunk_rank"].null_count(), table["shrunk_note"].null_count()) == (3, 0)
    assert_same_rows(fit, base(family), 1e-9)
    assert fit.log_likelihood == pytest.approx(base(family).log_likelihood)


def test_many_zeros_look_like_missing_cells():
    assert says(base("conjugate", np.zeros(30), np.zeros(30)), "missing cells")


@pytest.mark.parametrize("family", [name for name in FAMILIES if name != "moments"])
def test_errors_over_twelve_orders_of_magnitude(family):
    se = np.geomspace(1e-6, 1e6, 1000)
    value = TRUTH + se * np.random.default_rng(2).standard_normal(1000)
    fit = sw.shrink(sw.Estimates(value, se), family)
    assert fit.prior.sd() == pytest.approx(2, rel=0.15)
    assert np.abs(fit.posterior.mean()[se > 100]).max() < 0.5
    assert np.abs(fit.posterior.mean() - value)[se < 1e-3].max() < 0.01


def test_one_far_outlier_stays_and_spoils_nothing():
    fit = base("auto", [1e6], [1])
    assert fit.posterior.mean()[-1] == pytest.approx(1e6, abs=1)
    assert_same_rows(fit, base(), 0.02)


@every_family
@pytest.mark.parametrize(("times", "plus"), [(1e-8, 0), (1e8, 0), (1, 1e6), (-1, 0)])
def test_units_do_not_matter(family, times, plus):
    posterior, plain = (
        sw.shrink(sw.Estimates(VALUE * times + plus, SE * abs(times)), family).posterior,
        base(family).posterior,
    )
    np.testing.assert_allclose((posterior.mean() - plus) / times, plain.mean(), atol=2e-3)
    np.testing.assert_allclose(posterior.sd() / abs(times), plain.sd(), atol=2e-3)


@every_family
@every_kind
def test_order_does_not_matter(kind, family):
    frame, order = made_up(kind, 2000), np.random.default_rng(0).permutation(2000)
    plain, shuffled = (sw.shrink(observed(kind, rows), family).posterior for rows in (frame, frame[order]))
    np.testing.assert_allclose(shuffled.mean(), plain.mean()[order], atol=1e-4 * plain.sd().mean())


@every_family
def test_equal_values(family):
    posterior = sw.shrink(sw.Estimates(np.full(100, 7.0), 1), family).posterior
    assert posterior.mean() == pytest.approx(7, abs=1e-6)
    assert family != "auto" or (np.diff(posterior.interval(), axis=0) > 0.3).all()


@pytest.mark.parametrize("rows", [1, 2, 3])
@pytest.mark.parametrize(
    "make",
    [
        lambda n: sw.Estimates([1, 2, 6][:n], 1),
        lambda n: sw.Proportions([10, 14, 30][:n], 50),
        lambda n: sw.Counts([20, 25, 40][:n], 5),
        lambda n: sw.Ratings([3, 3.2, 4][:n], 20, bounds=(1, 5)),
    ],
)
def test_a_few_rows_are_hardly_shrunk(make, rows):
    observations = make(rows)
    fit, likelihoods = sw.shrink(observations), observations.likelihoods
    noise = np.sqrt(likelihoods.family.variance_function(likelihoods.raw) / likelihoods.precision)
    assert (np.abs(fit.posterior.mean() - observations.raw) < 0.1 * noise).all()
    assert fit.posterior.sd() == pytest.approx(noise, rel=0.06)
    assert says(fit, "Too few rows")
    for family in FAMILIES:
        assert np.isfinite(sw.shrink(observations, family).posterior.interval()).all()


def test_eight_schools():
    posterior = sw.shrink(sw.Estimates([28, 8, -3, 7, -1, 1, 18, 12], [15, 10, 16, 11, 9, 11, 10, 18])).posterior
    low, high = posterior.interval()
    assert 9 < posterior.mean()[0] < 13
    assert high[0] - low[0] > 20


def test_a_weak_prior_survives_binning():
    value = np.random.default_rng(0).normal(0, np.sqrt(1.03), 100_000)
    assert sw.shrink(sw.Estimates(value, 1), "conjugate").prior.sd() ** 2 == pytest.approx(value.var() - 1, rel=1e-3)


@every_family
def test_pure_noise(family):
    fit = sw.shrink(sw.Estimates(VALUE - TRUTH, SE), family)
    assert np.sqrt(np.mean(fit.posterior.mean() ** 2)) < 0.15
    assert says(fit, "No real differences")
    assert not says(base(family), "No real differences")


def test_limits_keep_their_own_level():
    observations = sw.Estimates.from_limits(VALUE, VALUE - 1.959964 * SE, VALUE + 1.959964 * SE)
    assert observations.se == pytest.approx(SE)
    table = sw.shrink(observations, "conjugate").table(level=0.9)
    assert (table["shrunk_high"] - table["shrunk"]).to_numpy() == pytest.approx(
        1.644854 * table["shrunk_sd"].to_numpy()
    )


@every_family
def test_ratios_are_shrunk_as_logs(family):
    ratios = (np.exp((VALUE + z * SE) / 4) for z in stats.norm.ppf([0.5, 0.025, 0.975]))
    fit, logs = sw.shrink(sw.Estimates.from_limits(*ratios), family), base(family).table()
    for column in ("shrunk", "shrunk_low", "shrunk_high"):
        assert np.mean(np.abs(4 * np.log(fit.table()[column].to_numpy()) - logs[column].to_numpy())) < 0.01
    assert says(fit, "ratios")


@every_family
def test_a_group_of_one_borrows_from_the_pool(family):
    fit = sw.shrink(sw.Estimates(np.append(VALUE, 8), np.append(SE, 3)), family, by=["a", "b"] * 500 + ["c"])
    assert 1 < fit.posterior.mean()[-1] < 5
    assert fit.posterior.sd()[-1] > 1


def test_samples_of_separate_posteriors_are_independent():
    first, second = (sw.shrink(sw.Estimates([1, 2], 1)).posterior.sample(4000)[:, 0] for _ in range(2))
    assert abs(np.corrcoef(first, second)[0, 1]) < 6 / np.sqrt(4000)


@every_family
def test_degrees_of_freedom(family):
    assert_same_rows(sw.shrink(sw.Estimates(VALUE, SE, np.inf), family), base(family), 0)
    assert np.isfinite(sw.shrink(sw.Estimates(np.append(VALUE[:200], 0), 1, 4), family).posterior.interval()).all()


def test_a_selected_table_is_noticed():
    winners = VALUE / SE > 1.96
    assert says(sw.shrink(sw.Estimates(VALUE[winners], SE[winners])), "winner's curse")
    assert not says(base(), "selected")


@pytest.mark.parametrize("trials", [np.full(300, 80), np.random.default_rng(0).integers(50, 500, 300)])
def test_an_se_computed_from_the_value_is_no_trend(trials):
    rng = np.random.default_rng(3)
    rate = rng.binomial(trials, rng.beta(8, 32, 300)) / trials
    fit = sw.shrink(sw.Estimates(rate, np.sqrt(rate * (1 - rate) / trials)))
    assert says(fit, "proportions")
    assert np.ptp(fit.prior.at(size=[0.01, 0.06]).mean()) == 0


def test_rounded_values_do_not_pass_for_a_source_of_the_se():
    order = np.argsort(SE)
    assert not says(sw.shrink(sw.Estimates(VALUE.round()[order], SE[order])), "computed from the values")


@every_family
def test_less_spread_than_noise(family):
    for observations, centre in ((sw.Proportions([10] * 50, 20), 0.5), (sw.Counts([4, 5, 6] * 17), 5)):
        fit = sw.shrink(observations, family)
        assert fit.posterior.mean() == pytest.approx(centre, rel=0.02)
        assert says(fit, "no spread")


@every_family
def test_nothing_but_zeros(family):
    for observations, most in ((sw.Proportions([0] * 50, 20), 0.003), (sw.Counts([0] * 50), 0.06)):
        posterior = sw.shrink(observations, family).posterior
        assert (posterior.mean() <= most).all()
        assert (posterior.interval()[1] > (most / 30 if family == "auto" else 0)).all()


@every_family
@pytest.mark.parametrize("kind", ["proportions", "counts", "ratings"])
def test_rows_of_size_zero_get_the_prior_of_the_smallest(kind, family):
    first, second = (np.append(column, 0) for column in made_up(kind, 300)[:, :2].to_numpy().T)
    fit = sw.shrink(KINDS[kind](first, second), family, size_trend=True)
    assert fit.posterior.mean()[-1] == pytest.approx(fit.prior.at(size=second[:-1].min()).mean()[0])
    assert fit.table()["shrunk_note"][-1].endswith("given the prior")


@every_family
def test_a_billion_trials(family):
    rate = np.random.default_rng(0).beta(2, 8, 200)
    posterior = sw.shrink(sw.Proportions(np.round(rate * 1e9), 1e9), family).posterior
    np.testing.assert_allclose([posterior.mean(), *posterior.interval()], np.tile(rate, (3, 1)), atol=1e-4)


@every_family
def test_the_unit_of_exposure_does_not_matter(family):
    events, exposure = made_up("counts", 500)[:, :2].to_numpy().T
    plain, scaled = (sw.shrink(sw.Counts(events, exposure * times), family).posterior.mean() for times in (1, 1e6))
    np.testing.assert_allclose(scaled * 1e6, plain, rtol=1e-3)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (
            lambda: sw.Proportions([1, 12], [5, 9]),
            r"'successes' exceeds 'trials' in 1 row \(first: row 2, 12 > 9\).*swapped",
        ),
        (lambda: sw.Counts([1, -2]), "'events' is negative.*row 2"),
        (lambda: sw.Counts([1, 2], [1, 0]), "'events' has events where 'exposure' is 0.*row 2"),
        (lambda: sw.Estimates([1, 2], [1, -1]), "'se' is negative.*row 2"),
        (lambda: sw.Estimates([1, 2], [1, 1, 1]), "differ in length"),
        (lambda: sw.Estimates([1, "x"], 1), "'value' holds.*row 2, 'x'"),
        (lambda: sw.Ratings([3, 7], 5, bounds=(1, 5)), "'mean' is outside the bounds 1 to 5.*row 2"),
        (lambda: sw.shrink(sw.Estimates([], [])), "nothing to learn"),
        (lambda: sw.shrink([1, 2]), "Say what the numbers are"),
        (lambda: sw.shrink(sw.Counts([1, 2]), "normal"), "no family 'normal'"),
        (lambda: sw.shrink(sw.Counts([1, 2]), by=["a"]), "'by' has 1 row"),
        (lambda: sw.shrink(sw.Counts([1, 2]), frequencies=[1, -1]), "'frequencies' is negative"),
    ],
)
def test_bad_input_is_named(make, message):
    with pytest.raises(sw.InputError, match=message):
        make()


@pytest.mark.parametrize("family", ["npmle", "scale_mixture"])
@pytest.mark.parametrize("rows", [50, 5000])
def test_flexible_families_fit_no_worse_than_one_component(family, rows):
    rng = np.random.default_rng(rows)
    size = np.ceil(rng.lognormal(3, 2, rows))
    for observations in (
        sw.Estimates(rng.normal(0, np.sqrt(1 + 9 / size)), 3 / np.sqrt(size)),
        sw.Proportions(stats.betabinom.rvs(size.astype(int), 3, 9, random_state=rng), size),
        sw.Counts(rng.poisson(size * rng.gamma(4, 0.1, rows)), size),
    ):
        assert (
            sw.shrink(observations, family).log_likelihood
            > sw.shrink(observations, "conjugate").log_likelihood - 1e-5 * rows
        )


@every_family
@pytest.mark.parametrize(
    ("centre", "top", "means", "votes"), [(6, 10, [10, 9.2], [300, 500_000]), (3.8, 5, [5, 4.5], [1, 20])]
)
def test_more_votes_outrank_a_perfect_score(family, centre, top, means, votes):
    rng = np.random.default_rng(0)
    catalogue = np.clip(rng.normal(centre, top / 10, 3000), 1, top), np.ceil(rng.lognormal(3.5, 1.5, 3000))
    table = sw.shrink(sw.Ratings(np.append(catalogue[0], means), np.append(catalogue[1], votes)), family).table()
    assert table["shrunk_rank"][-1] < table["shrunk_rank"][-2]
    assert table["shrunk_low"].min() >= 1
    assert table["shrunk_high"].max() <= top


def test_single_and_identical_votes_have_noise():
    ratings = sw.Ratings.from_votes([*"abcdefgg", *"hhhh"], [5, 1, 4, 3, 5, 2, 5, 5, 3, 3, 3, 3])
    for observations in (ratings, sw.Ratings.from_votes([*"aba"], [1, 5, 4])):
        low, high = sw.shrink(observations).posterior.interval()
        assert (high - low > 0.3).all()
