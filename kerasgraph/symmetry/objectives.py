"""What a teleport climbs. Each objective gives its value and its gradient for the weights."""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from kerasgraph.surface.loss_surface import LossSurface
from kerasgraph.symmetry.action import Action
from kerasgraph.symmetry.exact import ExactAction

Measured = tuple[float, np.ndarray]


class Objective:
    """`measure(weights, elements)` is called with the group elements that led to `weights`."""

    def __init__(self, surface: LossSurface, actions: Sequence[Action], seed: int) -> None:
        self.surface, self.actions, self.seed = surface, actions, seed

    def measure(self, weights: np.ndarray, elements: Sequence[np.ndarray]) -> Measured:
        raise NotImplementedError

    def ascent(self, action: Action, weights: np.ndarray, slope: np.ndarray) -> np.ndarray:
        """The way up for one action, given the second result of `measure`."""
        return action.ascent(weights, slope)


class GradientNorm(Objective):
    """The L2 norm of the loss's gradient."""

    def __init__(self, surface: LossSurface, actions: Sequence[Action], seed: int) -> None:
        super().__init__(surface, actions, seed)
        self._start = surface.loss_and_gradient(surface.weights)[1]

    def measure(self, weights: np.ndarray, elements: Sequence[np.ndarray]) -> Measured:
        if not all(isinstance(action, ExactAction) for action in self.actions):
            gradient = self.surface.loss_and_gradient(weights)[1]
            return float(np.linalg.norm(gradient)), self.surface.hessian_product(gradient, weights)
        # An exact action carries the gradient along, so the model need not run again.
        gradient = self._start.copy()
        for action, g in zip(self.actions, elements, strict=True):
            action.move(gradient, g, dual=True)  # type: ignore[call-arg]
        return float(np.linalg.norm(gradient)), gradient

    def ascent(self, action: Action, weights: np.ndarray, slope: np.ndarray) -> np.ndarray:
        if all(each.exact for each in self.actions):
            return -action.ascent(slope, slope)  # the gradient moves against the weights
        return action.ascent(weights, slope)


class Sharpness(Objective):
    def measure(self, weights: np.ndarray, elements: Sequence[np.ndarray]) -> Measured:
        return mean_rise(self.surface, weights, None, 36, self.seed)


class Curvature(Objective):
    def measure(self, weights: np.ndarray, elements: Sequence[np.ndarray]) -> Measured:
        return mean_curvature(self.actions, weights, 24, self.seed)


#: Each objective's measure, and whether it is raised or lowered.
OBJECTIVES: dict[str, tuple[type[Objective], int]] = {
    "gradient_norm": (GradientNorm, 1),
    "lower_sharpness": (Sharpness, -1),
    "raise_sharpness": (Sharpness, 1),
    "lower_curvature": (Curvature, -1),
    "raise_curvature": (Curvature, 1),
}


def mean_rise(
    surface: LossSurface,
    weights: np.ndarray,
    radii: Sequence[float] | None,
    directions: int,
    seed: int,
) -> Measured:
    """The mean of `L(w + t u) - L(w)`. Each `u` comes with `-u`, which cancels the slope."""
    if radii is None:  # the same size for each weight, from 10,000 weights on
        radii = [t * max(1, math.sqrt(weights.size) / 100) for t in (0.1, 0.5, 0.9)]
    loss, gradient = surface.loss_and_gradient(weights)
    rise, slope = -loss, -gradient
    for shift in _shifts(weights.size, radii, directions, seed):
        loss, gradient = surface.loss_and_gradient(weights + shift)
        rise, slope = rise + loss / (2 * directions), slope + gradient / (2 * directions)
    return rise, slope


def _shifts(size: int, radii: Sequence[float], count: int, seed: int) -> Iterator[np.ndarray]:
    rng = np.random.default_rng(seed)
    for radius in np.resize(radii, count):
        direction = rng.normal(size=size)
        direction *= radius / np.linalg.norm(direction)
        yield from (direction, -direction)


def mean_curvature(
    actions: Sequence[Action], weights: np.ndarray, curves: int, seed: int
) -> Measured:
    """The mean curvature of `exp(t M) . w` at `t = 0`, over actions and random `M`."""
    rng, total, slope = np.random.default_rng(seed), 0.0, np.zeros_like(weights)
    each = -(-curves // len(actions))
    for action in actions:
        if getattr(action, "slope", 1) is None:
            raise ValueError(
                f"Curvature is measured along g1, and the activation after "
                f"{action.layers[0].name!r} cannot be inverted. Use the exact actions."
            )
        for _ in range(each):
            curve = action.curve(weights, rng.normal(size=action.identity().shape))
            value, by_velocity, by_acceleration = curvature_of(curve.velocity, curve.acceleration)
            total += value
            curve.pull(by_velocity, by_acceleration, slope)
    return total / (each * len(actions)), slope / (each * len(actions))


def curvature_of(v: np.ndarray, a: np.ndarray) -> tuple[float, np.ndarray, np.ndarray]:
    """`sqrt(|v|^2 |a|^2 - <v, a>^2) / |v|^3`, and its gradients for `v` and `a`."""
    speed = float(v @ v)
    along = float(v @ a) / speed if speed else 0.0
    normal = a - along * v
    bend = float(np.linalg.norm(normal))
    if not speed or not bend:
        return 0.0, np.zeros_like(v), np.zeros_like(a)
    by_a = normal / (bend * speed)
    return bend / speed, -along * by_a - 2 * bend / speed**2 * v, by_a
