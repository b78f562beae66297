"""`shrink` with posterior means and sds, beside mixsqp, ashr and VGAM, and as tables grow."""

import subprocess
import sys
from pathlib import Path

import harness
import numpy as np
import simulate
from harness import Result, run_r, timed
from scipy import stats

import shrinkwise as sw

ROWS = 100_000
FAMILIES = ("auto", "conjugate", "moments", "scale_mixture", "npmle", "smooth", "log_spline")
TEN_MILLION = """
import resource, sys, time, simulate, shrinkwise as sw
for rows in (10**3, 10**6, 10**7):
    columns = simulate.table(sys.argv[1], rows, "humps")
    start = time.perf_counter()
    sw.shrink(simulate.observations(sys.argv[1], *columns)).posterior.sd()
    print(time.perf_counter() - start)
print(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20)
"""


def fitted(kind, columns, family="auto", **options):
    fit = sw.shrink(simulate.observations(kind, *columns), family, **options)
    fit.posterior.mean(), fit.posterior.sd()
    return fit


def beside_r(work, columns, family, method, peer_name, target):
    ours, fit = timed(lambda: fitted("estimates", columns, family), repeats=5)
    peer = run_r("shrink.R", dict(zip(("observed", "size"), columns, strict=True)), method)
    gain = (fit.log_likelihood - peer["log_likelihood"]) / len(columns[0])
    return Result(work, ours, peer_name, peer["seconds"], target, f"log likelihood a row {gain:+.1e}")


def peers():
    for shape in ("sparse", "skewed", "humps"):
        columns = simulate.table("estimates", ROWS, shape)
        yield beside_r(f"NPMLE, 100,000 rows, {shape}", columns, "npmle", "npmle", "mixsqp", 200)
        yield beside_r(f"Scale mixture, 100,000 rows, {shape}", columns, "scale_mixture", "ash_normal", "ashr", 100)
        yield beside_r(f"Default, 100,000 rows, {shape}", columns, "auto", "ash_default", "ashr", 100)
        small = simulate.table("estimates", 1000, shape)
        yield beside_r(f"Default, 1,000 rows, {shape}", small, "auto", "ash_default", "ashr", 0.5)

        columns = simulate.table("proportions", ROWS, shape)
        ours, fit = timed(lambda columns=columns: fitted("proportions", columns, "conjugate"), repeats=5)
        peer = run_r("shrink.R", dict(zip(("observed", "size"), columns, strict=True)), "beta_binomial")
        shapes = fit.prior.weight * np.append(fit.prior.mean(), 1 - fit.prior.mean())
        accuracy = f"shapes within {np.abs(shapes / peer['shapes'] - 1).max():.0e}"
        yield Result(f"Beta-binomial, 100,000 rows, {shape}", ours, "VGAM", peer["seconds"], 200, accuracy)


def kinds_and_groups():
    times = {}
    for kind in simulate.KINDS:
        tables = [simulate.table(kind, ROWS, shape) for shape in ("sparse", "skewed", "humps")]
        times[kind] = np.mean([timed(lambda k=kind, c=columns: fitted(k, c))[0] for columns in tables])
        if kind != "estimates":
            yield Result(
                f"Default, 100,000 {kind}, mean of three shapes", times[kind], "estimates", times["estimates"], 0.5
            )
    columns, by = simulate.table("estimates", ROWS), np.arange(ROWS) % 1000
    grouped, plain = (
        timed(lambda: fitted("estimates", columns, by=by))[0],
        timed(lambda: fitted("estimates", columns))[0],
    )
    yield Result("Default, 1,000 groups of 100", grouped, "no groups", plain, 1 / 20)


def intervals():
    successes, trials = simulate.table("proportions", 10**6, "humps")
    floor = timed(lambda: stats.beta.ppf(0.025, successes + 2, trials - successes + 8))[0]
    for kind in simulate.KINDS:
        columns, times, worst = simulate.table(kind, 10**6), {}, 0
        for family in FAMILIES:
            fitting, fit = timed(lambda k=kind, c=columns, f=family: fitted(k, c, f), repeats=1)
            times[family], (low, _) = timed(fit.posterior.interval, repeats=1)
            some, low = fit.posterior[:20_000], low[:20_000]
            worst = max(worst, (0.025 - some.cdf(low + 1e-12)).max(), (some.cdf(low - 1e-12) - 0.025).max())
            if family == "auto":
                yield Result(
                    f"Default with intervals, a million {kind}", fitting + times[family], "beta.ppf", floor, 1 / 5
                )
        slowest = max(times, key=times.get)
        work = f"Intervals, a million {kind}, slowest family ({slowest})"
        yield Result(work, times[slowest], "beta.ppf", floor, 1 / 3, f"cdf within {worst:.0e} in every family")


def one_row():
    floor = timed(lambda: stats.norm.cdf(1.0), repeats=500)[0]
    for kind in simulate.KINDS:
        fit = fitted(kind, simulate.table(kind, 10_000))
        ours = timed(lambda f=fit, k=kind: f.predict(simulate.observations(k, 3, 10)).mean(), repeats=500)[0]
        yield Result(f"`predict` and the mean of one new row of {kind}", ours, "norm.cdf", floor, 1 / 10)


def growth():
    for kind in simulate.KINDS:
        printed = subprocess.check_output([sys.executable, "-c", TEN_MILLION, kind], cwd=Path(__file__).parent)
        _, million, ten_million, memory = map(float, printed.split())
        yield Result(f"Default, 10 million {kind}", ten_million, "a million", million, 1 / 12, f"peak {memory:.2f} GB")


def run(*parts):
    for part in (peers, kinds_and_groups, intervals, one_row, growth):
        if part.__name__ in parts or not parts:
            yield from part()


if __name__ == "__main__":
    harness.main(lambda: run(*sys.argv[1:]))
