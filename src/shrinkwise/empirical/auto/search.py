"""Find the plausible shapes and trends, adding one component at a time."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import special

from shrinkwise.common.arrays import Array
from shrinkwise.common.order import quantiles
from shrinkwise.empirical.auto.hyperprior import Beliefs, Hyperprior
from shrinkwise.empirical.finite import Layout, Parameters, Problem, Trend, log_softmax
from shrinkwise.empirical.mixing import MixingDistribution
from shrinkwise.empirical.newton import Maximum, principal_curvatures

MOST_COMPONENTS = 12
_TOLERANCE = 0.02  # in log posterior density
_HOPELESS = 5.0  # a trend this far behind in log evidence is not tried with more components
_SPOTS = [0.02, 0.1, 0.25, 0.4, 0.5, 0.6, 0.75, 0.9, 0.98]  # quantiles of the data at which a component is tried
_WORST_CELLS = 4  # and it is tried at the cells that are fitted worst
_WIDTHS = np.array([0.2, 0.7, 2.5])
_SHARES = np.array([0.1, 0.5, 0.9])


@dataclass(frozen=True, eq=False)
class Candidate:
    """A number of components and a kind of trend, at the peak of their posterior."""

    hyperprior: Hyperprior
    mode: Maximum

    @property
    def layout(self) -> Layout:
        return self.hyperprior.layout

    @property
    def parameters(self) -> Parameters:
        return self.layout.unpack(self.mode.point)

    def prior(self, problem: Problem) -> MixingDistribution:
        """The mixture at the peak, with any outlier component."""
        peak = problem.mixing(self.layout.unpack(self.mode.point[None]), np.ones(1))
        return peak if problem.outlier_component is None else MixingDistribution.join([peak, problem.outlier_component])

    @cached_property
    def covariance(self) -> Array:
        """Laplace's approximation. A peak on a flat ridge is held to a plausible width."""
        scale, curvatures, axes = principal_curvatures(self.mode.hessian)
        width = self.layout.each(2, 1, 0, 4, 3)
        width[self.layout.slices[2]] = 4 + np.abs(self.parameters.location)
        return np.linalg.inv((axes * curvatures) @ axes.T + np.diag((scale / width) ** 2)) * scale * scale[:, None]

    @cached_property
    def log_evidence(self) -> float:
        """Laplace's approximation, less what it counts twice where two components could pass for each other."""
        if not self.hyperprior.beliefs.spread_may_fall and (self.parameters.spread_trend < 0).any():
            return -np.inf
        volume = 0.5 * np.linalg.slogdet(2 * np.pi * self.covariance)[1]
        traits = np.array(self.layout.unpack(np.eye(len(self.layout)))[2:]).mT  # picks each one from a vector
        gaps = traits[:, :, None] - traits[:, None]
        variances = np.maximum(((gaps @ self.covariance) * gaps).sum(axis=-1), 1e-300)
        mistaken = special.ndtr(-np.sqrt(((gaps @ self.mode.point) ** 2 / variances).sum(axis=0)))
        return float(self.mode.value + volume - np.log(np.tril(mistaken / (1 - mistaken)).sum(axis=1)).sum())


def search_shapes(problem: Problem, beliefs: Beliefs, components: int = MOST_COMPONENTS) -> list[Candidate]:
    """Candidates without a trend, of up to so many components. The first has one."""
    frame = problem.frame
    log_variance = np.log([max(frame.variance / frame.unit**2, 0.05)])
    start = Parameters(np.zeros(0), np.zeros(0), np.zeros(1), log_variance, np.zeros(1))
    return _grown(problem, [_fit(problem, beliefs, Trend(), start)], components)


def search_trends(problem: Problem, shapes: list[Candidate], components: int, *, insist: bool) -> list[Candidate]:
    """Candidates with a trend. Unless we `insist`, they get more components only if they can rival `shapes`."""
    single, plain = shapes[0], best(shapes)
    trends = [trend for trend in single.hyperprior.beliefs.trends if trend != Trend()]
    found = _with_trends(problem, single, trends)[1:]
    if Trend(0, 1) in trends and (steep := stretched(problem, single)).log_evidence > best(found).log_evidence + 1:
        found = _with_trends(problem, steep, trends)
    # Outliers and humps can pass for a trend while there is one component to fit them, and can hide one.
    shaped = [] if plain is single else _with_trends(problem, plain, trends)[1:]
    if insist or best(found + shaped).log_evidence > plain.log_evidence - _HOPELESS:
        found = _grown(problem, found, components)
    layouts = dict.fromkeys(candidate.layout for candidate in found + shaped)
    return [best([candidate for candidate in found + shaped if candidate.layout == layout]) for layout in layouts]


