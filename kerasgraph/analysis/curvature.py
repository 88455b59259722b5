"""The two measures that teleportation can raise or lower (Zhao et al., 2305.13404)."""

from collections.abc import Sequence
from typing import Any

from kerasgraph.surface.loss_surface import as_surface
from kerasgraph.symmetry import objectives
from kerasgraph.symmetry.settings import Settings
from kerasgraph.symmetry.teleporter import Teleporter


def average_sharpness(
    model: Any,
    x: Any = None,
    y: Any = None,
    radii: Sequence[float] | None = None,
    directions: int = 48,
    batch_size: int | None = None,
    seed: int = 0,
) -> float:
    """The mean rise of the loss in random directions, where `sharpness` is the worst rise.

    For a small radius `t` and `n` weights it is `t^2 trace(Hessian) / (2 n)`.

    Args:
        model: With `x`, `y` and `batch_size`, as for `LossSurface`; or a `LossSurface`.
        radii: The distances, which the directions take in turn. By default 0.1, 0.5 and
            0.9, times `sqrt(n) / 100` for more than 10,000 weights.
        directions: How many to draw. Each is followed both ways.

    Example:
        >>> import keras, numpy as np
        >>> model = keras.Sequential([keras.Input((1,)), keras.layers.Dense(1, use_bias=False)])
        >>> model.compile(loss="mse")
        >>> round(average_sharpness(model, np.ones((1, 1)), np.zeros((1, 1)), radii=[0.5]), 4)
        0.25
    """
    if directions < 1 or (radii is not None and not min(radii, default=0) > 0):
        raise ValueError(f"`directions` and `radii` must be positive: {directions} and {radii}.")
    surface = as_surface(model, x, y, batch_size)
    return objectives.mean_rise(surface, surface.weights, radii, directions, seed)[0]


def curvature(
    model: Any,
    x: Any = None,
    y: Any = None,
    actions: str | Sequence[str] = "exact",
    layers: Any = None,
    curves: int = 200,
    batch_size: int | None = None,
    seed: int = 0,
) -> float:
    """How much the set of equal loss bends: the mean curvature of curves along the symmetries.

    Each curve is `exp(t M) . w` for one action and a random `M`, and is measured at `t = 0`.

    Args:
        model: With `x`, `y` and `batch_size`, as for `LossSurface`; or a `LossSurface`.
        actions: As for `kerasgraph.teleport`, like `layers`. The paper's measure is `"g1"`.
        curves: How many to draw.

    Example:
        >>> import keras, numpy as np
        >>> dense = [keras.layers.Dense(1, use_bias=False, kernel_initializer="ones") for _ in "ab"]
        >>> model = keras.Sequential([keras.Input((1,)), *dense])
        >>> model.compile(loss="mse")
        >>> round(curvature(model, np.ones((1, 1)), np.zeros((1, 1))), 4)  # a b = 1, at (1, 1)
        0.7071
    """
    if curves < 1:
        raise ValueError(f"`curves` must be positive. Received: {curves}.")
    surface = as_surface(model, x, y, batch_size)
    teleporter = Teleporter(surface.model, Settings(actions=actions, layers=layers))
    teleporter.prepare(surface.batches)
    found = teleporter.usable(surface)
    return objectives.mean_curvature(found, surface.weights.astype(float), curves, seed)[0]
