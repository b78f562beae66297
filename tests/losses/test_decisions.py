import math
from functools import cache
from itertools import pairwise

import numpy as np
import pytest
from scipy import integrate, stats

import shrinkwise as sw
from shrinkwise.distributions.draws import Draws
from shrinkwise.losses import Absolute, Linear, Linex, Squared, ZeroOne

TWO_NORMALS = sw.priors.Mixture([stats.norm(-3, 0.3), stats.norm(4, 1.5)], [0.35, 0.65])


def fitted(observations, family, rows=3):
    return sw.shrink(observations, family=family).posterior[:rows]


def estimates():
    rng = np.random.default_rng(0)
    return sw.Estimates(rng.choice([-2, 0, 3], 300) + rng.normal(size=300), 1)


def proportions():
    rng = np.random.default_rng(0)
    return sw.Proportions(rng.binomial(25, rng.beta(2, 5, 200)), 25)


SMOOTH = {
    "normal": lambda: sw.update(sw.Estimates([1, -20], [1, 0.1]), stats.norm(0, 2)),
    "beta": lambda: sw.update(sw.Proportions([3, 0, 30], [40, 5, 30]), "jeffreys"),
    "gamma": lambda: sw.update(sw.Counts([0, 4, 900], [1, 2, 3]), stats.gamma(1.5)),
    "student prior": lambda: sw.update(sw.Estimates([0.5, 6], 1.5), stats.t(3)),
    "two humps": lambda: sw.update(sw.Estimates([0.1, -1], 6), TWO_NORMALS),
    "conflict": lambda: sw.update(sw.Likelihood(lambda t: -np.log1p((t - 9) ** 2) - t * t / 200), stats.t(1.2)),
    "fitted estimates": lambda: fitted(estimates(), "smooth"),
    "fitted proportions": lambda: fitted(proportions(), "conjugate"),
}
LUMPY = {
    "spike and slab": lambda: sw.update(sw.Estimates([1, 2.5], 1), sw.priors.Mixture([0, stats.t(4, 0, 3)])),
    "npmle": lambda: fitted(estimates(), "npmle"),
    "auto": lambda: fitted(estimates(), "auto"),
    "next count": lambda: sw.update(sw.Counts([12, 0], 3), stats.gamma(2)).predictive(exposure=2),
}


@cache
def made(case):
    return {**SMOOTH, **LUMPY}[case]()


def built_in(sd):
    return [Squared(), Absolute(), Linear(too_low=9, too_high=1), Linex(0.8 / sd), Linex(-0.3 / sd), ZeroOne(0.3 * sd)]


@pytest.mark.parametrize("case", SMOOTH)
def test_a_plain_function_gives_the_action_of_its_built_in_twin(case):
    post = made(case)
    sd = post.sd()
    for loss in [*built_in(sd.max())[:-1], ZeroOne(0.3 * sd.min()), ZeroOne(0.02 * sd.min())]:
        action = post.decide(loss)
        assert (abs(post.decide(loss.__call__) - action) < 1e-4 * sd).all(), loss
        np.testing.assert_allclose(
            post.expected_loss(action, loss.__call__), post.expected_loss(action, loss), rtol=1e-7
        )


def awkward(sd):
    return [
        lambda t, a: np.minimum(((t - a) / sd) ** 2, 0.5),
        lambda t, a: np.sqrt(np.abs(t - a)),
        lambda t, a: np.where(a < t, 2 + (t - a) / sd, 0.3 * (a - t) / sd),
        lambda t, a: ((t - a) / sd) ** 2 + np.sin(5 * a / sd),
    ]


@pytest.mark.parametrize("case", [*SMOOTH, *LUMPY])
def test_no_point_of_a_fine_grid_beats_the_action(case):
    post = made(case)[-1]
    sd = post.sd()[0]
    grid = np.linspace(post.quantile(0.001) - sd, post.quantile(0.999) + sd, 401)
    for loss in [*built_in(sd), *awkward(sd), ZeroOne(1.1 * sd).__call__]:
        least = post.expected_loss(post.decide(loss), loss)
        assert least <= post.expected_loss(grid, loss).min() + 1e-8 * (1 + abs(least)), loss


def test_the_coarser_scan_of_a_large_table_finds_the_best_of_two_humps():
    rng, units = np.random.default_rng(0), 1400
    modes = [stats.norm(rng.normal(0, 3, units), np.exp(rng.normal(-0.7, 0.8, units))) for _ in range(2)]
    post, loss = sw.update(sw.Estimates(rng.normal(0, 2, units), 4), sw.priors.Mixture(modes)), ZeroOne(2.5)
    grid = post.mean() + post.sd() * np.linspace(-3.5, 3.5, 301)[:, None]
    assert (post.expected_loss(post.decide(loss), loss) <= post.expected_loss(grid, loss).min(axis=0) + 1e-8).all()


