"""Measures of a model's loss surface, attention and training, with their plots."""

from kerasgraph.analysis.attention import (
    attention_entropy,
    attention_maps,
    plot_attention,
    plot_attention_entropy,
)
from kerasgraph.analysis.curvature import average_sharpness, curvature
from kerasgraph.analysis.decay import decay_masks, plot_decay_masks
from kerasgraph.analysis.filters import (
    approximation_error,
    frequency_response,
    plot_approximation_error,
    plot_frequency_response,
)
from kerasgraph.analysis.flatness import sharpness, top_hessian_eigenvalue
from kerasgraph.analysis.gradient_tracker import GradientTracker
from kerasgraph.analysis.landscape import Landscape, loss_landscape
from kerasgraph.analysis.smoothing import (
    hidden_states,
    plot_singular_values,
    plot_token_similarity,
    singular_values,
    token_similarity,
)
from kerasgraph.surface.loss_surface import LossSurface

__all__ = [
    "GradientTracker",
    "Landscape",
    "LossSurface",
    "approximation_error",
    "attention_entropy",
    "attention_maps",
    "average_sharpness",
    "curvature",
    "decay_masks",
    "frequency_response",
    "hidden_states",
    "loss_landscape",
    "plot_approximation_error",
    "plot_attention",
    "plot_attention_entropy",
    "plot_decay_masks",
    "plot_frequency_response",
    "plot_singular_values",
    "plot_token_similarity",
    "sharpness",
    "singular_values",
    "token_similarity",
    "top_hessian_eigenvalue",
]
