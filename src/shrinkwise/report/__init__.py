"""Plots and the HTML report, from plain result records."""
