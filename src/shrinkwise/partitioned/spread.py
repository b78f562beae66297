"""The spread of single votes, where it is not given, from sums over all the parts of a table of ratings."""

import numpy as np
from scipy import special

from shrinkwise.common.arrays import Array
from shrinkwise.observations.measured import Measured
from shrinkwise.observations.ratings import Ratings
from shrinkwise.observations.vote_spread import USUAL_SHARE, USUAL_WORTH, guess_from_slope, guess_note, pool_vote_sd

_POWERS = 5


def spread_sums(rows: Measured, *, from_stars: bool) -> Array:
    """For stars, the squared deviations and their degrees of freedom. Else each sum of mean^i / votes^j."""
    if not isinstance(rows, Ratings) or "vote_sd" in rows.stated:
        return np.zeros(0)
    mean, votes = (column[rows.likelihoods.precision > 0] for column in (rows.mean, rows.votes))
    if not from_stars:
        return np.vander(mean, _POWERS, increasing=True).T @ np.vander(1 / votes, 3, increasing=True)
    freedom, usual = np.maximum(votes - 1, 0).sum(), USUAL_SHARE * np.ptp(rows.bounds)
    return np.array([rows.vote_sd**2 * (freedom + USUAL_WORTH) - USUAL_WORTH * usual**2, freedom])


def vote_sd_from(sums: Array, bounds: tuple[float, float]) -> tuple[float, tuple[str, ...]]:
    """What the whole table would have given, and any note on it."""
    if sums.ndim == 1:
        return pool_vote_sd(sums[:1], sums[1:] + 1, bounds), ()
    rows, guess = sums[0, 0], USUAL_SHARE * (bounds[1] - bounds[0])
    central = _centring(_POWERS, sums[1, 0] / rows) @ sums @ _centring(3, sums[0, 1] / rows).T
    if (spread := central[0, 2]) > 1e-12 * sums[0, 2]:
        variance = (central[4, 2] + (central[2, 0] / rows) ** 2 * spread) / spread**2
        guess = guess_from_slope(central[2, 1] / spread, variance, bounds)
    return guess, (guess_note(guess),)


def _centring(powers: int, centre: float) -> Array:
    """The matrix that turns sums of powers into sums of powers about `centre`."""
    i, j = np.indices((powers, powers))
    return special.comb(i, j) * (-centre) ** np.maximum(i - j, 0)
