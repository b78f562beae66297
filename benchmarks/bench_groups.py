"""`shrink` with nested and crossed groups, beside lme4, glmmTMB and GPBoost, and as tables grow.

    python benchmarks/bench_groups.py [flights] [nested] [crossed] [crossed_equal] [growth]

Times are CPU seconds on one thread, without start-up or reading. Ours include each row's posterior mean and sd; the
peers' include only its fitted value. The target applies to every peer, and so to the fastest.
"""

import os
import resource
import subprocess
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

os.environ["OMP_NUM_THREADS"] = "1"  # before NumPy loads, and for the peers: idle threads would count as CPU time

import harness
import numpy as np
import polars as pl
from harness import Result, run_python, run_r, timed
from scipy import special

import shrinkwise as sw

FLIGHTS = Path(__file__).resolve().parents[2] / "shared/data/structure/flights.csv"
KINDS = {"proportions": sw.Proportions, "counts": sw.Counts, "estimates": sw.Estimates}
PEER_LIMIT, PEER_START = 30, 5  # CPU seconds: for a peer's fit, and more than it needs to start and to read
MOST_GB = 2


@dataclass(frozen=True)
class Case:
    """A table with `observed`, `size`, the labels and perhaps a covariate `x`; `loss` scores a value for each row."""

    name: str
    kind: str
    table: pl.DataFrame
    groups: list
    loss_name: str
    loss: Callable[[np.ndarray], float]

    def fit(self):
        covariates = {"covariates": ["x"]} if "x" in self.table.columns else {}
        fit = sw.shrink(KINDS[self.kind]("observed", "size"), data=self.table, groups=self.groups, **covariates)
        return fit.posterior.mean(), fit.posterior.sd()

    def peer_columns(self):
        """Each term as whole numbers. With equal standard errors, a peer's residual holds the unit's effect."""
        terms = {f"g{place}": pl.struct(group).rank("dense") for place, group in enumerate(self.groups)}
        if self.kind != "estimates" or self.table["size"].n_unique() > 1:
            terms["unit"] = pl.int_range(pl.len())
        return self.table.select(pl.col("^(observed|size|x)$"), **terms).to_dict()


def simulated(name, kind, labels, rng, *, equal_sizes=False):
    """Normal effects with sd 0.3 for each factor and for the units, and a slope of 0.2, on the link scale."""
    rows = len(next(iter(labels.values())))
    x = rng.normal(size=rows)
    truth = 0.2 * x + rng.normal(0, 0.3, rows)
    for codes in labels.values():
        truth += rng.normal(0, 0.3, codes.max() + 1)[codes]
    if kind == "counts":
        truth, size = np.exp(truth), rng.lognormal(1.5, 0.8, rows)
        observed = rng.poisson(truth * size)
    else:
        size = np.full(rows, 0.5) if equal_sizes else rng.lognormal(np.log(0.5), 0.4, rows)
        observed = rng.normal(truth, size)
    table = pl.DataFrame({"observed": observed, "size": size, "x": x, **labels})
    return Case(name, kind, table, list(labels), "RMSE", lambda values: np.sqrt(np.mean((values - truth) ** 2)))


