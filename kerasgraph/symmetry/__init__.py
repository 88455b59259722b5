"""Symmetries of a model's weights, and loss-preserving moves along them.

The model's passes are compiled. The moves are small matrix algebra, in 64 bits on the host.
"""

from kerasgraph.symmetry.teleporter import TeleportResult, teleport

__all__ = ["TeleportResult", "teleport"]
