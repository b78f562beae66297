"""How far single votes fall from an item's true rating."""

import numpy as np

from shrinkwise.common.arrays import Array
from shrinkwise.common.wording import number

USUAL_SHARE = 0.25  # of the range of the scale
USUAL_WORTH = 2.0  # degrees of freedom that the usual share adds to a pooled estimate
_GUESS_LOG_SD = 0.15  # how far a guess from means and counts may stray from the usual share


def pool_vote_sd(squares: Array, votes: Array, bounds: tuple[float, float]) -> float:
    """Pool each item's sum of squared deviations. The usual share keeps identical votes from giving 0."""
    usable = (votes > 1) & np.isfinite(squares)
    usual = USUAL_SHARE * (bounds[1] - bounds[0])
    return float(np.sqrt((squares[usable].sum() + USUAL_WORTH * usual**2) / ((votes[usable] - 1).sum() + USUAL_WORTH)))


def guess_vote_sd(mean: Array, votes: Array, bounds: tuple[float, float]) -> float:
    """A guess from means and counts alone, pulled toward a quarter of the range.

    The variance of a mean is the true variance plus vote_sd^2 / votes, so the slope of squared deviations on
    1 / votes estimates vote_sd^2. Small audiences also differ for other reasons, which no number of rows averages
    out, so the estimate never counts for more than the usual share does.
    """
    mean, inverse = mean[votes > 0], 1 / votes[votes > 0]
    if len(mean) < 10 or np.ptp(inverse) == 0:
        return USUAL_SHARE * (bounds[1] - bounds[0])
    squares, inverse = (mean - mean.mean()) ** 2, inverse - inverse.mean()
    leverage = inverse / (inverse @ inverse)
    return guess_from_slope(leverage @ squares, leverage**2 @ (squares**2 + squares.mean() ** 2), bounds)


def guess_from_slope(slope: float, variance: float, bounds: tuple[float, float]) -> float:
    """The guess, from that slope and its sampling variance."""
    span = bounds[1] - bounds[0]
    usual = USUAL_SHARE * span
    trust = _GUESS_LOG_SD**2 / (2 * _GUESS_LOG_SD**2 + variance / (2 * usual**2) ** 2)
    estimate = np.sqrt(np.clip(slope, (0.1 * span) ** 2, (0.4 * span) ** 2))
    return float(usual * (estimate / usual) ** trust)


def guess_note(vote_sd: float) -> str:
    return f"Means and counts barely show how single votes spread; an sd of {number(vote_sd, 2)} was assumed."
