"""Checkpoints of `transformers`, read as presets of ours."""

from typing import Any

from kerasgraph.presets.convert.base import Converter
from kerasgraph.presets.convert.bert import Albert, Bert, Roberta
from kerasgraph.presets.convert.gpt2 import GPT2
from kerasgraph.presets.convert.graphormer import Graphormer
from kerasgraph.presets.convert.vit import DeiT, ViT

__all__ = ["Converter", "converter_for"]

_CONVERTERS = {
    kind.MODEL_TYPE: kind for kind in (Albert, Bert, DeiT, GPT2, Graphormer, Roberta, ViT)
}


def converter_for(config: dict[str, Any], source: str) -> Converter:
    """The converter for a checkpoint's `config.json`."""
    kind = _CONVERTERS.get(str(config["model_type"]))
    if kind is None:
        raise ValueError(
            f"{source} has model_type {config['model_type']!r}. kerasgraph reads these: "
            f"{', '.join(_CONVERTERS)}."
        )
    return kind(config, source)
