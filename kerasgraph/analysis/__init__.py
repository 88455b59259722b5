"""Measures of a model's loss surface, attention and training, with their plots."""

from kerasgraph.analysis.attention import (
    attention_entropy,
    attention_maps,
    plot_attention,
    plot_attention_entropy,
)
from kerasgraph.analysis.flatness import sharpness, top_hessian_eigenvalue
from kerasgraph.analysis.gradient_tracker import GradientTracker
from kerasgraph.analysis.landscape import Landscape, loss_landscape
from kerasgraph.analysis.loss_surface import LossSurface

__all__ = [
    "GradientTracker",
    "Landscape",
    "LossSurface",
    "attention_entropy",
    "attention_maps",
    "loss_landscape",
    "plot_attention",
    "plot_attention_entropy",
    "sharpness",
    "top_hessian_eigenvalue",
]
