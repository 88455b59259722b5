"""The hub's models as presets: their tensors' names, and loading them strictly."""

import warnings
from collections.abc import Mapping, Sequence
from typing import Any

import keras
import numpy as np

from kerasgraph import presets
from kerasgraph.backend import private
from kerasgraph.files import PathLike
from kerasgraph.layers.gfsa_options import choose_layers
from kerasgraph.layers.graph_filter_attention import COEFFICIENTS
from kerasgraph.layers.walk import attention_layers
from kerasgraph.models.graph_model import plain
from kerasgraph.presets.preset import HUB_TASKS

MODEL_VERSION = 1


def backbones_of(task: str) -> list[str]:
    return [backbone for backbone, name in HUB_TASKS.items() if name == task]


def open_preset(preset: PathLike, backbones: Sequence[str], wanted: str) -> presets.Preset:
    """Find a preset, which must hold one of these backbones."""
    found = presets.find_preset(preset)
    name = found.config["backbone"].get("class")
    if name not in backbones:
        task = f"kerasgraph.hub.{HUB_TASKS[name]}" if name in HUB_TASKS else "kerasgraph.models"
        raise ValueError(f"{preset} holds a {name}, which {wanted} cannot load. Use {task}.")
    return found


def make_backbone(preset: presets.Preset, overrides: Mapping[str, Any]) -> Any:
    """A preset's architecture, with random weights. `dropout` alone sets every rate."""
    stored = preset.config["backbone"]
    config = {**stored["config"], **overrides}
    if "dropout" in overrides:
        config["attention_dropout"] = overrides.get("attention_dropout")
    return keras.saving.get_registered_object(f"kerasgraph>{stored['class']}")(**config)


def backbone_weights(backbone: keras.Model) -> dict[str, keras.Variable]:
    """Each weight under its name in a preset: the longest path to it, on every backend."""
    by_length = sorted(private.named_weights(backbone), key=lambda pair: len(pair[0]))
    names = {id(weight): name for name, weight in by_length}
    return {f"backbone/{names[id(weight)]}": weight for weight in backbone.weights}


def load_backbone(backbone: Any, tensors: Mapping[str, np.ndarray], preset: presets.Preset) -> None:
    variables, layers = backbone_weights(backbone), attention_layers(backbone)
    had = choose_layers(preset.config["backbone"]["config"].get("gfsa"), len(layers))
    new = {
        id(getattr(layer, name, None))
        for index, layer in enumerate(layers)
        for name in COEFFICIENTS
        if index not in had
    }
    optional = [name for name, variable in variables.items() if id(variable) in new]
    # The converter has checked that the checkpoint's architecture is one without a pooler.
    pooler = [name for name in variables if "/pooled_dense/" in name and name not in tensors]
    if pooler and preset.checkpoint is not None:
        optional += pooler
        warnings.warn(
            f"{preset.source} has no pooler, so the layer behind `pooled_output` is untrained.",
            stacklevel=3,
        )
    mine = {name: tensor for name, tensor in tensors.items() if name.startswith("backbone/")}
    presets.assign_weights(variables, mine, preset.source, optional)


def write(
    folder: PathLike,
    backbone: Any,
    config: Mapping[str, Any] | None = None,
    head: Mapping[str, keras.Variable] | None = None,
    texts: dict[str, str] | None = None,
) -> None:
    own = {"backbone": {"class": type(backbone).__name__, "config": plain(backbone.arguments)}}
    weights = {**backbone_weights(backbone), **(head or {})}
    tensors = {name: np.array(weight.numpy()) for name, weight in weights.items()}
    presets.write_preset(folder, {**own, **(config or {})}, tensors, texts)
