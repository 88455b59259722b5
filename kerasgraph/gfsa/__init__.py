"""Putting GFSA into a model that exists already."""

from kerasgraph.gfsa.apply import apply_gfsa, freeze_except_gfsa

__all__ = ["apply_gfsa", "freeze_except_gfsa"]
