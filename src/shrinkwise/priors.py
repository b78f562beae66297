"""Priors as people state them: by mean and sd, by two quantiles, or by a centre and a weight in observations."""

from shrinkwise.bayes.general_priors import LogDensity, Mixture
from shrinkwise.bayes.stated import Beta, Gamma, Normal, Pareto

__all__ = ["Beta", "Gamma", "LogDensity", "Mixture", "Normal", "Pareto"]