def nested_labels(rows, rng):
    """On average 10 rows a class, 10 classes a school and 10 schools a district."""
    classes = rng.integers(rows // 10, size=rows)
    schools = rng.integers(rows // 100, size=rows // 10)[classes]
    districts = rng.integers(rows // 1000, size=rows // 100)[schools]
    return {"district": districts, "school": schools, "class": classes}


def peer_results(case):
    """Each peer's name, seconds and fitted values. One that was stopped has no values."""
    peers = {
        "lme4" if case.kind == "estimates" else "lme4 (nAGQ = 0)": (run_r, "mixed_models.R", "lme4"),
        "glmmTMB": (run_r, "mixed_models.R", "glmmTMB"),
        "GPBoost (iterative)": (run_python, "mixed_models.py", "iterative"),
        "GPBoost (Cholesky)": (run_python, "mixed_models.py", "cholesky"),
    }
    columns = case.peer_columns()
    for name, (run_peer, script, method) in peers.items():
        try:
            printed = run_peer(script, columns, case.kind, method, cpu_limit=PEER_LIMIT + PEER_START)
        except harness.PeerStoppedError as stopped:
            yield f"{name}, stopped unfinished", stopped.seconds - PEER_START, None
            continue
        values = np.array(printed["values"])
        if "residual_variance" in printed:
            kept = 1 - case.table["size"][0] ** 2 / printed["residual_variance"]
            values += kept * (case.table["observed"].to_numpy() - values)
        yield name, printed["seconds"], values


def beside_peers(case, target):
    ours, (mean, _) = timed(case.fit, clock=time.process_time)
    for name, seconds, values in peer_results(case):
        theirs = "" if values is None else f", theirs {case.loss(values):.4f}"
        yield Result(case.name, ours, name, seconds, target, f"{case.loss_name} {case.loss(mean):.4f}{theirs}")


def flights():
    """Late arrivals among a tenth of New York's flights of 2013, scored on the rest."""
    if not FLIGHTS.exists():
        print("No flights table, so that benchmark is skipped.", file=sys.stderr)
        return
    table = pl.read_csv(FLIGHTS).rename({"late_train": "observed", "flights_train": "size"})
    late, flown = table["late_test"].to_numpy(), table["flights_test"].to_numpy()

    def deviance(chance):
        each = special.kl_div(late, flown * chance) + special.kl_div(flown - late, flown - flown * chance)
        return 2 * each[flown > 0].mean()

    pairs = [("carrier", "origin", "dest"), ("carrier", "month"), ("dest", "month")]
    groups = ["carrier", "origin", "dest", "month", *pairs]
    name = f"Flights, {len(table):,} proportions, seven factors"
    yield from beside_peers(Case(name, "proportions", table, groups, "held-out deviance", deviance), 5)


def nested():
    rng = np.random.default_rng(1)
    yield from beside_peers(
        simulated("30,000 counts, three nested levels", "counts", nested_labels(30_000, rng), rng), 3
    )


def crossed(*, equal_sizes=False):
    rng = np.random.default_rng(2)
    labels = {"rater": rng.integers(4000, size=50_000), "item": rng.integers(1000, size=50_000)}
    name = f"50,000 estimates, 4,000 by 1,000 crossed levels, {'equal' if equal_sizes else 'unequal'} errors"
    yield from beside_peers(simulated(name, "estimates", labels, rng, equal_sizes=equal_sizes), 3)


def crossed_equal():
    """The peers' best case, since they need no effect for each row."""
    yield from crossed(equal_sizes=True)


def growing_case(kind, rows):
    """The nested levels grow in number with the rows, and the crossed factor keeps its 200."""
    rng = np.random.default_rng(3)
    return simulated("", kind, nested_labels(rows, rng) | {"test": rng.integers(200, size=rows)}, rng)


def print_growth(kind):
    """Run in a fresh process, whose peak memory counts the table and its simulation too."""
    for rows in (10**5, 10**6):
        case = growing_case(kind, rows)
        seconds, (mean, _) = timed(case.fit, clock=time.process_time)
        print(seconds, case.loss(mean))
    print(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20)


def growth():
    for kind in ("estimates", "counts"):
        command = [sys.executable, "-c", f"import bench_groups; bench_groups.print_growth({kind!r})"]
        printed = subprocess.check_output(command, cwd=Path(__file__).parent)
        small, small_loss, large, large_loss, memory = map(float, printed.split())
        verdict = "" if memory < MOST_GB else " **missed**"
        accuracy = f"RMSE {large_loss:.4f} and {small_loss:.4f}; peak {memory:.2f} GB of {MOST_GB}{verdict}"
        work = f"A million {kind}, three nested levels and one crossed"
        yield Result(work, large, "100,000", small, 1 / 15, accuracy)


def run(*parts):
    for part in (flights, nested, crossed, crossed_equal, growth):
        if part.__name__ in parts or not parts:
            yield from part()


if __name__ == "__main__":
    harness.main(lambda: run(*sys.argv[1:]))
