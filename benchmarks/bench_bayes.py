"""Updates and decisions, beside the loops and formulas that a SciPy user would write.

The loops are timed on the first few units and scaled up, since their time is linear in the units.
"""

import math
import warnings
from functools import partial

import harness
import numpy as np
from harness import Result, timed
from scipy import integrate, optimize, stats

import shrinkwise as sw

UNITS, MILLION, DF = 10_000, 10**6, 3


def scipy_density(x, se):
    return lambda t: stats.t.pdf(t, DF) * stats.norm.pdf(x, t, se)


def math_density(x, se):
    return lambda t: (1 + t * t / DF) ** (-(DF + 1) / 2) * math.exp(-0.5 * ((x - t) / se) ** 2)


def integral(f, x, se, *breaks):
    """Over a range that holds the prior's hump and the data's."""
    return integrate.quad(f, min(x, 0) - 9 * se, max(x, 0) + 9 * se, points=[x, *breaks] if abs(x) > 9 * se else None)[
        0
    ]


def loop_mean(make_density, x, se):
    density = make_density(x, se)
    return integral(lambda t: t * density(t), x, se) / integral(density, x, se)


def loop_action(make_density, loss, x, se):
    density = make_density(x, se)
    return optimize.minimize_scalar(lambda a: integral(lambda t: loss(t, a) * density(t), x, se), (x - se, x)).x


def looped(work, value, se, count):
    """The time for all the units, and the answers for the first `count`."""
    with warnings.catch_warnings(action="ignore", category=integrate.IntegrationWarning):
        rows = list(zip(value[:count].tolist(), se[:count].tolist(), strict=True))
        seconds, answers = timed(lambda: np.array([work(x, s) for x, s in rows]), repeats=1)
    return seconds * len(value) / count, answers


def student_prior(rng):
    se = np.exp(rng.normal(0, 0.5, UNITS))
    value = rng.normal(rng.standard_t(DF, UNITS), se)
    ours, means = timed(lambda: sw.update(sw.Estimates(value, se), stats.t(DF)).mean())
    for name, density, count, target in (("scipy.stats", scipy_density, 50, 100), ("math", math_density, UNITS, 1)):
        peer, answers = looped(partial(loop_mean, density), value, se, count)
        accuracy = f"differ by at most {np.abs(means[:count] - answers).max():.0e}"
        yield Result("Means under a Student-t prior, 10,000 units", ours, f"quad loop, {name}", peer, target, accuracy)

    post = sw.update(sw.Estimates(value, se), stats.t(DF))
    losses = {
        "kinked": (lambda t, a: abs(t - a) + 0.8 * (t - a), sw.losses.Linear(too_low=9, too_high=1)),
        "smooth": (lambda t, a: (t - a) ** 2, sw.losses.Squared()),
    }
    for shape, (loss, twin) in losses.items():
        ours, actions = timed(partial(post.decide, loss))
        accuracy = f"within {(np.abs(actions - post.decide(twin)) / post.sd()).max():.0e} sd of the built-in loss"
        for name, density, count, target in (("scipy.stats", scipy_density, 5, 100), ("math", math_density, 300, None)):
            peer, _ = looped(partial(loop_action, density, loss), value, se, count)
            work = f"A {shape} function as loss, 10,000 units"
            yield Result(work, ours, f"minimize_scalar and quad loop, {name}", peer, target, accuracy)


def bare_beta_binomial(successes, trials):
    successes, trials = np.asarray(successes, float), np.asarray(trials, float)
    if not (np.isfinite(successes).all() and np.isfinite(trials).all()):
        raise ValueError("not finite")
    if (successes < 0).any() or (successes > trials).any():
        raise ValueError("out of range")
    return (5 + successes) / (100 + trials)


def bare_gamma_poisson(events, exposure):
    events, exposure = np.asarray(events, float), np.asarray(exposure, float)
    if not (np.isfinite(events).all() and np.isfinite(exposure).all()) or (events < 0).any() or (exposure <= 0).any():
        raise ValueError("out of range")
    return (2 + events) / (0.5 + exposure)


def bare_normal(value, se):
    if not (np.isfinite(value).all() and np.isfinite(se).all()) or (se < 0).any():
        raise ValueError("out of range")
    return (se**2 * 1 + 4 * value) / (se**2 + 4)


def conjugate(rng):
    trials, se = rng.integers(1, 500, MILLION), np.exp(rng.normal(0, 0.5, MILLION))
    cases = [
        (sw.Proportions, (rng.binomial(trials, 0.05), trials), stats.beta(5, 95), bare_beta_binomial),
        (sw.Counts, (rng.poisson(4 * se), se), stats.gamma(2, scale=2), bare_gamma_poisson),
        (sw.Estimates, (rng.normal(1, 3, MILLION), se), stats.norm(1, 2), bare_normal),
    ]
    for kind, columns, prior, formula in cases:
        ours, means = timed(lambda k=kind, c=columns, p=prior: sw.update(k(*c), p).mean(), repeats=15)
        floor, expected = timed(partial(formula, *columns), repeats=15)
        accuracy = f"differ by at most {np.abs(means - expected).max():.0e}"
        work = f"Conjugate update with means, a million {kind.kind}"
        yield Result(work, ours, "NumPy formula with input checks", floor, 1 / 3, accuracy)


def fitted_rows(rng):
    se = np.exp(rng.normal(0, 0.5, MILLION))
    data = sw.Estimates(rng.normal(1.5 * rng.standard_t(5, MILLION) * (rng.random(MILLION) < 0.2), se), se)
    fit = sw.shrink(data)
    floor, _ = timed(lambda: sw.shrink(data).posterior.mean(), repeats=1)
    for loss in (sw.losses.Linear(too_low=9, too_high=1), sw.losses.Linex(1), sw.losses.ZeroOne(0.5)):
        ours, _ = timed(partial(fit.posterior.decide, loss), repeats=1)
        yield Result(f"{type(loss).__name__} actions, a million fitted rows", ours, "the fit with its means", floor)


def run():
    for part in (student_prior, conjugate, fitted_rows):
        yield from part(np.random.default_rng(0))


if __name__ == "__main__":
    harness.main(run)
