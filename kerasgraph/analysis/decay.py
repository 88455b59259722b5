"""What Gradformer's heads have learned about distance."""

from typing import Any

import keras
import numpy as np
from keras import ops

from kerasgraph.analysis.plotting import new_axes
from kerasgraph.backend import private
from kerasgraph.layers import DecayMask


def decay_masks(model: keras.Layer, max_hops: int = 15) -> np.ndarray:
    """The mask at 0 to `max_hops` hops, `(heads, max_hops + 1)`.

    The heads of several `DecayMask` layers follow each other; a `GradformerBackbone` has one.

    Example:
        >>> from kerasgraph.models import GradformerBackbone
        >>> model = GradformerBackbone(num_heads=4, decay=0.5, start_hop=1)
        >>> decay_masks(model, 3)[0].round(2).tolist()
        [1.0, 1.0, 0.5, 0.25]
    """
    hops, rows = ops.arange(max_hops + 1, dtype="float32")[None, None], []
    for layer in private.all_layers(model):
        if isinstance(layer, DecayMask):
            values = ops.convert_to_numpy(ops.cast(layer(hops), "float32"))[0, :, 0].astype(float)
            rows.append(np.exp(values) if layer.logarithm else values)
    if not rows:
        raise ValueError(f"{model.name} has no DecayMask.")
    return np.concatenate(rows)


def plot_decay_masks(masks: np.ndarray, axes: Any = None) -> Any:
    """A line for each head of `decay_masks`, against the distance. Returns the axes.

    Example:
        >>> len(plot_decay_masks(np.ones((4, 16))).lines)
        4
    """
    axes = new_axes(axes)
    for head, mask in enumerate(masks):
        axes.plot(mask, marker="osv^<>dp"[head % 8], markersize=4, label=f"Head {head}")
    axes.set(xlabel="Distance (hops)", ylabel="Mask", ylim=(0, None))
    axes.xaxis.get_major_locator().set_params(integer=True)
    axes.legend()
    return axes
