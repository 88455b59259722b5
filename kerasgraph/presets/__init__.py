"""Presets: from a name, a folder or `hf://...` to a configuration and weights."""

from kerasgraph.presets.preset import Preset, find_preset, list_presets, write_preset
from kerasgraph.presets.weights import assign_weights

__all__ = ["Preset", "assign_weights", "find_preset", "list_presets", "write_preset"]
