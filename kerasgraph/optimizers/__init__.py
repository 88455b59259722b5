"""Wrappers of any Keras optimizer. See docs/sam.md and docs/teleportation.md."""

from kerasgraph.optimizers import schedules
from kerasgraph.optimizers.ae_sam import AESAM
from kerasgraph.optimizers.base import SharpnessAwareOptimizer
from kerasgraph.optimizers.graph_sam import GraphSAM
from kerasgraph.optimizers.hook import SharpnessAwareStep
from kerasgraph.optimizers.look_sam import LookSAM
from kerasgraph.optimizers.random_sam import RandomSAM
from kerasgraph.optimizers.sam import SAM
from kerasgraph.optimizers.teleportation import Teleportation
from kerasgraph.optimizers.vasso import VaSSO

__all__ = [
    "AESAM",
    "SAM",
    "GraphSAM",
    "LookSAM",
    "RandomSAM",
    "SharpnessAwareOptimizer",
    "SharpnessAwareStep",
    "Teleportation",
    "VaSSO",
    "schedules",
]
