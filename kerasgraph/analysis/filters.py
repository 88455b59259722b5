"""What GFSA's filters have learned, and how well they approximate a power of the attention."""

from typing import Any

import keras
import numpy as np

from kerasgraph.analysis.plotting import new_axes, plot_heads
from kerasgraph.analysis.recording import each_input, mean_over_inputs
from kerasgraph.backend import private
from kerasgraph.layers import GraphFilterAttention
from kerasgraph.layers.graph_filter_attention import filter_options
from kerasgraph.layers.walk import attention_layers


def frequency_response(model: keras.Layer, eigenvalues: Any = None) -> np.ndarray:
    """Each head's gain for each eigenvalue of its attention matrix: `(layers, heads, points)`.

    Eigenvalue 1 is the constant signal, and those near 0 are what attention smooths away.
    Plain attention has gain equal to the eigenvalue, and so do layers without GFSA here.

    Args:
        model: A model with at least one `GraphFilterAttention`.
        eigenvalues: By default 101 points from -1 to 1. They may be complex.

    Example:
        >>> layer = GraphFilterAttention(1, 2, order=2, initial_coefficients=(0.5, 1, -1))
        >>> layer.build((1, 3, 2), (1, 3, 2))
        >>> frequency_response(layer, [0.0, 0.5, 1.0]).tolist()
        [[[0.5, 0.75, 0.5]]]
    """
    layers = attention_layers(model)
    if not any(isinstance(layer, GraphFilterAttention) for layer in layers):
        raise ValueError(f"{model.name} has no graph filter. Call `apply_gfsa` first.")
    x = np.linspace(-1, 1, 101) if eigenvalues is None else np.ravel(eigenvalues)
    shape = (len(layers), max(layer.num_heads for layer in layers), len(x))
    gains = np.full(shape, np.nan, np.result_type(x, float))
    for gain, layer in zip(gains, layers, strict=True):
        gain[: layer.num_heads] = x
        if isinstance(layer, GraphFilterAttention):
            w0, w1, wk = (w.numpy().astype(float)[:, None] for w in (layer.w0, layer.w1, layer.wk))
            power = x**layer.order if layer.exact else x + (layer.order - 1) * (x**2 - x)
            gain[: layer.num_heads] = w0 + w1 * x + wk * power
    return gains


def approximation_error(
    model: keras.Model, x: Any, order: int | None = None, batch_size: int | None = None
) -> np.ndarray:
    """How far `A + (K - 1)(A^2 - A)` is from `A^K`, as `(layers, heads)`.

    It is the Frobenius norm of the difference over that of `A^K`, as a mean over inputs.
    A layer whose attention is not square has NaN.

    Args:
        model: With `x` and `batch_size`, as for `attention_maps`. It need not have GFSA.
        order: K; by default that of the model's filters.

    Example:
        >>> from kerasgraph.models import GradformerBackbone
        >>> bool(approximation_error(GradformerBackbone(num_layers=1), ["CCO"], 2).max() < 1e-6)
        True
    """
    orders = {layer.order for layer in attention_layers(model) if hasattr(layer, "order")}
    if order is None and len(orders) != 1:
        raise ValueError("Pass `order`: the model has no filter, or filters of several orders.")
    k = filter_options(orders.pop() if order is None else order, False, ())["order"]

    def measure(a: np.ndarray) -> np.ndarray:
        if a.shape[1] != a.shape[2]:
            return np.full(len(a), np.nan)
        power = np.linalg.matrix_power(a, k)
        gap = np.linalg.norm(a + (k - 1) * (a @ a - a) - power, axis=(1, 2))
        return np.asarray(gap / np.linalg.norm(power, axis=(1, 2)))

    inputs = each_input(model, x, batch_size, private.recording_attention, (1, 2))
    return mean_over_inputs(inputs, measure)


def plot_frequency_response(gains: np.ndarray, eigenvalues: Any = None, axes: Any = None) -> Any:
    """A panel for each layer, with a curve for each head and plain attention dashed.

    Given fewer `axes` than there are layers, it draws the first layers.

    Example:
        >>> len(plot_frequency_response(np.zeros((2, 4, 101))))
        2
    """
    x = np.linspace(-1, 1, gains.shape[2]) if eigenvalues is None else np.real(eigenvalues)
    count = len(gains)
    axes = np.ravel(new_axes(axes, -(-count // 4), min(count, 4), size=(3.2, 2.8)))
    for layer, panel in enumerate(axes[:count]):
        panel.plot(x, np.real(gains[layer]).T, linewidth=1)
        panel.plot(x, x, "k--", linewidth=1)
        panel.set(title=f"Layer {layer}", xlabel="Eigenvalue of the attention", ylabel="Gain")
    for panel in axes[count:]:
        panel.set_visible(False)
    return axes[:count]


def plot_approximation_error(errors: np.ndarray, axes: Any = None, label: str | None = None) -> Any:
    """Each layer's mean error as a line, and its heads as dots. Returns the axes.

    Example:
        >>> plot_approximation_error(np.ones((3, 4)), label="K = 3").get_xlabel()
        'Layer'
    """
    return plot_heads(errors, "Relative error of the approximation", axes, label)
