"""What a model's attention layers attend to."""

from collections.abc import Iterator, Sequence
from typing import Any

import keras
import numpy as np

from kerasgraph.analysis.plotting import new_axes, plot_heads
from kerasgraph.analysis.recording import each_input
from kerasgraph.backend import private

Maps = list[np.ndarray]


def attention_maps(model: keras.Model, x: Any, batch_size: int | None = None) -> list[Maps | None]:
    """For each input, the `(heads, queries, keys)` weights of each attention layer.

    It works on any model made of `MultiHeadAttention` layers or their subclasses.
    Padding is cut away, if the inputs have a `padding_mask`. A graph's nodes are in the
    featurizer's order, after its graph token if it has one; an invalid molecule gets `None`.

    Example:
        >>> from kerasgraph.models import GradformerBackbone
        >>> [maps] = attention_maps(GradformerBackbone(num_layers=2, num_heads=4), ["CCO"])
        >>> len(maps), maps[0].shape
        (2, (4, 3, 3))
    """
    found = dict(_each_input(model, x, batch_size))
    return [found[row] for row in range(len(found))]


def attention_entropy(model: keras.Model, x: Any, batch_size: int | None = None) -> np.ndarray:
    """The entropy of a query's attention weights in nats, as `(layers, heads)`.

    It is the mean over all queries that are not padding. A layer with fewer heads
    than another has NaN for the rest.

    Example:
        >>> from kerasgraph.models import GradformerBackbone
        >>> attention_entropy(GradformerBackbone(num_layers=2, num_heads=4), ["CCO", "N"]).shape
        (2, 4)
    """
    from scipy.special import entr

    totals: Any = 0.0
    queries: Any = 0
    for _, maps in _each_input(model, x, batch_size):
        if maps is not None:
            sums = np.full((len(maps), max(map(len, maps))), np.nan)
            for layer, weights in enumerate(maps):
                sums[layer, : len(weights)] = entr(weights).sum((1, 2))
            totals = totals + sums
            queries = queries + np.array([[weights.shape[1]] for weights in maps])
    if not np.any(queries):
        raise ValueError("There is no valid input to measure on.")
    entropy: np.ndarray = totals / queries
    return entropy


def plot_attention(
    weights: np.ndarray, labels: Sequence[str] | None = None, axes: Any = None
) -> Any:
    """A heat map for each head of one layer's `(heads, queries, keys)`. Returns the axes.

    Example:
        >>> len(plot_attention(np.full((2, 3, 3), 1 / 3), labels=["C", "C", "O"]))
        2
    """
    heads = len(weights)
    axes = np.ravel(new_axes(axes, -(-heads // 4), min(heads, 4), size=(3.2, 3.0)))
    for head, panel in enumerate(axes[:heads]):
        image = panel.imshow(weights[head], vmin=0, vmax=weights.max())
        panel.set(title=f"Head {head}", xlabel="Key", ylabel="Query")
        if labels is not None:
            upright = max(map(len, labels)) <= 2
            panel.set_xticks(range(len(labels)), labels, fontsize=7, rotation=0 if upright else 90)
            panel.set_yticks(range(len(labels)), labels, fontsize=7)
    for panel in axes[heads:]:
        panel.set_visible(False)
    axes[0].figure.colorbar(image, ax=list(axes), label="Attention weight", shrink=0.8)
    return axes[:heads]


def plot_attention_entropy(entropy: np.ndarray, axes: Any = None, label: str | None = None) -> Any:
    """Each layer's mean entropy as a line, and its heads as dots. Returns the axes.

    Example:
        >>> plot_attention_entropy(np.ones((3, 4))).get_xlabel()
        'Layer'
    """
    return plot_heads(entropy, "Attention entropy (nats)", axes, label)


def _each_input(model: keras.Model, x: Any, batch_size: int | None) -> Iterator[tuple[int, Any]]:
    return each_input(model, x, batch_size, private.recording_attention, (1, 2))
