import math

import numpy as np
import pytest
from scipy import integrate, special, stats

import shrinkwise as sw
from shrinkwise.distributions.mixture_posterior import MixturePosterior
from shrinkwise.distributions.quadrature import QuadraturePosterior

CHANCES = np.array([1e-6, 0.025, 0.3, 0.5, 0.9, 0.999])[:, None]


def by_density(prior):
    """The same prior in a form that is not recognised as conjugate."""
    return sw.priors.LogDensity(prior.logpdf, prior.support())


def assert_same(one, other, tolerance=1e-8):
    sd, t = one.sd(), one.quantile(CHANCES)
    assert (np.abs(other.mean() - one.mean()) <= tolerance * sd).all()
    np.testing.assert_allclose(other.sd(), sd, rtol=tolerance)
    np.testing.assert_allclose(other.cdf(t), one.cdf(t), atol=tolerance)
    np.testing.assert_allclose(other.sf(t), one.sf(t), atol=tolerance)
    np.testing.assert_allclose(other.pdf(t[1:-1]), one.pdf(t[1:-1]), rtol=10 * tolerance)
    assert (np.abs(other.quantile(CHANCES[1:-1]) - t[1:-1]) <= 10 * tolerance * sd).all()


CONJUGATE = {
    "normal": (sw.Estimates([0.3, -4, 250, np.nan], [1, 0.01, 5, 1]), stats.norm(1, 2)),
    "beta": (sw.Proportions([3, 0, 40, 0, 5e4], [40, 30, 40, 0, 1e6]), stats.beta(5, 95)),
    "beta with poles": (sw.Proportions([0, 7, 1], [12, 7, 3]), stats.beta(0.5, 0.5)),
    "gamma": (sw.Counts([0, 7, 12000], [2, 0.5, 100]), stats.gamma(2, scale=3)),
    "gamma with a pole": (sw.Counts([0, 1], [2, 1e6]), stats.gamma(0.1)),
    "pareto": (sw.Maxima([1, 7.5, 40], [3, 10, 5000]), stats.pareto(2.5, scale=2)),
    "ratios": (sw.Estimates.from_limits([2, 0.5], [1, 0.4], [4, 0.625], log=True), stats.lognorm(0.5)),
}


@pytest.mark.parametrize("case", CONJUGATE)
def test_closed_forms_and_quadrature_agree(case):
    observations, prior = CONJUGATE[case]
    closed, numerical = sw.update(observations, prior), sw.update(observations, by_density(prior))
    assert isinstance(closed, MixturePosterior)
    assert isinstance(numerical, QuadraturePosterior)
    assert_same(closed, numerical)
    assert (np.abs(numerical.mode() - closed.mode()) < 1e-5 * closed.sd()).all()


MIXTURES = {
    "normals": (sw.Estimates([0.1, 3, -8], 1), [stats.norm(0, 0.01), stats.norm(2, 4)]),
    "betas": (sw.Proportions([1, 18], 20), [stats.beta(2, 30), stats.beta(40, 10)]),
    "gammas": (sw.Counts([0, 9, 30]), [stats.gamma(2), stats.gamma(50, scale=0.4)]),
    "paretos": (sw.Maxima([0.5, 2, 9], 4), [stats.pareto(3), stats.pareto(1.5, scale=4)]),
}


@pytest.mark.parametrize("case", MIXTURES)
def test_mixtures_in_closed_form_agree_with_quadrature(case):
    observations, (one, other) = MIXTURES[case]
    closed = sw.update(observations, sw.priors.Mixture([one, other], [3, 1]))
    density = sw.priors.LogDensity(lambda t: np.logaddexp(one.logpdf(t) + np.log(3), other.logpdf(t)), one.support())
    assert isinstance(closed, MixturePosterior)
    assert_same(closed, sw.update(observations, density))


STEPS = {
    "estimates": (sw.Estimates([1, 9], 2), sw.Estimates([3, -1], 2), sw.Estimates([2, 4], 2**0.5)),
    "proportions": (sw.Proportions([1, 0], 9), sw.Proportions([4, 0], 11), sw.Proportions([5, 0], 20)),
    "counts": (sw.Counts([1, 30], 2), sw.Counts([4, 0], 3), sw.Counts([5, 30], 5)),
    "maxima": (sw.Maxima([3, 8], 2), sw.Maxima([5, 1], 4), sw.Maxima([5, 8], 6)),
    "ratings": tuple(sw.Ratings(m, v, bounds=(1, 5), vote_sd=1) for m, v in ((4.5, 10), (3, 5), (4, 15))),
}


