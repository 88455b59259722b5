"""What a model's attention layers attend to."""

from collections.abc import Iterator, Sequence
from typing import Any

import keras
import numpy as np

from kerasgraph import backend
from kerasgraph.analysis.batches import read_batches, to_tensors
from kerasgraph.analysis.plotting import new_axes
from kerasgraph.backend import private
from kerasgraph.models.graph_model import GraphModel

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
    axes = new_axes(axes)
    (line,) = axes.plot(np.nanmean(entropy, 1), label=label)
    axes.plot(entropy, ".", color=line.get_color(), alpha=0.5)
    axes.set(xlabel="Layer", ylabel="Attention entropy (nats)", xticks=range(len(entropy)))
    if label:
        axes.legend()
    return axes


def _each_input(model: keras.Model, x: Any, batch_size: int | None) -> Iterator[tuple[int, Any]]:
    """Each input's position and its maps, batch by batch."""

    def record(values: list[Any], inputs: Any) -> list[Any]:
        mapping = list(zip(model.variables, values, strict=True))
        with keras.StatelessScope(mapping), private.recording_attention(model) as recorded:
            private.call_model(model, inputs, training=False)
        if not recorded:
            raise ValueError(f"{model.name} calls no MultiHeadAttention layer.")
        return [keras.ops.cast(weights, "float32") for weights in recorded]

    compiled, values = backend.jit(record), [backend.read(v) for v in model.variables]

    def layers_of(inputs: Any) -> Maps:
        return [keras.ops.convert_to_numpy(w) for w in compiled(values, to_tensors(inputs))]

    if isinstance(model, GraphModel):
        dataset = model.as_dataset(x)
        yield from ((invalid.row, None) for invalid in dataset.invalid)
        batches = model.batches(dataset, batch_size, standard_shapes=True)
        for index, (inputs, *_) in enumerate(batches):
            layers, ids = layers_of(inputs), inputs["graph_ids"]
            tokens = np.arange(layers[0].shape[-1] - ids.shape[1])
            for position, row, slot in batches.placements(index):
                own = np.concatenate([tokens, ids[row]]) == slot
                yield position, [weights[row][:, own][:, :, own] for weights in layers]
        return
    position = 0
    for batch in read_batches(model, x, None, batch_size):
        layers = layers_of(batch.x)
        mask = batch.x.get("padding_mask") if isinstance(batch.x, dict) else None
        for row in range(len(layers[0])):
            yield position, [_crop(w[row], None if mask is None else mask[row]) for w in layers]
            position += 1


def _crop(weights: np.ndarray, real: np.ndarray | None) -> np.ndarray:
    if weights.ndim != 3:
        raise ValueError("Attention over more than one axis cannot be shown as a matrix.")
    if real is None or weights.shape[1:] != (len(real), len(real)):
        return weights
    return weights[:, real != 0][:, :, real != 0]
