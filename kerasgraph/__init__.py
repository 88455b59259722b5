"""Graph transformers, graph-filter attention and sharpness-aware training for Keras 3."""

import importlib
from typing import Any

from kerasgraph import analysis, data, layers, losses, metrics, models, optimizers, search
from kerasgraph.gfsa import apply_gfsa, freeze_except_gfsa
from kerasgraph.presets import list_presets
from kerasgraph.saving import load_model
from kerasgraph.symmetry import teleport

__version__ = "0.1.0"

__all__ = [
    "analysis",
    "apply_gfsa",
    "data",
    "freeze_except_gfsa",
    "hub",
    "layers",
    "list_presets",
    "load_model",
    "losses",
    "metrics",
    "models",
    "optimizers",
    "search",
    "teleport",
]


def __getattr__(name: str) -> Any:
    if name == "hub":  # it imports keras-hub, and so TensorFlow
        return importlib.import_module("kerasgraph.hub")
    raise AttributeError(f"module 'kerasgraph' has no attribute {name!r}")