def test_known_actions():
    post = sw.update(sw.Counts(7, 2), stats.gamma(3))
    exact = stats.gamma(10, scale=1 / 3)
    assert post.decide(Squared()) == pytest.approx(exact.mean())
    assert post.decide(Absolute()) == pytest.approx(exact.median())
    assert post.decide(ZeroOne()) == pytest.approx(3)
    assert post.decide(Linear(too_low=9, too_high=1)) == pytest.approx(exact.ppf(0.9))
    assert post.decide(Linex(2)) == pytest.approx(5 * np.log1p(2 / 3))
    centre = post.decide(ZeroOne(window=0.5))
    assert exact.pdf(centre - 0.5) == pytest.approx(exact.pdf(centre + 0.5), rel=1e-5)
    assert post.decide(lambda t, a: (a - t) ** 2 / t) == pytest.approx(3, rel=1e-5)  # 1 / E(1 / theta)
    assert post.decide(lambda t, a: a / t - math.log(a / t) - 1) == pytest.approx(3, rel=1e-5)
    assert post.decide(lambda t, a: (a - 1000 * t) ** 2) == pytest.approx(1000 * exact.mean(), rel=1e-6)


@pytest.mark.parametrize(
    ("post", "exact"),
    [
        (sw.priors.Normal(1, 2), stats.norm(1, 2)),
        (sw.priors.Beta(0.5, 4), stats.beta(0.5, 4)),
        (sw.priors.Gamma(3, rate=2), stats.gamma(3, scale=0.5)),
        (sw.priors.Pareto(0.2, 4), stats.pareto(4, scale=0.2)),
        (sw.update(sw.Estimates.from_limits(1, 0, 9, log=True), stats.lognorm(0.5)), stats.lognorm(0.5)),
    ],
)
def test_expected_losses_match_quadrature(post, exact):
    for loss in (Squared(), Linear(too_low=3, too_high=0.5), Linex(0.7), ZeroOne(0.2)):
        for action in (-1, 0.3, 2):
            cuts = np.clip([-40, action - 0.2, action, action + 0.2, 30, np.inf], *exact.support())
            parts = [
                integrate.quad(lambda t, loss=loss, action=action: loss(t, action) * exact.pdf(t), *ends)[0]
                for ends in pairwise(np.unique(cuts))
            ]
            assert post.expected_loss(action, loss) == pytest.approx(sum(parts), rel=1e-6, abs=1e-9)


@pytest.mark.parametrize("case", [*SMOOTH, *LUMPY])
def test_expect_handles_steps_kinks_and_scalar_functions(case):
    post = made(case)
    cut = float(post.mean()[0] + 0.37 * post.sd()[0])
    np.testing.assert_allclose(post.expect(lambda t: t > cut), post.sf(cut), atol=1e-9)
    np.testing.assert_allclose(post.expect(lambda t: 1 if t > cut else 0), post.sf(cut), atol=1e-9)
    np.testing.assert_allclose(post.expect(lambda t: max(t - cut, 0)), post.excess(cut), atol=1e-9, rtol=1e-8)
    np.testing.assert_allclose(post.expect(lambda t: t * t), post.mean() ** 2 + post.sd() ** 2, rtol=1e-8)
    np.testing.assert_allclose(post.expect(lambda t: 1), 1)


def test_expect_follows_a_function_into_the_tails():
    assert sw.priors.Normal(0, 1).expect(lambda t: np.exp(9 * t)) == pytest.approx(np.exp(40.5), rel=1e-8)
    assert sw.priors.Gamma(0.7, rate=1).expect(lambda t: t**-0.5) == pytest.approx(math.gamma(0.2) / math.gamma(0.7))
    assert sw.update(sw.Estimates(0, 1, df=1), "flat").expect(np.cos) == pytest.approx(np.exp(-1), abs=1e-3)
    for post, f in ((sw.priors.Gamma(0.7, rate=1), np.reciprocal), (sw.priors.Normal(0, 1), math.log)):
        with pytest.raises(sw.InputError, match="does not exist"):
            post.expect(f)


def test_losses_far_steeper_or_wider_than_the_posterior():
    post = sw.update(sw.Likelihood(lambda t: -0.5 * (t - 2) ** 2), "flat")
    assert post.decide(Linex(60)) == pytest.approx(2 - 30)
    assert post.decide(ZeroOne(500)) == pytest.approx(2, abs=0.1)
    assert sw.priors.Normal(2, 1).decide(ZeroOne(500)) == pytest.approx(2)
    assert sw.priors.Beta(1, 1).decide(Linex(-5000)) == pytest.approx(1 - np.log(5000) / 5000)
    with pytest.raises(sw.InputError, match="infinite LINEX"):
        sw.update(sw.Estimates(0, 1, df=5), "flat").decide(Linex(0.01))


