"""What the default asks of each table before it trusts its own model. All of it is worked out on the cells.

Whatever the prior, rows of one size vary at least as much as their noise, in a smooth bell. Where they do not, either
the sizes followed the results or the noise is not what it is said to be.
"""

from dataclasses import replace

import numpy as np
from scipy import special

from shrinkwise.common.arrays import Array
from shrinkwise.common.order import quantiles
from shrinkwise.distributions.mixture import normalised
from shrinkwise.empirical.auto.search import Candidate, best, stretched
from shrinkwise.empirical.cells import Cells
from shrinkwise.empirical.finite import Problem, Trend
from shrinkwise.empirical.mixing import MixingDistribution
from shrinkwise.latent.working import is_unbounded
from shrinkwise.observations.normal_noise import StudentLikelihoods

DECISIVE = 4.0  # a log Bayes factor
SURE = 3.5  # standard errors that a misfit must reach before its size is looked at
OVERSTATED = 0.8  # the variance of the rows, as a share of that of their stated noise
WORST_ERROR = 2.0  # times the variance claimed; 90% intervals then cover 75%
NOISE_SLACK = 0.15  # of the noise variance, which is seldom known better
# Residuals that are narrower than a standard normal, or have a hole: two humps at plus and minus a mean, with an sd.
_TOO_REGULAR = np.array([(0, 0.5), (0, 0.75), (0.7, 0.5), (0.85, 0.5), (0.93, 0.35)])
_STRAYS = 0.05  # the share of rows that stay normal under each of those
_NARROW = 0.5  # the variance of lumpy residuals that are too regular
_FEWEST_EVENTS = 8.0  # expected, below which counts are too lumpy to be compared with a bell
_BAND_ROWS, _MOST_BANDS = 60, 6
_MOST_SIGNAL = 2.0  # times the noise variance; noise could not supply the tails of a prior that varies more
_LARGEST_SQUARE = 16.0  # a residual beyond 4 sds says no more than one just that far


def errors_are_overstated(cells: Cells) -> bool:
    """Whether estimates clearly vary less than their noise alone would make them, as when they are shrunk already."""
    likelihoods, counts = cells.likelihoods, cells.sharp_counts
    if (rows := counts.sum()) < 0.5 * cells.total:
        return False
    centre = np.average(likelihoods.raw, weights=counts * likelihoods.precision)
    mean, se = _mean_and_se((likelihoods.raw - centre) ** 2 * likelihoods.precision, counts)
    too_unlikely = special.chdtr(rows - 1, rows * mean) < special.ndtr(-SURE)
    return bool(mean < OVERSTATED and mean + SURE * se < 1 and too_unlikely)


def shape_is_of_the_noise(problem: Problem, shapes: list[Candidate]) -> bool:
    """Whether the tails that several components fit belong to the noise, as with means of a few skewed values.

    Such noise has a core that is narrower than its se. And it shows most in noisy rows, where a true shape would show
    most in precise ones; unless noisy rows simply vary more, which is a trend.
    """
    cells, single, several = problem.cells, shapes[0], best(shapes)
    if several is single or cells.predictor.log_scale.any():  # doubt about groups' spreads gives tails of its own
        return False
    if isinstance(cells.likelihoods, StudentLikelihoods):  # with one normal prior, its tails would take any large value
        mean, sd = problem.prior_moments(several.prior(problem))
        if cells.counts @ (sd**2 - _MOST_SIGNAL * cells.likelihoods.noise_variance(mean, sd)) > 0:
            return False
    if evidence_too_regular(problem, several, holes=False) > DECISIVE:
        return True
    gain = np.clip(problem.mixed(several.parameters) - problem.mixed(single.parameters), -3, 3)
    low, high = quantiles(cells.size, cells.counts, [1 / 3, 2 / 3])
    if high - low < np.log(1.5):
        return False
    noisy, precise = (_mean_and_se(gain, cells.counts * band) for band in (cells.size <= low, cells.size >= high))
    if noisy[0] - precise[0] < SURE * np.hypot(noisy[1], precise[1]):
        return False
    may_stretch = Trend(0, 1) in single.hyperprior.beliefs.trends
    return not (may_stretch and stretched(problem, single).log_evidence > several.log_evidence)