@pytest.mark.parametrize(
    ("kind", "prior"),
    [
        ("estimates", stats.norm(0, 3)),
        ("estimates", stats.t(3)),
        ("estimates", sw.priors.Mixture([0, stats.norm(0, 3)])),
        ("estimates", sw.priors.Mixture([0, stats.cauchy()])),
        ("estimates", "flat"),
        ("proportions", sw.priors.Mixture([stats.beta(1, 9), stats.beta(5, 5)])),
        ("proportions", stats.triang(0.2)),
        ("proportions", "jeffreys"),
        ("counts", stats.gamma(2)),
        ("counts", stats.halfcauchy()),
        ("maxima", stats.pareto(2)),
        ("maxima", stats.lognorm(1)),
        ("ratings", stats.norm(3, 0.5)),
        ("ratings", "flat"),
    ],
)
def test_updating_in_steps_equals_updating_at_once(kind, prior):
    first, second, both = STEPS[kind]
    assert_same(sw.update(both, prior), sw.update(second, sw.update(first, prior)))


def quad_mean(density, low, high, points=None):
    options = {"points": points, "epsabs": 0, "epsrel": 1e-11, "limit": 300}
    return (
        integrate.quad(lambda t: t * density(t), low, high, **options)[0]
        / integrate.quad(density, low, high, **options)[0]
    )


@pytest.mark.parametrize(
    "prior",
    [
        stats.t(3, 1, 2),
        stats.laplace(0.4),
        stats.uniform(-1, 3),
        stats.gamma(2, loc=-1),
        stats.weibull_max(2, loc=2),
        stats.norm,
        stats.Normal(mu=1, sigma=2),
        stats.Uniform(a=-1, b=2),
        2 * stats.make_distribution(stats.gamma)(a=3) - 1,
        stats.truncate(stats.Normal(), lb=0.5),
        stats.Mixture([stats.Normal(mu=-1, sigma=0.5), stats.Uniform(a=0, b=2)], weights=[0.3, 0.7]),
        stats.rv_histogram(([1, 0, 3, 2], [-2, -1, 0, 1, 2]), density=False),
    ],
)
def test_any_scipy_distribution_is_a_prior(prior):
    expected = quad_mean(lambda t: prior.pdf(t) * math.exp(-((t - 1.3) ** 2) / 2), -10, 12, [-2, -1, 0, 0.4, 0.5, 1, 2])
    assert sw.update(sw.Estimates(1.3, 1), prior).mean() == pytest.approx(expected, abs=1e-8)


@pytest.mark.parametrize(
    "make", [lambda a: stats.uniform(a, 3), lambda a: stats.Uniform(a=a, b=a + 3), lambda a: stats.t(3, a)]
)
def test_a_prior_may_differ_between_units(make):
    starts, values = np.array([-2.0, 0, 5]), [0, 1, 2]
    alone = [sw.update(sw.Estimates(x, 1), make(a)).mean()[0] for a, x in zip(starts, values, strict=True)]
    np.testing.assert_allclose(sw.update(sw.Estimates(values, 1), make(starts)).mean(), alone, atol=1e-9)


def test_a_discrete_prior_is_summed():
    sizes = np.arange(30, 3000)
    chances = special.softmax(stats.poisson.logpmf(sizes, 80) + stats.binom.logpmf(30, sizes, 0.2))
    model = sw.Likelihood(lambda size: stats.binom.logpmf(30, size, 0.2), (0, np.inf))
    assert sw.update(model, stats.poisson(80)).mean() == pytest.approx(chances @ sizes)
    with pytest.raises(sw.InputError, match="reaches beyond"):
        sw.update(sw.Estimates(5000, 1), stats.poisson(3))


@pytest.mark.parametrize(
    ("place", "width"), [(1e6, 1e-6), (-3e9, 2), (0, 1e-30), (7e-20, 1e-22), (4e40, 1e38), (5, 1e9)]
)
@pytest.mark.parametrize("half_line", [False, True])
def test_a_single_peak_is_found_wherever_it_lies(place, width, half_line):
    support = (min(0, place - 50 * width), np.inf) if half_line else (-np.inf, np.inf)
    post = sw.update(sw.Likelihood(lambda t: -0.5 * ((t - place) / width) ** 2, support), "flat")
    assert abs(post.mean() - place) < 1e-3 * width
    assert post.sd() == pytest.approx(width, rel=1e-3, abs=0)
    assert abs(post.quantile(0.975) - place - 1.959964 * width) < 1e-3 * width


