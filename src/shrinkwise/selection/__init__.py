"""Decisions across units: error rates, lists of discoveries, and ranks."""
