"""Thin fronts that join the layers below."""
