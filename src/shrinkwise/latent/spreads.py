"""Empirical Bayes one level up: how far to trust many noisy slopes, and many groups' spreads."""

import numpy as np

from shrinkwise.common.arrays import Array
from shrinkwise.distributions.mixture import normalised
from shrinkwise.latent.working import Working, bounded_step, widest_variance

_REAL_SHARES = np.array([0.02, 0.1, 0.3, 0.6, 0.9, 0.999])  # of the covariates, that have any effect
_CLEAR = 2.0  # standard errors of a correlation
_SLIGHT = 0.01  # a correlation; the levels' residuals then differ in sd by under a tenth
_SCALE_STEP, _MOST_SCALES = 0.3, 50  # of the grid of log sds that a group might have
_POWERS = (0.0, 0.5, 1.0)
_SCALE_SPREADS = np.array([0.01, 0.12, 0.2, 0.3, 0.45, 0.7, 1.1, 1.8, 3, 6])  # of those log sds among groups


def kept_shares(scores: Array) -> Array:
    """The share of each standard normal score that its posterior mean keeps, under a spike and slab.

    The share of real effects and their sd, which is log-uniform, are averaged over.
    """
    real = _REAL_SHARES[:, None, None]
    variances = np.geomspace(1.5, 4 * max(np.abs(scores).max(), 1), 16)[:, None] ** 2
    slab = np.log(real) - 0.5 * (scores**2 / (variances + 1) + np.log(variances + 1))
    either = np.logaddexp(slab, np.log1p(-real) - 0.5 * scores**2)
    chance = normalised(either.sum(axis=-1).ravel())[0].reshape(either.shape[:-1])
    return np.einsum("rs,rsk->k", chance, np.exp(slab - either) * variances / (variances + 1))


def most_unlike(working: Working, counts: Array, factors: dict[int, Array], usual: float) -> int | None:
    """Of factors given by their rows' codes, the one whose levels most clearly differ in spread, if any does."""
    straying = _straying(working, counts, usual)
    scores = {}
    for key, codes in factors.items():
        correlation, spare = _correlation(straying, counts, codes)
        correlation *= correlation > _SLIGHT
        scores[key] = correlation * np.sqrt(spare.sum() ** 2 / max((spare / (spare + 1)).sum(), 1) / 2)
    best = max(scores, key=scores.__getitem__, default=None)
    return best if best is not None and scores[best] > _CLEAR else None


def group_log_scales(
    working: Working, counts: Array, codes: Array, effects: Array, between: Array, *, usual: float, tempered: bool
) -> tuple[float, Array]:
    """The variance within a typical group, and the log of each group's sd over that one's.

    Each group's likelihood is taken on a grid of sds, with its own effect integrated out by Laplace's method. It is
    the data's own likelihood, since a normal one takes the skew of counts for a wide group. Heavy tails
    make a group's sd less certain than the model thinks, which `tempered` allows for.
    So far as groups cannot vouch for spreads of their own, they keep the `usual` variance.
    """
    likelihoods, residual, noise = working.likelihoods, working.residual, working.noise
    widest = min(np.abs(residual).max() + np.sqrt(np.median(noise)), np.sqrt(widest_variance(likelihoods)))
    most = np.log(widest)
    least = min(0.5 * np.log(np.quantile(noise, 0.02)), most) - 2
    grid = np.linspace(least, most, min(_MOST_SCALES, 2 + int((most - least) / _SCALE_STEP)))
    log_likelihood = np.empty((len(grid), len(effects)))
    for place, variance in enumerate(np.exp(2 * grid)):
        weight = counts / (noise + variance)
        information = np.bincount(codes, weight) + 1 / between
        step = bounded_step(likelihoods, (np.bincount(codes, weight * residual) - effects / between) / information)
        prior = likelihoods.family.from_link((working.location + step[codes])[None], np.full((1, 1), variance))
        fit = np.bincount(codes, counts * likelihoods.log_marginal(prior)[0])
        log_likelihood[place] = fit - 0.5 * ((effects + step) ** 2 / between + np.log(information))
    if tempered:
        squares = np.minimum(residual**2 * working.weight, 100)
        log_likelihood /= max(1, np.average((squares - 1) ** 2, weights=counts) / 2)
    reliability = _reliability(_straying(working, counts, usual), counts, codes)
    log_noise = 0.5 * np.bincount(codes, counts * np.log(noise)) / np.maximum(np.bincount(codes, counts), 1e-300)
    log_sds = _pooled_log_sds(grid, normalised(log_likelihood * reliability)[0], log_noise - log_noise.mean())
    evident = reliability.mean()
    return float(np.exp(2 * log_sds.mean() * evident) * usual ** (1 - evident)), log_sds - log_sds.mean()


