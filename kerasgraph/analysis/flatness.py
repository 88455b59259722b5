"""How sharp the loss is around the current weights."""

from typing import Any

import numpy as np

from kerasgraph.surface.loss_surface import as_surface


def sharpness(
    model: Any,
    x: Any = None,
    y: Any = None,
    rho: float = 0.05,
    steps: int = 10,
    batch_size: int | None = None,
    seed: int = 0,
) -> float:
    """The largest rise of the loss within distance `rho` of the weights: what SAM minimises.

    It is found by projected gradient ascent over all the data, so it is a lower bound.

    Args:
        model: With `x`, `y` and `batch_size`, as for `LossSurface`; or a `LossSurface`.
        rho: The radius, in the L2 norm over all trainable weights.
        steps: The number of ascent steps.
        seed: For the first direction, where the gradient is zero.

    Example:
        >>> import keras
        >>> model = keras.Sequential([keras.Input((1,)), keras.layers.Dense(1, use_bias=False)])
        >>> model.compile(loss="mse")
        >>> model.set_weights([np.array([[3.0]])])
        >>> round(sharpness(model, np.ones((1, 1)), np.zeros((1, 1)), rho=1.0), 3)  # 16 - 9
        7.0
    """
    if not rho > 0 or steps < 1:
        raise ValueError(f"`rho` and `steps` must be positive. Received: {rho} and {steps}.")
    surface = as_surface(model, x, y, batch_size)
    base, gradient = surface.loss_and_gradient(surface.weights)
    if not gradient.any():
        gradient = np.random.default_rng(seed).normal(size=gradient.shape)
    worst, shift, stride = base, np.zeros_like(gradient), 4 * rho
    for _ in range(steps):
        trial = shift + stride * gradient / max(np.linalg.norm(gradient), 1e-300)
        trial *= rho / max(float(np.linalg.norm(trial)), rho)
        loss, slope = surface.loss_and_gradient(surface.weights + trial)
        if not np.isfinite(loss):
            return loss
        if loss > worst:
            worst, shift, gradient = loss, trial, slope
        else:
            stride /= 4
    return worst - base


def top_hessian_eigenvalue(
    model: Any,
    x: Any = None,
    y: Any = None,
    steps: int = 20,
    tolerance: float = 1e-3,
    batch_size: int | None = None,
    seed: int = 0,
) -> float:
    """The largest eigenvalue of the loss's Hessian, by Lanczos iteration.

    Args:
        model: With `x`, `y` and `batch_size`, as for `LossSurface`; or a `LossSurface`.
        steps: The most Hessian-vector products to take, each a pass over the data.
        tolerance: Stop when the estimate's error bound is below this share of it.
        seed: For the first vector.

    Example:
        >>> import keras
        >>> model = keras.Sequential([keras.Input((1,)), keras.layers.Dense(1, use_bias=False)])
        >>> model.compile(loss="mse")
        >>> round(top_hessian_eigenvalue(model, np.ones((1, 1)), np.zeros((1, 1))), 3)
        2.0
    """
    from scipy.linalg import eigh_tridiagonal

    if steps < 1:
        raise ValueError(f"`steps` must be positive. Received: {steps}.")
    surface = as_surface(model, x, y, batch_size)
    current = np.random.default_rng(seed).normal(size=surface.weights.shape)
    current /= np.linalg.norm(current)
    previous = np.zeros_like(current)
    diagonal, beside = [], [0.0]
    for _ in range(steps):
        residual = surface.hessian_product(current) - beside[-1] * previous
        diagonal.append(residual @ current)
        residual -= diagonal[-1] * current
        values, vectors = eigh_tridiagonal(np.array(diagonal), np.array(beside[1:]))
        beside.append(float(np.linalg.norm(residual)))
        if beside[-1] * abs(vectors[-1, -1]) <= tolerance * abs(values[-1]):
            break
        previous, current = current, residual / beside[-1]
    return float(values[-1])
