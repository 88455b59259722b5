"""Graph transformers and sharpness-aware training for Keras 3."""

from kerasgraph import analysis, data, layers, losses, metrics, models, optimizers
from kerasgraph.presets import list_presets
from kerasgraph.saving import load_model

__version__ = "0.1.0"

__all__ = [
    "analysis",
    "data",
    "layers",
    "list_presets",
    "load_model",
    "losses",
    "metrics",
    "models",
    "optimizers",
]
