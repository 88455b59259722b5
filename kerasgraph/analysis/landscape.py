"""A slice through the loss."""

import dataclasses
import math
from typing import Any

import numpy as np

from kerasgraph.analysis.plotting import new_axes
from kerasgraph.surface.loss_surface import LossSurface, as_surface


@dataclasses.dataclass(frozen=True)
class Landscape:
    """`losses[i]` or `losses[i, j]` is the loss at `weights + offsets[i] d0 (+ offsets[j] d1)`.

    Example:
        >>> Landscape(np.arange(-1, 2), np.array([1, 0, 1]), np.ones((1, 5))).plot().get_ylabel()
        'Loss'
    """

    offsets: np.ndarray
    losses: np.ndarray
    directions: np.ndarray

    def plot(self, axes: Any = None, label: str | None = None) -> Any:
        """Draw a curve or a contour map, and return the axes."""
        axes = new_axes(axes)
        if self.losses.ndim == 1:
            axes.plot(self.offsets, self.losses, label=label)
            axes.set(xlabel="Offset along the direction", ylabel="Loss")
            if label:
                axes.legend()
        else:
            filled = axes.contourf(self.offsets, self.offsets, self.losses.T, levels=16)
            axes.plot(0, 0, "w+")
            axes.set(xlabel="First direction", ylabel="Second direction", title=label)
            axes.figure.colorbar(filled, ax=axes, label="Loss")
        return axes


def loss_landscape(
    model: Any,
    x: Any = None,
    y: Any = None,
    radius: float = 0.5,
    points: int = 21,
    dimensions: int = 1,
    batch_size: int | None = None,
    seed: int = 0,
) -> Landscape:
    """The loss along one or two random directions through the weights.

    Directions are filter-normalised (Li et al., 1712.09913), so that slices of different
    models can be compared: each output unit's part of a direction is as long as that
    unit's weights. Biases and other vectors do not move.

    Args:
        model: With `x`, `y` and `batch_size`, as for `LossSurface`; or a `LossSurface`.
        radius: The largest offset, as a share of the weights.
        points: The number of offsets along each direction.
        dimensions: 1 or 2.
        seed: For the directions.

    Example:
        >>> import keras
        >>> model = keras.Sequential([keras.Input((2,)), keras.layers.Dense(1)])
        >>> model.compile(loss="mse")
        >>> loss_landscape(model, np.eye(2), np.ones((2, 1)), points=5, dimensions=2).losses.shape
        (5, 5)
    """
    if dimensions not in (1, 2):
        raise ValueError(f"`dimensions` must be 1 or 2. Received: {dimensions!r}.")
    surface, rng = as_surface(model, x, y, batch_size), np.random.default_rng(seed)
    directions = np.stack([_direction(surface, rng) for _ in range(dimensions)])
    offsets = np.linspace(-radius, radius, points)
    losses = np.empty((points,) * dimensions)
    for index in np.ndindex(losses.shape):
        losses[index] = surface.loss(surface.weights + offsets[list(index)] @ directions)
    return Landscape(offsets, losses, directions)


def _direction(surface: LossSurface, rng: np.random.Generator) -> np.ndarray:
    direction, start = np.zeros(surface.weights.shape), 0
    for variable in surface.variables:
        part = slice(start, start + math.prod(variable.shape))
        start = part.stop
        if len(variable.shape) > 1 and variable.name != "bias":
            weights = surface.weights[part].reshape(-1, variable.shape[-1])
            noise = rng.normal(size=weights.shape)
            lengths = np.linalg.norm(weights, axis=0) / np.linalg.norm(noise, axis=0)
            direction[part] = (noise * lengths).ravel()
    return direction
