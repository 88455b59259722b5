"""Sharpness-aware wrappers of any Keras optimizer. docs/sam.md compares them."""

from kerasgraph.optimizers import schedules
from kerasgraph.optimizers.base import SharpnessAwareOptimizer
from kerasgraph.optimizers.graph_sam import GraphSAM
from kerasgraph.optimizers.hook import SharpnessAwareStep
from kerasgraph.optimizers.sam import SAM

__all__ = ["SAM", "GraphSAM", "SharpnessAwareOptimizer", "SharpnessAwareStep", "schedules"]