def test_expectations_under_several_sharp_poles():
    for data, parts in (
        (sw.Counts(0, 0), [stats.gamma(0.002), stats.gamma(0.01), stats.gamma(3)]),
        (sw.Proportions(0, 0), [stats.beta(1, 0.02), stats.beta(0.01, 0.08)]),
    ):
        post = sw.update(data, sw.priors.Mixture(parts))
        assert post.expect(lambda t: t) == pytest.approx(post.mean(), rel=1e-6)


def test_a_narrow_component_is_not_overlooked():
    prior = sw.priors.Mixture([stats.norm(0, 1), stats.norm(0.4321, 1e-7)], [0.999, 0.001])
    post = sw.update(sw.Estimates(0, np.inf), prior)
    assert post.expect(lambda t: t) == pytest.approx(0.0004321)
    for loss in (ZeroOne(1e-5), lambda t, a: abs(t - a) > 1e-5):
        assert post.decide(loss) == pytest.approx(0.4321, abs=1e-5)


def test_the_best_of_a_list_of_actions():
    post = sw.update(sw.Estimates([-1, 0.2, 3], 1), "flat")
    assert post.decide(Squared(), actions=[0, 1, 2]).tolist() == [0, 0, 2]

    def regret(truth, action):
        return max(-truth, 0) if action == "ship" else max(truth, 0)

    chosen = post.decide(regret, actions=["ship", "hold"])
    assert chosen.tolist() == ["hold", "ship", "ship"]
    gap = np.abs(post.mean())
    np.testing.assert_allclose(
        post.expected_loss(chosen, regret), stats.norm.pdf(gap) - gap * stats.norm.sf(gap), rtol=1e-7
    )


def test_costs_may_differ_between_units():
    post = sw.update(sw.Estimates([0, 0], 1), "flat")
    np.testing.assert_allclose(post.decide(Linear(too_low=[1, 9], too_high=1)), stats.norm.ppf([0.5, 0.9]))


def test_draws_work_with_every_loss():
    values = np.random.default_rng(1).gamma(3, size=(3000, 2))
    post = Draws(values)
    np.testing.assert_allclose(post.decide(lambda t, a: (t - a) ** 2), values.mean(axis=0), rtol=2e-3)
    np.testing.assert_allclose(post.decide(Linex(1)), -np.log(np.exp(-values).mean(axis=0)), rtol=2e-3)
    np.testing.assert_allclose(post.expected_loss(2, Absolute()), np.abs(values - 2).mean(axis=0), rtol=2e-3)


@pytest.mark.parametrize("case", [*SMOOTH, *LUMPY])
def test_the_shortest_interval(case):
    post = made(case)
    low, high = post.shortest_interval(0.8)
    assert (post.cdf(high) - post.cdf(np.nextafter(low, -np.inf)) >= 0.8 - 1e-8).all()
    below = np.linspace(1e-9, 0.2 - 1e-9, 200)[:, None]
    assert (high - low <= (post.quantile(below + 0.8) - post.quantile(below)).min(axis=0) + 1e-4 * post.sd()).all()


def test_the_shortest_interval_has_equal_densities_or_touches_the_boundary():
    low, high = sw.priors.Gamma([3, 1], rate=1).shortest_interval()
    assert stats.gamma.pdf(low[0], 3) == pytest.approx(stats.gamma.pdf(high[0], 3), rel=1e-5)
    assert (low[1], high[1]) == pytest.approx((0, -np.log(0.05)))


@pytest.mark.parametrize(
    ("attempt", "message"),
    [
        (lambda post: post.decide(Squared), "such as sw.losses.Squared"),
        (lambda post: post.decide("squared"), "such as sw.losses.Squared"),
        (lambda post: post.decide(lambda t, a: -((t - a) ** 2)), "No action is best"),
        (lambda post: post.decide(lambda t, a: t - a), "No action is best"),
        (lambda post: post.decide(lambda t, a: np.array([1, 2]) * (t - a) ** 2), "one number"),
        (lambda post: post.decide(Linex(-50)), "infinite LINEX"),
        (lambda post: post.decide(Linear(too_low=0, too_high=1)), "above 0"),
        (lambda post: post.decide(Linear(too_low=[1, 2, 3], too_high=1)), "broadcast"),
        (lambda post: post.decide(Squared(), actions=[]), "empty"),
        (lambda post: post.expected_loss([1, 2, 3], Squared()), "broadcast"),
        (lambda _: Linear(too_low=-1, too_high=1), "negative"),
        (lambda _: ZeroOne(window=-1), "0 or more"),
        (lambda _: Linex(0), "other than 0"),
    ],
)
def test_bad_losses_are_refused(attempt, message):
    with pytest.raises(sw.InputError, match=message):
        attempt(sw.update(sw.Counts([3, 5]), "jeffreys"))