def test_cauchy_tails_have_quantiles_but_no_mean():
    post = sw.update(sw.Likelihood(lambda t: -math.log1p(((t - 1e4) / 3) ** 2)), "flat")
    q = np.array([1e-20, 1e-10, 1e-6, 0.1, 0.5, 0.999])
    np.testing.assert_allclose(post.quantile(q), stats.cauchy.ppf(q, 1e4, 3), rtol=1e-6)
    np.testing.assert_allclose(post.sf([1e5, 1e20]), stats.cauchy.sf([1e5, 1e20], 1e4, 3), rtol=1e-6)
    for ask in (post.mean, post.sd, lambda: post.expect(abs), lambda: post.decide(sw.losses.Squared())):
        with pytest.raises(sw.InputError, match="does not exist"):
            ask()
    with pytest.raises(sw.InputError, match="No action is best"):
        post.decide(lambda truth, action: (truth - action) ** 2)


def test_moments_exist_exactly_when_they_should():
    post = sw.update(sw.Estimates(3, 2, df=[1.2, 2, 2.5]), "flat")
    np.testing.assert_allclose(post.mean(), 3, rtol=1e-7)
    assert post[2].sd() == pytest.approx(2 * np.sqrt(5), rel=1e-7)
    with pytest.raises(sw.InputError, match="sd does not exist in 2 rows"):
        post.sd()
    pareto = sw.update(sw.Maxima(5, 1), "jeffreys")
    assert pareto.median() == pytest.approx(10)
    with pytest.raises(sw.InputError, match="mean does not exist"):
        pareto.mean()


@pytest.mark.parametrize(("a", "b"), [(0.01, 5), (5, 0.05), (0.1, 0.1)])
def test_poles_at_the_boundary(a, b):
    post = sw.update(sw.Likelihood(lambda p: (a - 1) * np.log(p) + (b - 1) * np.log1p(-p), (0, 1)), "flat")
    assert post.mean() == pytest.approx(a / (a + b), rel=1e-8)
    assert post.sd() == pytest.approx(stats.beta.std(a, b), rel=1e-7)
    t = np.array([1e-200, 1e-9, 0.3, 1 - 1e-9])
    np.testing.assert_allclose(post.cdf(t), stats.beta.cdf(t, a, b), atol=1e-8)


def test_a_pole_inside_the_support():
    post = sw.update(sw.Estimates(1, 1), lambda t: -0.5 * np.log(np.abs(t)))
    moments = [
        integrate.quad(lambda u, k=k: (u * abs(u)) ** k * math.exp(-((u * abs(u) - 1) ** 2) / 2), -4, 4)[0]
        for k in (0, 1)
    ]
    assert post.mean() == pytest.approx(moments[1] / moments[0], rel=1e-7)


@pytest.mark.parametrize("distance", [12, 1e3, 1e7])
def test_both_humps_of_a_prior_in_conflict_with_the_data(distance):
    post = sw.update(sw.Estimates(distance, 1, df=3), stats.t(3))
    assert post.cdf(distance / 2) == pytest.approx(0.5, abs=1e-8)
    assert post.mean() == pytest.approx(distance / 2, rel=1e-7)


def test_normal_tails_in_conflict_meet_between_prior_and_data():
    post = sw.update(sw.Likelihood(lambda t: -0.5 * (t - 400) ** 2), stats.norm())
    assert_same(sw.update(sw.Estimates(400, 1), stats.norm()), post)


def test_further_humps_are_found_and_the_search_can_be_extended():
    centres = np.array([-300, -2, 0.5, 7, 4000])
    modes = sw.Likelihood(lambda t: special.logsumexp(-0.5 * ((t - centres) / 0.05) ** 2))
    assert sw.update(modes, "flat").mean() == pytest.approx(centres.mean())

    def needle(t):
        return np.logaddexp(stats.norm.logpdf(t, 0, 100), stats.norm.logpdf(t, 123.456, 1e-3))

    assert sw.update(sw.Likelihood(needle, search=np.linspace(100, 150, 10_001)), "flat").mean() == pytest.approx(
        61.728
    )


def test_an_exact_estimate_keeps_its_value():
    post = sw.update(sw.Estimates([2.5, 0, 1], [0, 0, 1e-18], df=[3, np.inf, np.inf]), stats.t(3))
    np.testing.assert_allclose(post.mean(), [2.5, 0, 1], atol=1e-14)
    assert (post.sd() < 1e-14).all()


