"""Sharpness-aware wrappers of any Keras optimizer. docs/sam.md compares them."""

from kerasgraph.optimizers import schedules
from kerasgraph.optimizers.ae_sam import AESAM
from kerasgraph.optimizers.base import SharpnessAwareOptimizer
from kerasgraph.optimizers.graph_sam import GraphSAM
from kerasgraph.optimizers.hook import SharpnessAwareStep
from kerasgraph.optimizers.look_sam import LookSAM
from kerasgraph.optimizers.random_sam import RandomSAM
from kerasgraph.optimizers.sam import SAM
from kerasgraph.optimizers.vasso import VaSSO

__all__ = [
    "AESAM",
    "SAM",
    "GraphSAM",
    "LookSAM",
    "RandomSAM",
    "SharpnessAwareOptimizer",
    "SharpnessAwareStep",
    "VaSSO",
    "schedules",
]
