"""Empirical Bayes from the marginal density: Tweedie, Robbins, local fdr and James-Stein."""
