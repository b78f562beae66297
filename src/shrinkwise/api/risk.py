"""How good estimators are, whatever the truth and on average."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from shrinkwise.common.arrays import ArrayLike, Seed
from shrinkwise.common.errors import InputError
from shrinkwise.frequentist.risk import RiskSimulation, Simulate, exact_risk
from shrinkwise.frequentist.risk_models import SamplingModel, proper_prior
from shrinkwise.frequentist.risk_record import RiskRecord
from shrinkwise.losses import Squared
from shrinkwise.losses.loss import LossLike, as_loss
from shrinkwise.sampling.inputs import check_count

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MOST_SIMULATED_VALUES = 10**8  # at one value of theta


class Risk(RiskRecord):
    """`curves`, `se` and `bayes_risk` map each estimator's name to its figures. Printing it gives a summary."""

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """The risk curves, with bands of two standard errors where they were simulated."""
        from shrinkwise.report.risk_plot import plot_risk

        return plot_risk(self, ax)


def risk(
    estimators: Mapping[str, Any],
    truth: ArrayLike,
    *,
    se: ArrayLike | None = None,
    trials: ArrayLike | None = None,
    exposure: ArrayLike | None = None,
    n: ArrayLike | None = None,
    simulate: Simulate | None = None,
    loss: LossLike = Squared(),  # noqa: B008 (it is frozen)
    prior: Any = None,
    simulations: int = 2000,
    rng: Seed = 0,
) -> Risk:
    """Each estimator's expected loss at each value in `truth`, and its Bayes risk if there is a `prior`.

    `estimators` maps names to functions of the data, or to priors, which stand for their Bayes rules. The data are
    an estimate with normal noise (`se`), the successes in `trials`, the events in an `exposure`, the largest of `n`
    uniform draws, or whatever `simulate(theta, rng)` returns: give one of these.

    The risk is exact unless there is a `simulate`, or `truth` has shape (points, coordinates). Then the loss is
    summed over the coordinates, which `prior` takes to be independent.
    """
    if not isinstance(estimators, Mapping) or not estimators:
        raise InputError("""'estimators' should map names to functions or priors, as in {"raw": lambda x: x}.""")
    truth = _checked_truth(truth)
    given = {"se": se, "trials": trials, "exposure": exposure, "n": n, "simulate": simulate}
    names = [name for name, value in given.items() if value is not None]
    if len(names) != 1:
        raise InputError("Say how the data arise with exactly one of 'se', 'trials', 'exposure', 'n' and 'simulate'.")
    model = simulate or SamplingModel.checked(names[0], given[names[0]], truth)
    belief = None if prior is None else proper_prior(prior, model if isinstance(model, SamplingModel) else None)
    if isinstance(model, SamplingModel) and truth.ndim == 1:
        return Risk(**vars(exact_risk(estimators, truth, model, as_loss(loss), belief)))
    count = check_count(simulations, "simulations", 2, MOST_SIMULATED_VALUES // truth[0].size)
    seed = int(np.random.default_rng(rng).integers(2**62))
    return Risk(**vars(RiskSimulation(estimators, model, as_loss(loss), count, seed).risk(truth, belief)))


def _checked_truth(truth: ArrayLike) -> ArrayLike:
    try:
        values = np.array(truth, float, ndmin=1)
    except (TypeError, ValueError):
        values = np.empty(0)
    if values.ndim > 2 or not values.size or not np.isfinite(values).all():
        raise InputError("'truth' should hold the values of theta to try: finite numbers, or a row of them for each.")
    return values