def test_a_formula_that_loses_its_digits_far_out_does_no_harm():
    counts = np.array([0, 3, 1, 9, 4, 0, 2, 6])[:, None]

    def negative_binomial(r):
        return (
            special.gammaln(counts + r) - special.gammaln(r) + r * np.log(r / (r + 3)) - counts * np.log(r + 3)
        ).sum(0)

    def density(u):
        return math.exp(negative_binomial(np.exp([u]))[0] + u) / (1 + math.exp(2 * u))

    below, above = (integrate.quad(density, *ends, epsabs=0, epsrel=1e-6)[0] for ends in ((-20, 0), (0, 16)))
    post = sw.update(sw.Likelihood(negative_binomial, (0, np.inf)), stats.halfcauchy())
    assert post.cdf(1) == pytest.approx(below / (below + above), rel=1e-5)


IMPROPER = {
    "no information": (sw.Likelihood(lambda t: 0.0), "flat"),
    "separation": (sw.Likelihood(lambda t: -np.logaddexp(0, -t)), "flat"),
    "separation that overflows": (sw.Likelihood(lambda t: t - np.log1p(np.exp(t))), "flat"),
    "separation in math": (sw.Likelihood(lambda t: t - math.log1p(math.exp(t))), "flat"),
    "growth": (sw.Likelihood(lambda t: t), "flat"),
    "haldane at 0": (sw.Proportions(0, 10), lambda p: -np.log(p * (1 - p))),
    "haldane at 1": (sw.Proportions([3, 10], 10), lambda p: -np.log(p * (1 - p))),
    "log-flat rate": (sw.Counts(0), lambda t: -np.log(t)),
    "harmonic tail": (sw.Likelihood(lambda t: -np.log(t), (1, np.inf)), "flat"),
    "slowest tail": (sw.Likelihood(lambda t: -np.log(t * np.log(t)), (2, np.inf)), "flat"),
    "inner pole": (sw.Estimates(1, 1), lambda t: -np.log(np.abs(t))),
    "inner pole off 0": (sw.Estimates(1, 1), lambda t: -2 * np.log(np.abs(t - 0.37))),
    "one draw": (sw.Maxima(3, 1), "flat"),
    "no exposure": (sw.Counts([1, 0], [1, 0]), "jeffreys"),
    "missing estimate": (sw.Estimates(np.nan, 1), "flat"),
}


@pytest.mark.parametrize("case", IMPROPER)
def test_an_improper_posterior_is_an_error(case):
    with pytest.raises(sw.InputError, match="improper"):
        sw.update(*IMPROPER[case])


def test_jeffreys_prior_from_the_fisher_information():
    model = sw.Likelihood(
        lambda p: 3 * math.log(p) + 7 * math.log1p(-p), (0, 1), fisher_information=lambda p: 1 / (p * (1 - p))
    )
    assert_same(sw.update(sw.Proportions(3, 10), "jeffreys"), sw.update(model, "jeffreys"))
    model = sw.Likelihood(lambda t: 4 * np.log(t) - 2 * t, (0, None), fisher_information=lambda t: 1 / t)
    assert_same(sw.update(sw.Counts(4, 2), "jeffreys"), sw.update(model, "jeffreys"))
    with pytest.raises(sw.InputError, match="fisher_information"):
        sw.update(sw.Likelihood(lambda t: -t * t), "jeffreys")


def test_many_units_agree_with_each_alone():
    rng = np.random.default_rng(0)
    value, se = 3 * rng.standard_t(2, 2500), np.exp(rng.normal(0, 1.5, 2500))
    post = sw.update(sw.Estimates(value, se), stats.t(3))
    for row in (0, 1023, 1024, 2499):
        x, s = value[row], se[row]
        density = lambda t, x=x, s=s: (1 + t * t / 3) ** -2 * math.exp(-0.5 * ((t - x) / s) ** 2)  # noqa: E731
        assert post.mean()[row] == pytest.approx(
            quad_mean(density, min(x, 0) - 10 * s, max(x, 0) + 10 * s, [0, x]), abs=1e-8
        )
    np.testing.assert_allclose(post.cdf(post.quantile(0.2)), 0.2, atol=1e-8)
    np.testing.assert_allclose(post[[2400, 5]].sd(), post.sd()[[2400, 5]])