def widened(problem: Problem, prior: MixingDistribution) -> MixingDistribution:
    """`prior`, with wider intervals at the sizes where its errors are clearly much larger than it claims.

    The errors are measured by Stein's unbiased risk estimate, which needs no model of the prior. For a row with raw
    value y, noise variance N and posterior mean m, it is (y - m)^2 - N + 2 W, where W is the posterior variance within
    a hyperparameter draw. A shift shows sooner in the mean of y - m. Neither holds if the sizes visibly
    followed the results, and then the model needs no excuse.
    """
    if prior.diagnosis.artefact or problem.is_truncated:
        return prior
    cells = problem.cells
    likelihoods, counts, size = cells.likelihoods, cells.sharp_counts, cells.size
    mean, sd = problem.moments(prior)
    within = problem.variance_within_hyperdraws(prior)
    noise = likelihoods.noise_variance(mean, sd)
    unit = likelihoods.noise_variance(*problem.prior_moments(prior))
    excess = np.minimum(((likelihoods.raw - mean) ** 2 + 2 * within - sd**2 - noise) / unit, _LARGEST_SQUARE)
    knots = []
    for band in _bands(size, counts):
        found, se = _mean_and_se(excess, band)
        bias, bias_se = _mean_and_se((likelihoods.raw - mean) / np.sqrt(unit), band)
        allowed = (WORST_ERROR - 1) * np.average(sd**2 / unit, weights=band)
        scattered = found - SURE * se > max(allowed, NOISE_SLACK)
        shifted = abs(bias) - SURE * bias_se > np.sqrt(allowed)
        knots.append((np.average(size, weights=band), max(scattered * (found + se), shifted * bias**2)))
    if not any(extra for _, extra in knots):
        return prior
    diagnosis = replace(prior.diagnosis, fallback=prior.diagnosis.fallback or "wider", widening=np.array(knots).T)
    return replace(prior, diagnosis=diagnosis)


def evidence_too_regular(problem: Problem, candidate: Candidate, *, holes: bool = True) -> float:
    """The log Bayes factor that the residuals about each component are narrower than normal, or have a hole.

    That may hold for the smallest third of the rows, two thirds, or all. Counts too small to form a bell are judged
    by their variance alone.
    """
    cells, likelihoods, prior = problem.cells, problem.cells.likelihoods, candidate.prior(problem)
    components = prior.components(likelihoods.family, problem.sizes, cells.predictor)
    shares = normalised(likelihoods.log_marginal(components) + np.log(prior.weights)[:, None])[0]
    mean, variance = components.mean(), components.variance()
    noise = likelihoods.noise_variance(mean, np.sqrt(variance))
    residual = (likelihoods.raw - mean) / np.sqrt(variance + noise)
    size, counts = cells.size, cells.sharp_counts
    bands = counts * (size <= quantiles(size, cells.counts, [1 / 3, 2 / 3, 1])[:, None])
    events = cells.over_stratum(likelihoods.precision * likelihoods.family.variance_function(prior.weights @ mean))
    events = np.where(is_unbounded(likelihoods), np.inf, events)

    hump, sd = _TOO_REGULAR[(_TOO_REGULAR[:, 0] == 0) | holes].T[:, :, None, None]
    near = np.minimum(np.abs(residual), 6)
    modes = np.exp(-0.5 * ((near - hump) / sd) ** 2) + np.exp(-0.5 * ((near + hump) / sd) ** 2)
    ratio = (shares * modes * np.exp(0.5 * near**2) / (2 * sd)).sum(axis=1)
    # Where noise is the lesser part of a residual, its shape is the prior's. A hole widens the fitted prior, though.
    noise_share = cells.over_stratum(prior.weights @ (noise / (variance + noise)))
    telling = (noise_share > np.where(hump[:, 0] > 0, 0.2, 0.5)) & (events > _FEWEST_EVENTS)
    log_factors = ((telling * np.log(_STRAYS + (1 - _STRAYS) * ratio)) @ bands.T).ravel()

    lumpy = (
        bands * ((noise_share > 0.5) & (events <= _FEWEST_EVENTS)) / (2 + 1 / events)
    )  # over the variance of a squared residual
    squares = (shares * np.clip(residual, -1e6, 1e6) ** 2).sum(axis=0)
    log_factors = np.append(log_factors, lumpy @ ((squares - 1) ** 2 - (squares - _NARROW) ** 2) / 2)
    return float(special.logsumexp(log_factors[log_factors != 0], b=1 / len(log_factors))) if log_factors.any() else 0.0


def _bands(size: Array, counts: Array) -> list[Array]:
    """The counts of the cells in each of a few bands of size, with 0 for the cells outside it."""
    number = int(min(counts.sum() / _BAND_ROWS, _MOST_BANDS))
    if not number:
        return []
    band = np.searchsorted(quantiles(size, counts, np.arange(1, number) / number), size)
    return [counts * (band == place) for place in range(number) if counts[band == place].sum() > _BAND_ROWS / 2]


def _mean_and_se(values: Array, counts: Array) -> tuple[float, float]:
    mean = np.average(values, weights=counts)
    return float(mean), float(np.sqrt(np.average((values - mean) ** 2, weights=counts) / counts.sum()))
