"""The likelihood of each kind of data, as a kernel for quadrature."""

from dataclasses import replace

import numpy as np
from scipy import special

from shrinkwise.bayes.general_priors import function_kernel
from shrinkwise.common.arrays import Array
from shrinkwise.distributions.kernel import Kernel
from shrinkwise.observations.likelihood import Likelihood
from shrinkwise.observations.maxima import Maxima, UniformLikelihoods
from shrinkwise.observations.measured import Measured
from shrinkwise.observations.normal_noise import StudentLikelihoods
from shrinkwise.observations.row_likelihoods import Likelihoods

_SCORES = np.array([-12, -4, -1.5, 0, 1.5, 4, 12])[:, None]  # standard errors from the raw estimate


def likelihood_kernel(observations: Measured | Maxima | Likelihood) -> Kernel:
    if isinstance(observations, Likelihood):
        support = observations.interval or (-np.inf, np.inf)
        return function_kernel(observations.log_likelihood, "log_likelihood", support, observations.search)
    if isinstance(observations, Maxima):
        return _of_maxima(observations.likelihoods)
    likelihoods, scale = observations.likelihoods, observations.scale

    def log_likelihood(t: Array, units: Array) -> Array:
        return _log_likelihood(likelihoods.take(units), t)

    with np.errstate(all="ignore"):
        centre, variance = likelihoods.linked()
        marks = likelihoods.family.unlink(centre + _SCORES * np.sqrt(variance))
        if scale.log:
            return Kernel.of(lambda t, units: log_likelihood(np.log(t), units), 0, np.inf, np.exp(marks))
    support = scale.bounds or likelihoods.family.support
    return Kernel.of(log_likelihood, *support, marks)


def _log_likelihood(likelihoods: Likelihoods, t: Array) -> Array:
    """The marginal under a point mass at t, except that Student's t need not be approximated here."""
    if isinstance(likelihoods, StudentLikelihoods):
        df = np.minimum(likelihoods.df, 1e300)
        return -(df + 1) / 2 * np.log1p((likelihoods.raw - t) ** 2 * likelihoods.precision / df)
    return likelihoods.log_marginal(replace(likelihoods.family, centre=t, dispersion=np.zeros(())))


def _of_maxima(likelihoods: UniformLikelihoods) -> Kernel:
    largest, n = likelihoods.raw, likelihoods.precision
    marks = largest * (1 + np.array([[0.1], [1], [10]]) / np.maximum(n, 1))
    scale = np.where(n > 0, largest, 1)
    return Kernel.of(lambda t, units: -special.xlogy(n[units], t / scale[units]), largest, np.inf, marks)