def stretched(problem: Problem, single: Candidate) -> Candidate:
    """One component whose spread follows size. Precise rows that agree hide a steep fall from Newton's method."""
    slope, rise = (grid.reshape(-1, 1) for grid in np.meshgrid([0, -1.5, -3, -6], [0, 4, 8, 12]))
    now, same = single.parameters, np.ones_like(slope)
    starts = Parameters(slope[:, :0], slope, now.location * same, now.log_variance + rise, 0 * same)
    with np.errstate(all="ignore"):
        start = np.nan_to_num(problem.mixed(starts) @ problem.cells.counts, nan=-np.inf).argmax()
    return _fit(problem, single.hyperprior.beliefs, Trend(0, 1), Parameters(*(part[start] for part in starts)))


def best(candidates: list[Candidate]) -> Candidate:
    return max(candidates, key=lambda candidate: candidate.log_evidence)


def _grown(problem: Problem, latest: list[Candidate], components: int) -> list[Candidate]:
    """These candidates of one component, and all that are fitted on the way until more components stop paying."""
    # In a large table, spare components cost little evidence and much time, and change no posterior.
    least_gain = np.interp(np.log10(problem.cells.total), [2.5, 3.5, 5], [-3, 0, 3])
    found = latest
    for count in range(2, int(min(components, 1 + problem.cells.total / 4)) + 1):
        leader, so_far = best(latest), best(found)
        starts = _additions(problem, leader, 2 if count <= 3 else 1)
        grown = best([_fit(problem, leader.hyperprior.beliefs, leader.layout.trend, start) for start in starts])
        alive = [c.layout.trend for c in latest if count == 2 or c.log_evidence > leader.log_evidence - _HOPELESS]
        latest = _with_trends(problem, grown, alive)
        found = found + latest
        gain = best(latest).log_evidence - so_far.log_evidence
        if gain < least_gain or (gain < 0 and count >= so_far.layout.components + 2):
            break
    return found


def _with_trends(problem: Problem, fitted: Candidate, trends: Sequence[Trend]) -> list[Candidate]:
    """`fitted`, then the same shape under each other trend, starting each time from the best so far."""
    found = [fitted]
    for trend in trends:
        if trend != fitted.layout.trend:
            found.append(_fit(problem, fitted.hyperprior.beliefs, trend, best(found).parameters))
    return found


def _fit(problem: Problem, beliefs: Beliefs, trend: Trend, start: Parameters) -> Candidate:
    layout = Layout(len(start.location), trend)
    hyperprior = Hyperprior(layout, problem.cells.total, beliefs)

    def log_posterior(vector: Array) -> tuple[float, Array, Array]:
        data, belief = problem.evaluate(layout, vector), hyperprior.evaluate(vector)
        return data[0] + belief[0], data[1] + belief[1], data[2] + belief[2]

    return Candidate(hyperprior, problem.find_mode(log_posterior, layout, layout.pack(start), _TOLERANCE))


def _additions(problem: Problem, parent: Candidate, tries: int) -> list[Parameters]:
    """Starting points with one more component: the most promising of each width, the best first."""
    cells, frame, old = problem.cells, problem.frame, parent.parameters
    current = problem.mixed(old)
    fitted = problem.mixing(Parameters(*(part[None] for part in old)), np.ones(1))
    shift, scale = fitted.movement(problem.sizes, cells.predictor)
    positions = (cells.likelihoods.linked()[0] - shift[0] - frame.centre) / (scale[0] * frame.unit)
    worst = np.argsort(current - cells.likelihoods.log_saturated())[:_WORST_CELLS]
    spots = np.unique(np.concatenate([quantiles(positions, cells.counts, _SPOTS), positions[worst]]))
    location, width = (grid.ravel() for grid in np.meshgrid(spots, _WIDTHS))
    offered = fitted.offering(frame.centre + frame.unit * location, (frame.unit * width) ** 2)

    log_ratio = problem.log_marginals(offered) - current
    capped = np.clip(log_ratio, -50, 50)
    ratio, shares = np.exp(capped), np.append(_SHARES, [min(1 / cells.total, 0.01), 0.01])
    gains = np.array([np.log(1 - share + share * ratio) @ cells.counts for share in shares])
    gains += np.maximum(log_ratio - capped, 0) @ cells.counts + np.log(shares * (1 - shares))[:, None]
    gains -= 2 * np.log1p(location**2 / 7)  # about the hyperprior's dislike of far components

    by_width = gains.max(axis=0).reshape(len(_WIDTHS), -1)
    picks = by_width.argmax(axis=1) + len(spots) * np.arange(len(_WIDTHS))
    return [
        old._replace(
            location=np.append(old.location, location[pick]),
            log_variance=np.append(old.log_variance, 2 * np.log(width[pick])),
            logits=np.append(log_softmax(old.logits), np.log(1 / (1 / shares[gains[:, pick].argmax()] - 1))),
        )
        for pick in picks[np.argsort(-by_width.max(axis=1))[:tries]]
    ]
