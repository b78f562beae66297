"""Every entry point honours each option of a kind of data, or refuses it with an InputError."""

import numpy as np
import pytest
from scipy import stats

import shrinkwise as sw
from shrinkwise.api.marginal import local_fdr_of, robbins_of, tweedie_of

pytestmark = pytest.mark.filterwarnings("ignore:The chains have not mixed")

RNG = np.random.default_rng(0)
EVENTS = 1 + RNG.poisson(RNG.gamma(4, 1, 300))
VALUE = RNG.normal(0, 1.5, 300)
REACH = stats.norm.ppf(0.975)
STARS = RNG.uniform(1, 5, 300)

COUNTS = sw.Counts(EVENTS, 20_000)
ESTIMATES = sw.Estimates(VALUE, 1)
RATINGS = sw.Ratings(STARS, 2, bounds=(1, 5), vote_sd=1)
CHANGED = "changed"
OPTIONS = {
    # The rows without the option, the rows with it, and what it does to an answer.
    "per": (COUNTS, sw.Counts(EVENTS, 20_000, per=1e5), lambda answer: 1e5 * answer),
    "within": (COUNTS, sw.Counts(EVENTS, 20_000, within=(1, EVENTS.max())), CHANGED),
    "cut successes": (sw.Proportions(EVENTS, 60), sw.Proportions(EVENTS, 60, within=(1, EVENTS.max())), CHANGED),
    "df": (ESTIMATES, sw.Estimates(VALUE, 1, df=2), CHANGED),
    "ratios": (ESTIMATES, sw.Estimates.from_limits(*np.exp([VALUE, VALUE - REACH, VALUE + REACH])), np.exp),
    "bounds": (RATINGS, sw.Ratings(STARS, 2, bounds=(0, 10), vote_sd=1), CHANGED),
    "vote_sd": (RATINGS, sw.Ratings(STARS, 2, bounds=(1, 5), vote_sd=2), CHANGED),
}


def fitted(rows):
    return sw.shrink(rows, "conjugate", moderate=False)


ENTRIES = {
    "shrink": lambda rows: fitted(rows).posterior.quantile(0.9),
    "flat": lambda rows: sw.update(rows, "flat").quantile(0.9),
    "jeffreys": lambda rows: sw.update(rows, "jeffreys").quantile(0.9),
    "fitted prior": lambda rows: sw.update(rows, fitted(rows).prior).quantile(0.9),
    "neyman": lambda rows: sw.neyman(rows).high,
    "gibbs": lambda rows: sw.gibbs(rows, chains=1, draws=50, warmup=20).posterior("truth").quantile(0.9),
    "robbins": lambda rows: robbins_of(fitted(rows), smooth=False),
    "tweedie": lambda rows: tweedie_of(fitted(rows))[0],
    "local_fdr": lambda rows: local_fdr_of(fitted(rows), "theoretical")[0],
}
REFUSED = {
    "jeffreys": {"within", "cut successes"},
    "neyman": {"within", "cut successes", "bounds", "vote_sd"},
    "gibbs": {"within", "cut successes", "bounds", "vote_sd"},
    "robbins": OPTIONS.keys() - {"per"},
    "tweedie": OPTIONS.keys() - {"df"},
    "local_fdr": OPTIONS.keys() - {"df", "ratios"},
}
UNMOVED = {
    ("flat", "within"),  # the prior is that of all units
    ("flat", "cut successes"),
    ("gibbs", "ratios"),  # the draws are of the logs, as its note says
    ("local_fdr", "ratios"),  # a chance has no scale
}
TAKE_PLAIN_VALUES = {
    "bootstrap": lambda rows: sw.bootstrap(rows, "mean"),
    "bootstrap of two": lambda rows: sw.bootstrap((rows, rows), "difference"),
    "compare": lambda rows: sw.compare(rows, "mean"),
    "neyman": lambda rows: sw.neyman(rows, "rate"),
    "normal": sw.MultivariateNormal.fit,
    "risk": lambda rows: sw.risk({"raw": lambda x: x}, [1.0], exposure=rows),
    "risk's truth": lambda rows: sw.risk({"raw": lambda x: x}, rows, se=1),
    "james_stein": lambda rows: sw.james_stein(rows, 1),
    "tweedie": sw.tweedie,
    "robbins": sw.robbins,
    "local_fdr": sw.local_fdr,
}


@pytest.mark.parametrize("option", OPTIONS)
@pytest.mark.parametrize("entry", ENTRIES)
def test_an_option_is_honoured_or_refused(entry, option):
    answer = ENTRIES[entry]
    plain, rows, effect = OPTIONS[option]
    if option in REFUSED.get(entry, ()):
        with pytest.raises(sw.InputError):
            answer(rows)
    elif (entry, option) in UNMOVED:
        np.testing.assert_allclose(answer(rows), answer(plain), rtol=1e-6)
    elif effect == CHANGED:
        assert not np.allclose(answer(rows), answer(plain), rtol=0.01, atol=0)
    else:
        np.testing.assert_allclose(answer(rows), effect(answer(plain)), rtol=1e-3)


@pytest.mark.parametrize("entry", TAKE_PLAIN_VALUES)
def test_a_method_for_plain_values_refuses_every_kind(entry):
    for _, rows, _ in OPTIONS.values():
        with pytest.raises(sw.InputError):
            TAKE_PLAIN_VALUES[entry](rows)


def test_rows_are_converted_to_the_units_of_a_fitted_prior():
    fit = fitted(OPTIONS["per"][1])
    np.testing.assert_allclose(sw.update(COUNTS, fit.prior).mean(), fit.posterior.mean())
