"""Parquet to Parquet on a cluster of two worker processes of 2 GB each.

    python benchmarks/bench_partitions.py [ROWS]

The floor is the same cluster reading the input and writing a table of the output's size. Up to ten million rows, the
result is also compared with the fit in memory, and with a run in which a worker is killed.
"""

import logging
import os
import resource
import signal
import sys
import tempfile
import threading
import time
from pathlib import Path

import harness
import numpy as np
import polars as pl
import psutil
from distributed import Client, LocalCluster

import shrinkwise as sw

ROWS, FILE_ROWS, MOST_COMPARED = 5_000_000, 1_000_000, 10_000_000


def simulate(folder, number, rows):
    """Click rates from two betas, which rise with the views."""
    rng = np.random.default_rng(number)
    views = np.ceil(rng.lognormal(4, 1.5, rows)).astype(np.int64)
    rate = np.where(rng.random(rows) < 0.8, rng.beta(8, 200, rows), rng.beta(6, 40, rows)) * (views / 55) ** 0.03
    columns = {"ad": number * FILE_ROWS + np.arange(rows), "clicks": rng.binomial(views, rate), "views": views}
    pl.DataFrame(columns).write_parquet(folder / f"{number:05}.parquet")


def copy_with_noise(path, folder):
    frame = pl.read_parquet(path)
    noise = np.random.default_rng(0).random((4, frame.height))
    frame.with_columns(**dict(zip("abcd", noise, strict=True)), rank=noise[0].argsort()).write_parquet(
        folder / path.name
    )


def learn(folder):
    return sw.shrink(sw.Partitioned(folder, sw.Proportions, successes="clicks", trials="views"))


def measured(client, work):
    """The elapsed time, the CPU time of all the processes, and what `work` returns."""

    def cpu():
        return time.process_time() + sum(client.run(time.process_time).values())

    start, used = time.perf_counter(), cpu()
    value = work()
    return time.perf_counter() - start, cpu() - used, value


def peak_gigabytes():
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20


def beside_memory(source, output):
    frame = pl.read_parquet(source)
    whole, parts = sw.shrink(sw.Proportions(frame["clicks"], frame["views"])).table(), pl.read_parquet(output)
    means = ((parts["shrunk"] - whole["shrunk"]).abs() / whole["shrunk_sd"]).max()
    return f"means within {means:.2g} posterior sd of the fit in memory"


def with_a_death(client, source, output, after):
    """Kill one of this cluster's workers mid-run; its nanny starts another."""
    victim = next(iter(client.run(os.getpid).values()))
    killer = threading.Timer(after, os.kill, (victim, signal.SIGKILL))
    killer.start()
    learn(source).write(output.with_name("again"))
    killer.cancel()
    assert not psutil.pid_exists(victim), "the run ended before the worker did"
    same = pl.read_parquet(output.with_name("again")).equals(pl.read_parquet(output))
    return f"{'the same' if same else 'DIFFERENT'} output with a worker killed"


def run(rows=ROWS):
    private = {"host": "127.0.0.1", "dashboard_address": None, "scheduler_kwargs": {"dashboard_address": "127.0.0.1:0"}}
    workers = {"n_workers": 2, "threads_per_worker": 1, "memory_limit": "2GB", "silence_logs": logging.ERROR}
    with (
        tempfile.TemporaryDirectory() as scratch,
        LocalCluster(**workers, **private) as cluster,
        Client(cluster) as client,
    ):
        source, output = Path(scratch, "in"), Path(scratch, "out")
        source.mkdir()
        starts = range(0, rows, FILE_ROWS)
        client.gather([client.submit(simulate, source, k, min(FILE_ROWS, rows - at)) for k, at in enumerate(starts)])
        with tempfile.TemporaryDirectory(dir=scratch) as copies:
            paths = sorted(source.iterdir())
            floor, *_ = measured(client, lambda: client.gather(client.map(copy_with_noise, paths, folder=Path(copies))))
        fitting, fitting_cpu, fit = measured(client, lambda: learn(source))
        writing, writing_cpu, _ = measured(client, lambda: fit.write(output))
        assert pl.scan_parquet(output).select(pl.col("shrunk_rank").count()).collect().item() == rows
        written, scale = sum(path.stat().st_size for path in output.iterdir()), 1e10 / rows
        facts = [
            f"CPU {fitting_cpu:.0f} s to fit and {writing_cpu:.0f} s to rank, score and write",
            f"workers peak at {max(client.run(peak_gigabytes).values()):.2f} GB",
            f"at this rate ten billion rows take {(fitting_cpu + writing_cpu) * scale / 3600:.1f} core-hours "
            f"and {written * scale / 1e9:.0f} GB",
        ]
        if rows <= MOST_COMPARED:
            facts += [beside_memory(source, output), with_a_death(client, source, output, (fitting + writing) / 2)]
    work = f"{rows:,} proportions, Parquet to Parquet on two workers"
    yield harness.Result(work, fitting + writing, "reading and writing only", floor, accuracy="; ".join(facts))


if __name__ == "__main__":
    harness.main(lambda: run(*map(int, sys.argv[1:])))