def _pooled_log_sds(grid: Array, likelihood: Array, log_noise: Array) -> Array:
    """Each group's log root mean square sd, from its `likelihood` of shape (grid, groups).

    log sd ~ Normal(centre + power * `log_noise`, spread), and all three are averaged over. A power of 1 suits groups
    that are measured in different units.
    """
    distance = (grid[:, None, None] - grid[:, None]) / _SCALE_SPREADS
    priors = normalised(-0.5 * distance.reshape(len(grid), -1) ** 2)[0]
    evidence, variances = [], []
    for power in _POWERS:
        shift = np.rint(power * log_noise / (grid[1] - grid[0])).astype(int)
        places = np.clip(np.arange(len(grid))[:, None] + shift, 0, len(grid) - 1)
        shifted = np.take_along_axis(likelihood, places, axis=0)
        marginals = np.maximum(priors.T @ shifted, 1e-300)
        chance, total = normalised(np.log(marginals).sum(axis=1))
        posterior = shifted * (priors @ (chance[:, None] / marginals)) + 1e-300
        evidence.append(total)
        variances.append((np.exp(2 * grid)[places] * posterior).sum(axis=0) / posterior.sum(axis=0))
    return 0.5 * np.log(normalised(np.array(evidence))[0] @ np.array(variances))


def effect_variances(
    working: Working, counts: Array, codes: Array, effects: Array, log_scales: Array, usual: float
) -> tuple[float, Array]:
    """The variance of a typical group's effect, and each group's as a multiple of that.

    Groups whose units vary more often lie further from the centre too, as when they are measured in other units.
    The power by which they do, from 0 to 1, is averaged over.
    """
    information = np.bincount(codes, counts * working.weight) + 1e-300
    means = effects + np.bincount(codes, counts * working.weight * working.residual) / information
    powers, variances = np.linspace(0, 1, 5), usual * np.exp(np.linspace(-2 * np.ptp(log_scales) - 2, 2, 24))
    evidence = np.empty((len(powers), len(variances)))
    for place, power in enumerate(powers):
        totals = variances[:, None] * np.exp(2 * power * log_scales) + 1 / information
        evidence[place] = -0.5 * (np.log(totals) + means**2 / totals).sum(axis=1)
    chances = normalised((evidence + 0.5 * np.log(variances)).ravel())[0].reshape(evidence.shape)
    power = chances.sum(axis=1) @ powers
    return float(np.exp(chances.sum(axis=0) @ np.log(variances))), np.exp(2 * power * log_scales)


def _straying(working: Working, counts: Array, usual: float) -> Array:
    """log(1 + z^2) for each row's standardised residual z.

    The `usual` variance is set by the most precise rows. Beside it, groups that are both wide and noisy would stray
    like any other, so one that weighs most rows alike is taken if it is larger.
    """
    squares, noise = (working.residual * working.trust) ** 2, working.noise
    even = np.average(squares - noise, weights=counts / np.maximum(noise / np.quantile(noise, 0.8), 1) ** 2)
    return np.log1p(
        working.residual**2 / (noise + np.clip(even, usual, max(usual, widest_variance(working.likelihoods))))
    )


def _reliability(straying: Array, counts: Array, codes: Array) -> Array:
    """How far each group's rows can vouch for its spread, by the Spearman-Brown formula.

    One outlier makes a small group look wide, and would then be excused by its own evidence. A spread belongs to
    the group only so far as rows of one group stray alike. Two rows always do, about their own centre.
    """
    correlation, spare = _correlation(straying, counts, codes)
    return spare * correlation / (spare * correlation + 1 - correlation)


def _correlation(straying: Array, counts: Array, codes: Array) -> tuple[float, Array]:
    """Of `straying` between rows of one group, and each group's rows beyond two."""
    straying = straying - np.average(straying, weights=counts)
    rows, sums, squares = (np.bincount(codes, counts * straying**power) for power in range(3))
    spare = np.maximum(rows - 2, 0)
    pairs = (sums**2 - squares) / np.maximum(rows - 1, 1)
    correlation = np.clip(pairs[spare > 0].sum() / max(squares[spare > 0].sum(), 1e-300), 0, 0.999)
    return float(correlation), spare
