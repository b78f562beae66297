"""Learn the prior of all units from those whose counts fell within a range.

A family fits the rows seen, and so weighs each component by its share of them. Dividing by the chance of being
seen gives its share of all units. Under that prior a row's posterior is the ordinary one.
"""

from dataclasses import dataclass, replace

import numpy as np

from shrinkwise.common.arrays import Array
from shrinkwise.common.wording import number
from shrinkwise.distributions.mixture import Mixture, normalised
from shrinkwise.empirical.cells import Placement
from shrinkwise.empirical.ensemble import Ensemble
from shrinkwise.empirical.family import Family
from shrinkwise.empirical.finite import Problem
from shrinkwise.empirical.sizes import Sizes
from shrinkwise.observations.readings import Readings
from shrinkwise.observations.truncated import TruncatedReadings

_SWEEPS = 30


@dataclass(frozen=True, eq=False)
class Seen(Problem):
    """Truncated cells, under priors whose weights are shares of all units."""

    def log_seen(self, prior: Ensemble) -> Array:
        """Of shape (components, cells)."""
        readings = self.cells.readings
        assert isinstance(readings, TruncatedReadings)
        chances = readings.log_seen(prior.components(readings.family, self.sizes, self.cells.placement))
        return np.broadcast_to(chances, (len(prior), len(readings)))

    def cell_log_likelihoods(self, prior: Ensemble) -> Array:
        shares = normalised(self.log_seen(prior) + np.log(prior.weights)[:, None])[0]
        return normalised(self.log_marginals(prior) + np.log(shares))[1]

    def unthinned(self, fitted: Ensemble) -> Ensemble:
        """The weights under which each component is expected to supply its fitted share of the rows."""
        chances, weights = np.exp(np.maximum(self.log_seen(fitted), -200)), fitted.weights
        for _ in range(_SWEEPS):
            weights = fitted.weights / (chances @ (self.cells.counts / (weights @ chances)))
            weights /= weights.sum()
        runs = np.repeat(np.arange(len(fitted.members)), fitted.members)
        if len(runs):  # the members keep their probabilities
            probability, now = np.bincount(runs, fitted.weights[: len(runs)]), np.bincount(runs, weights[: len(runs)])
            weights[: len(runs)] *= (probability / now)[runs]
            weights[len(runs) :] = fitted.weights[len(runs) :]
        return replace(fitted, weights=weights)

    def note(self, prior: Ensemble) -> str:
        chance = normalised(self.log_seen(prior) + np.log(prior.weights)[:, None])[1]
        unseen = float(f"{self.cells.counts @ np.expm1(-chance):.2g}")
        return (
            f"The prior is for all units, of which it puts about {number(unseen, 2)} outside the range. "
            "That figure depends far more on the family than the estimates of the rows seen do."
        )


def fit_truncated(
    family: Family, problem: Problem, within: tuple[float, float], size_trend: bool | None
) -> tuple[Ensemble, Seen]:
    """Being seen is likelier at large exposures, which would pass for a size trend, so none is fitted unasked."""
    cells = problem.cells
    # A cell that was made less sharp than its rows has fewer events, and a range to match.
    readings = truncated(cells.readings, within, cells.readings.precision / np.exp(cells.placement.size))
    problem = replace(problem, cells=replace(cells, readings=readings))
    seen = Seen(problem.cells, problem.sizes, problem.frame)
    return seen.unthinned(family.fit(problem, bool(size_trend))), seen


def log_chance_seen(prior: Ensemble, sizes: Sizes, readings: Readings, within: tuple[float, float]) -> Array:
    """For each row, that a unit with its exposure falls within the range."""
    components = prior.components(readings.family, sizes, Placement(np.log(readings.precision)))
    return normalised(truncated(readings, within).log_seen(components) + np.log(prior.weights)[:, None])[1]


def simulate_seen(
    prior: Ensemble,
    sizes: Sizes,
    readings: Readings,
    within: tuple[float, float],
    copies: int,
    rng: np.random.Generator,
) -> Array:
    """New raw estimates of units that are seen, of shape (copies, rows)."""
    components, rows = (
        prior.components(readings.family, sizes, Placement(np.log(readings.precision))),
        truncated(readings, within),
    )
    shares = normalised(rows.log_seen(components) + np.log(prior.weights)[:, None])[0]
    mixture = Mixture(shares * np.ones(len(rows)), components)
    below = mixture.weights.cumsum(axis=0)[:-1]
    chosen = np.array([(below < levels).sum(axis=0) for levels in rng.random((copies, len(rows)))])
    return rows.draw(mixture.components[chosen, np.arange(len(rows))], rng)


def truncated(readings: Readings, within: tuple[float, float], scale: Array | float = 1.0) -> TruncatedReadings:
    low, high = np.multiply.outer(within, scale * np.ones(len(readings)))
    raw = np.clip(readings.raw, low / readings.precision, high / readings.precision)
    return TruncatedReadings(raw, readings.precision, low, high)
