"""Every public function and command at three sizes, on inputs that nothing was tuned to.

The truths have heavy tails, sizes span about six orders of magnitude, and rows are distinct. The library's floor is
one call of `scipy.stats.beta.ppf` on as many rows, which is half of a plain conjugate interval. Arguments select
lines by their words.
"""

import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl
import simulate
from harness import seconds, timed
from scipy import stats

import shrinkwise as sw
from shrinkwise.sklearn import ShrinkageEncoder

SIZES = (100, 10_000, 1_000_000)
PATIENCE = 0.6  # seconds at 10,000 rows, beyond which work that is linear by nature is not run on a million
LINEAR = ("risk", "bootstrap", "compare", "gibbs", "quadrature", "function", "ZeroOne", "shortest", "expect")
COMMAND = (sys.executable, "-c", "from shrinkwise.cli.app import main; main()")


def fits(data, rng, rows):
    many, covariates = rng.integers(max(rows // 20, 2), size=rows), rng.normal(size=(rows, 5))

    def table(observations, **options):
        return lambda: sw.shrink(observations, **options).table()

    for kind, observations in data.items():
        yield f"`shrink(...).table()`, {kind}", table(observations)
    for family in ("conjugate", "scale_mixture", "npmle", "smooth", "log_spline"):
        yield f"… counts, {family}", table(data["counts"], family=family)
    yield "… estimates on 8 df", table(sw.Estimates(data["estimates"].value, data["estimates"].se, 8))
    for kind in ("estimates", "proportions"):
        yield f"… {kind}, groups of 20", table(data[kind], by=many)
        yield f"… {kind}, 5 covariates", table(data[kind], covariates=covariates)


def uses_of_a_fit(data, folder):
    """Each starts from a fresh copy of the fit, so that nothing is remembered."""
    fitted = sw.shrink(observations := data["estimates"])
    fit, losses = partial(fitted.apply, observations), sw.losses
    yield "`predict`, means", lambda: fit().posterior.mean()
    yield "`mode`", lambda: fit().posterior.mode()
    yield "`sample(10)`", lambda: fit().posterior.sample(10)
    yield "`expect`", lambda: fit().posterior.expect(np.tanh)
    yield "`shortest_interval`", lambda: fit().posterior.shortest_interval()
    for loss in (losses.Linear(too_low=9, too_high=1), losses.Linex(0.5), losses.ZeroOne(window=0.5)):
        yield f"`decide`, {type(loss).__name__}", lambda loss=loss: fit().posterior.decide(loss)
    yield "`decide`, a function", lambda: fit().posterior.decide(lambda t, a: np.abs(t - a) ** 1.5)
    yield "`check`", lambda: fit().check()
    yield "`discoveries`", lambda: fit().discoveries(0.1)
    yield "`ranks().expected()`", lambda: fit().ranks().expected()
    yield "`report`", lambda: fit().report(folder / "report.html")
    yield "`save`, `load`", lambda: (fitted.save(folder / "prior.json"), sw.load(folder / "prior.json"))
    yield "`to_sql`", lambda: fitted.to_sql(value="x", se="s", dialect="duckdb")


def others(data, frame, rng, rows):
    estimates, z, pairs = data["estimates"], frame["z"].to_numpy(), (frame["z"].to_numpy(), frame["other"].to_numpy())
    yield "`update`, conjugate, means", lambda: sw.update(data["proportions"], stats.beta(2, 8)).mean()
    yield "`update`, quadrature, means", lambda: sw.update(estimates, stats.t(3)).mean()
    yield "`james_stein`", lambda: sw.james_stein(estimates.value, estimates.se)
    yield "`tweedie`", lambda: sw.tweedie(z)
    yield "`local_fdr`", lambda: sw.local_fdr(z)
    yield "`robbins`", lambda: sw.robbins(np.minimum(data["counts"].events, 50))
    yield "`neyman`, proportions", lambda: sw.neyman(data["proportions"])
    yield "`MultivariateNormal.fit`", lambda: sw.MultivariateNormal.fit(pairs)
    yield "`bootstrap`, mean", lambda: sw.bootstrap(z, "mean")
    yield "`compare`, correlation", lambda: sw.compare(pairs, "correlation")
    yield "`gibbs`, normal hierarchy", lambda: sw.gibbs(estimates)
    columns = {"experiment": "test", "arm": "arm", "control": "A", "successes": "orders", "trials": "visits"}
    yield "`experiments`", lambda: sw.experiments(frame, **columns).table()
    categories = rng.integers(max(rows // 20, 2), size=(rows, 1))
    yield (
        "`risk`, as many true values",
        lambda: sw.risk({"raw": lambda x: x / 20, "flat": stats.beta(1, 1)}, np.linspace(0, 1, rows), trials=20),
    )
    yield "`ShrinkageEncoder.fit_transform`", lambda: ShrinkageEncoder().fit_transform(categories, z)


def commands(frame, folder):
    frame.write_csv(path := folder / "table.csv")
    yield "`read_table`", lambda: sw.read_table(path).numbers("value")
    yield (
        "Polars reads and writes it",
        partial(
            subprocess.run,
            [
                sys.executable,
                "-c",
                f"import polars; polars.read_csv({str(path)!r}).write_csv({str(folder / 'o.csv')!r})",
            ],
        ),
    )
    for line in (
        "estimates --value value --se se",
        "proportions --successes successes --trials trials",
        "counts --events events --exposure exposure",
        "ratings --mean mean --votes votes",
        "experiments --experiment test --arm arm --control A --successes orders --trials visits",
        "compare --statistic correlation --columns z,other",
    ):
        name, *options = line.split()
        arguments = [*COMMAND, name, path, *options, "--output", folder / "o.csv"]
        yield f"`shrinkwise {name}`", partial(subprocess.run, arguments, check=True, capture_output=True)


def cases(rows, folder):
    rng = np.random.default_rng(rows)
    data = {
        kind: simulate.observations(kind, *simulate.table(kind, rows, "heavy", rows, 1.7)) for kind in simulate.KINDS
    }
    columns = {name: getattr(observations, name) for observations in data.values() for name in observations.columns}
    visits, z = np.repeat(rng.integers(2000, 90_000, rows // 2), 2), rng.normal(3 * (rng.random(rows) < 0.05))
    arms = {"test": np.arange(rows) // 2, "arm": np.tile(["A", "B"], rows // 2), "visits": visits}
    frame = pl.DataFrame(
        columns | arms | {"orders": rng.binomial(visits, rng.beta(400, 9600, rows)), "z": z, "other": rng.normal(z)}
    )
    yield "The floor, `beta.ppf`", lambda: stats.beta.ppf(0.025, columns["successes"] + 2, columns["trials"] + 8)
    yield from fits(data, rng, rows)
    yield from uses_of_a_fit(data, folder)
    yield from others(data, frame, rng, rows)
    yield from commands(frame, folder)


def main(words):
    times = {}
    with tempfile.TemporaryDirectory() as folder:
        for rows in SIZES:
            for name, work in cases(rows, Path(folder)):
                if words and not any(word in name for word in [*words, "floor"]):
                    continue
                so_far = times.setdefault(name, [])
                if rows < SIZES[-1] or so_far[-1] < PATIENCE or not any(word in name for word in LINEAR):
                    so_far.append(timed(work, repeats=2 if rows == SIZES[0] else 1)[0])
                    print(f"{name}, {rows:,} rows: {seconds(so_far[-1])}", file=sys.stderr)
    floors = next(iter(times.values()))
    print("| Work | 100 rows | 10,000 | A million | Floors, at the largest size run |\n|---|---|---|---|---|")
    for name, found in times.items():
        cells = [*map(seconds, found), "not run"][: len(SIZES)]
        print(f"| {name} | {' | '.join(cells)} | {found[-1] / floors[len(found) - 1]:,.2f} |")


if __name__ == "__main__":
    main(sys.argv[1:])
