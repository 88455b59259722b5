"""Over-smoothing: how alike a model's tokens become from layer to layer."""

import contextlib
from collections.abc import Iterator
from typing import Any

import keras
import numpy as np

from kerasgraph.analysis.plotting import new_axes
from kerasgraph.analysis.recording import each_input, mean_over_inputs
from kerasgraph.backend import private
from kerasgraph.layers.walk import attention_layers, watching


def hidden_states(
    model: keras.Model, x: Any, batch_size: int | None = None
) -> list[list[np.ndarray] | None]:
    """For each input, the `(tokens, width)` output of each block, without padding.

    A block is the layer that holds an attention layer. Where a model holds one directly,
    it is the attention layer itself. Inputs are as for `attention_maps`.

    Example:
        >>> from kerasgraph.models import GradformerBackbone
        >>> [states] = hidden_states(GradformerBackbone(num_layers=2, hidden_dim=16), ["CCO"])
        >>> len(states), states[0].shape
        (2, (3, 16))
    """
    found = dict(_each_input(model, x, batch_size))
    return [found[row] for row in range(len(found))]


def token_similarity(model: keras.Model, x: Any, batch_size: int | None = None) -> np.ndarray:
    """The mean cosine similarity of two different tokens of one input, as `(layers,)`.

    It is 1 when all tokens have become the same. Inputs of one token are left out.

    Example:
        >>> from kerasgraph.models import GradformerBackbone
        >>> token_similarity(GradformerBackbone(num_layers=2), ["c1ccccc1"]).round(3).tolist()
        [1.0, 1.0]
    """

    def measure(tokens: np.ndarray) -> float:
        units = tokens / np.maximum(np.linalg.norm(tokens, axis=1, keepdims=True), 1e-30)
        pairs = len(units) * (len(units) - 1)
        return (np.square(units.sum(0)).sum() - np.square(units).sum()) / pairs if pairs else np.nan

    return mean_over_inputs(_each_input(model, x, batch_size), measure)[:, 0]


def singular_values(model: keras.Model, x: Any, batch_size: int | None = None) -> np.ndarray:
    """The singular values of an input's hidden states over the largest, as `(layers, rank)`.

    The faster they fall, the fewer directions the tokens use. Each entry is the mean over
    the inputs that have so many.

    Example:
        >>> from kerasgraph.models import GradformerBackbone
        >>> singular_values(GradformerBackbone(num_layers=2), ["CCO", "CN"]).shape
        (2, 3)
    """

    def measure(tokens: np.ndarray) -> np.ndarray:
        values = np.linalg.svd(tokens, compute_uv=False)
        return np.asarray(values / max(values[0], 1e-30))

    return mean_over_inputs(_each_input(model, x, batch_size), measure)


def plot_token_similarity(
    similarity: np.ndarray, axes: Any = None, label: str | None = None
) -> Any:
    """A line over the layers. Pass the returned axes again to compare models.

    Example:
        >>> plot_token_similarity(np.array([0.2, 0.5])).get_xlabel()
        'Layer'
    """
    axes = new_axes(axes)
    axes.plot(similarity, "o-", label=label)
    axes.set(xlabel="Layer", ylabel="Cosine similarity of tokens", xticks=range(len(similarity)))
    if label:
        axes.legend()
    return axes


def plot_singular_values(values: np.ndarray, axes: Any = None) -> Any:
    """A curve for each layer, from dark to light. Returns the axes.

    Example:
        >>> len(plot_singular_values(np.array([[1.0, 0.5], [1.0, 0.1]])).lines)
        2
    """
    from matplotlib import cm, colors, ticker

    axes = new_axes(axes)
    shades = cm.ScalarMappable(colors.Normalize(0, max(len(values) - 1, 1)), "viridis")
    for curve, shade in zip(values, shades.to_rgba(np.arange(len(values))), strict=True):
        axes.semilogy(np.arange(len(curve)) + 1, curve, color=shade, linewidth=1)
    axes.set(xlabel="Index", ylabel="Singular value over the largest")
    axes.figure.colorbar(shades, ax=axes, label="Layer", ticks=ticker.MaxNLocator(integer=True))
    return axes


def _each_input(model: keras.Model, x: Any, batch_size: int | None) -> Iterator[tuple[int, Any]]:
    return each_input(model, x, batch_size, _recording_blocks, (0,))


@contextlib.contextmanager
def _recording_blocks(model: keras.Model) -> Iterator[list[Any]]:
    attention, blocks = set(map(id, attention_layers(model))), []
    for layer in private.all_layers(model):
        inside = [child for child in private.children(layer) if id(child) in attention]
        if inside:
            blocks += inside if isinstance(layer, keras.Model) else [layer]
    recorded: list[Any] = []
    with watching(blocks, lambda _, __, output: recorded.append(keras.tree.flatten(output)[0])):
        yield recorded
