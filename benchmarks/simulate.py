"""Simulated tables for the benchmarks: each kind of data, with truths of several shapes."""

import numpy as np
from scipy import special

import shrinkwise as sw

KINDS = ("estimates", "proportions", "counts", "ratings")
SHAPES = {
    "sparse": lambda rng, rows: np.where(rng.random(rows) < 0.8, 0, 1.5 * rng.standard_t(5, rows)),
    "skewed": lambda rng, rows: rng.exponential(1.5, rows) - 1.5,
    "humps": lambda rng, rows: rng.normal(rng.choice([-1.5, 0, 2], rows), 0.4),
    "heavy": lambda rng, rows: rng.standard_t(2, rows),
}


def truth_of(kind, effect):
    """An effect of about unit spread, as a true value of this kind."""
    if kind == "estimates":
        return effect
    if kind == "counts":
        return np.exp(np.clip(0.5 * effect, -8, 8))
    return special.expit(0.6 * effect - 1.5) if kind == "proportions" else 1 + 4 * special.expit(0.5 * effect + 0.6)


def measure(kind, truth, z, rng):
    """What is observed, and its size, for rows whose log size is `z` sds above the middle."""
    if kind == "estimates":
        return rng.normal(truth, se := np.exp(-0.5 * z)), se
    if kind == "counts":
        return rng.poisson(truth * (exposure := np.exp(1 + z))), exposure
    size = np.ceil(np.exp(3 + 1.2 * z) / (3 if kind == "ratings" else 1)).astype(int)
    if kind == "proportions":
        return rng.binomial(size, truth), size
    return 1 + rng.binomial(4 * size, (truth - 1) / 4) / size, size  # whole stars from 1 to 5


def observations(kind, observed, size):
    options = {"bounds": (1, 5), "vote_sd": 0.95} if kind == "ratings" else {}
    return getattr(sw, kind.capitalize())(observed, size, **options)


def table(kind, rows, shape="sparse", seed=0, spread=1.0):
    """The observed column and the sizes. `spread` widens the range of sizes."""
    rng = np.random.default_rng(seed)
    return measure(kind, truth_of(kind, SHAPES[shape](rng, rows)), spread * rng.standard_normal(rows), rng)
