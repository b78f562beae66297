"""How much of a size trend to take, when the table cannot show whether it is real.

If sizes were fixed before the results, the answer with the trend is Bayes' rule. If they followed the results, as
under a bandit or early stopping, the plain answer is, whatever the mechanism: a stopping rule does not enter the
likelihood. The same table can arise either way.

Let D be the mean squared distance between the two answers, and R the mean variance of the plain posteriors. Taking a
share w of the trend adds w^2 D to the error R if the plain answer is right, and forgoes (1 - w)^2 of the gain if
the trend is. With w = R / (R + D / 4c) the first is at most c R, for any D. A real trend seldom has D above R, since it
cannot explain more than all of the plain error, and with c near 1/4 then keeps three quarters of its gain.
"""

import numpy as np

from shrinkwise.common.arrays import Array
from shrinkwise.common.order import quantiles
from shrinkwise.empirical.cells import Cells

WORST_EXCESS = 0.275  # the most that a false trend may add to the squared error, as a share of it
_UNLIKE_SIZES = 300  # the ratio of the precisions at the 90% and 10% points


def trend_share(plain: Array, trended: Array, cells: Cells, chance: float = 1.0, bent: float = 0.0) -> float:
    """`plain` and `trended` are each cell's posterior mean and sd, stacked. The trend has probability `chance`.

    Luck bends a trend, since it moves noisy rows most. So one that is curved, with probability `bent`, may add only
    half as much to the error.

    Sizes can lie further apart than stopping early would set them, as where the precise rows are all zeros. There the
    share is raised if, were the trend real, the shrunk values would lose over half of their edge over the raw ones.
    """
    noise = cells.likelihoods.noise_variance(*plain)
    terms = [(chance * (trended[0] - plain[0])) ** 2, plain[1] ** 2, noise - trended[1] ** 2]
    distance, risk, edge = np.average(terms, axis=1, weights=cells.counts)
    if not distance > 0:
        return 1.0
    share = risk / (risk + distance / (4 * WORST_EXCESS * (1 - bent / 2)))
    if edge > 0 and np.ptp(quantiles(cells.predictor.size, cells.counts, [0.1, 0.9])) > np.log(_UNLIKE_SIZES):
        share = max(share, 1 - np.sqrt(edge / (2 * distance)))
    return float(share)
