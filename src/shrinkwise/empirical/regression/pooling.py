"""Empirical Bayes one level up: how far to trust many noisy effects, and many groups' spreads."""

import numpy as np

from shrinkwise.common.arrays import Array
from shrinkwise.distributions.mixture import normalised
from shrinkwise.empirical.working import Working, bounded_step, widest_variance

_REAL_SHARES = np.array([0.02, 0.1, 0.3, 0.6, 0.9, 0.999])  # of the covariates, that have any effect
_SCALE_STEP, _MOST_SCALES = 0.3, 50  # of the grid of log sds that a group might have
_SCALE_SPREADS = np.array([0.01, 0.12, 0.2, 0.3, 0.45, 0.7, 1.1, 1.8, 3, 6])  # of those log sds among groups


def pooled_shares(estimates: Array, variances: Array, *, usual: float | None) -> tuple[Array, float]:
    """The share of each estimate that its posterior mean keeps, and the variance among the true effects.

    Effects are normal about 0, with an sd that is averaged over. It is half-Cauchy, with a scale set by the
    `usual` variance. Without one, it is log-uniform, and an unknown part of the effects are exactly 0.
    """
    if len(estimates) == 0:
        return estimates, 0.0
    sparse, typical = usual is None, np.sqrt(np.median(variances))
    largest = max(np.abs(estimates).max(), typical)
    real = _REAL_SHARES[:, None, None] if sparse else np.ones((1, 1, 1))
    least = typical * (1.5 if sparse else 0.3 / len(estimates) ** 0.25)
    sds = np.geomspace(least, 4 * largest, 16 if sparse else 48)[:, None]
    kept = sds**2 / (sds**2 + variances)
    log_ratio = 0.5 * (kept * estimates**2 / variances + np.log(variances / (sds**2 + variances)))
    either = np.logaddexp(np.log(real) + log_ratio, np.log1p(-real)) if sparse else log_ratio[None]
    # Against a null of 0, the likelihood of a huge effect has no digits left to tell one sd from another.
    evidence = (either - log_ratio).sum(axis=-1) - 0.5 * (
        estimates**2 / (sds**2 + variances) + np.log(sds**2 + variances)
    ).sum(axis=-1)
    belief = 0 if usual is None else np.log(sds / (1 + sds**2 / (usual / 2 + typical**2)))[:, 0]
    chance = normalised((evidence + belief).ravel())[0].reshape(evidence.shape)
    shares = np.einsum("rs,rsk->k", chance, np.exp(np.log(real) + log_ratio - either) * kept)
    return shares, float(chance.sum(axis=0) @ sds[:, 0] ** 2)


def group_log_scales(
    working: Working, counts: Array, codes: Array, effects: Array, between: float, *, usual: float, tempered: bool
) -> tuple[float, Array]:
    """The variance within a typical group, and the log of each group's sd over that one's.

    Each group's likelihood is taken on a grid of sds, with its own effect integrated out by Laplace's method. It is
    the data's own likelihood, since a normal one takes the skew of counts for a wide group. Log sds are normal
    among groups. Heavy tails make a group's sd less certain than the model thinks, which `tempered` allows for.
    So far as groups cannot vouch for spreads of their own, they keep the `usual` variance.
    """
    readings, residual, noise = working.readings, working.residual, working.noise
    widest = min(np.abs(residual).max() + np.sqrt(np.median(noise)), np.sqrt(widest_variance(readings)))
    most = np.log(widest)
    least = min(0.5 * np.log(np.quantile(noise, 0.02)), most) - 2
    grid = np.linspace(least, most, min(_MOST_SCALES, 2 + int((most - least) / _SCALE_STEP)))
    log_likelihood = np.empty((len(grid), len(effects)))
    for place, variance in enumerate(np.exp(2 * grid)):
        weight = counts / (noise + variance)
        information = np.bincount(codes, weight) + 1 / between
        step = bounded_step(readings, (np.bincount(codes, weight * residual) - effects / between) / information)
        prior = readings.family.from_link((working.location + step[codes])[None], np.full((1, 1), variance))
        fit = np.bincount(codes, counts * readings.log_marginal(prior)[0])
        log_likelihood[place] = fit - 0.5 * ((effects + step) ** 2 / between + np.log(information))
    if tempered:
        squares = np.minimum(residual**2 * working.weight, 100)
        log_likelihood /= max(1, np.average((squares - 1) ** 2, weights=counts) / 2)
    reliability = _reliability(np.log1p(residual**2 / (noise + usual)), counts, codes)
    likelihood = normalised(log_likelihood * reliability)[0]
    distance = (grid[:, None, None] - grid[:, None]) / _SCALE_SPREADS
    priors = normalised(-0.5 * distance.reshape(len(grid), -1) ** 2)[0]
    marginals = np.maximum(priors.T @ likelihood, 1e-300)
    chance = normalised(np.log(marginals).sum(axis=1))[0]
    posterior = likelihood * (priors @ (chance[:, None] / marginals))
    log_sds = 0.5 * np.log(np.exp(2 * grid) @ posterior / posterior.sum(axis=0))
    evident = reliability.mean()
    return float(np.exp(2 * log_sds.mean() * evident) * usual ** (1 - evident)), log_sds - log_sds.mean()


def _reliability(straying: Array, counts: Array, codes: Array) -> Array:
    """How far each group's rows can vouch for its spread, by the Spearman-Brown formula.

    One outlier makes a small group look wide, and would then be excused by its own evidence. A spread belongs to
    the group only so far as rows of one group stray alike. Two rows always do, about their own centre.
    """
    straying = straying - np.average(straying, weights=counts)
    rows, sums, squares = (np.bincount(codes, counts * straying**power) for power in range(3))
    spare = np.maximum(rows - 2, 0)
    pairs = (sums**2 - squares) / np.maximum(rows - 1, 1)
    correlation = np.clip(pairs[spare > 0].sum() / max(squares[spare > 0].sum(), 1e-300), 0, 0.999)
    return spare * correlation / (spare * correlation + 1 - correlation)
