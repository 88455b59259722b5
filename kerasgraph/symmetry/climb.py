"""Raising or lowering an objective along the symmetries."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from kerasgraph.surface.loss_surface import LossSurface
from kerasgraph.symmetry.objectives import Objective
from kerasgraph.symmetry.settings import Settings

_HALVINGS = 6  # of the step, before the climb ends


class Climb:
    """Ascent in the group, where a step is halved until its effect is a gain."""

    def __init__(
        self, objective: Objective, sign: int, settings: Settings, guide: LossSurface | None
    ) -> None:
        self.objective, self.sign, self.settings = objective, sign, settings
        self.weights = objective.surface.weights.astype(float)
        self.elements = [action.identity() for action in objective.actions]
        self.value, self.slope = objective.measure(self.weights, self.elements)
        # Exact actions cannot change a loss, so only the others are checked at each step.
        limits = [(objective.surface, 1e-4), (guide, settings.tolerance / 2)]
        limits *= not all(action.exact for action in objective.actions)
        self._limits = [(s, s.loss(self.weights), share) for s, share in limits if s is not None]

    def run(self) -> None:
        length = math.log(self.settings.max_condition) / 6
        for _ in range(self.settings.ascent_steps):
            if not np.isfinite(self.slope).all():
                self.value = math.nan
                return
            ways = [
                self.sign * self.objective.ascent(action, self.weights, self.slope)
                for action in self.objective.actions
            ]
            steepest = max(np.linalg.norm(way, 2, axis=(1, 2)).max() for way in ways)
            for _ in range(_HALVINGS if steepest > 1e-9 and length else 0):
                if self._step([way * (length / steepest) for way in ways]):
                    break
                length /= 2
            else:
                return

    def _step(self, ways: Sequence[np.ndarray]) -> bool:
        from scipy.linalg import expm

        weights, elements = self.weights.copy(), []
        for action, old, way in zip(self.objective.actions, self.elements, ways, strict=True):
            step = np.exp(way) if action.size == 1 else expm(way)
            elements.append(_bounded(step @ old, self.settings.max_condition))
            action.move(weights, elements[-1] @ np.linalg.inv(old))
        if not all(holds(loss, s.loss(weights), share) for s, loss, share in self._limits):
            return False
        value, slope = self.objective.measure(weights, elements)
        if not 1e-6 * abs(self.value) < self.sign * (value - self.value) < math.inf:
            return False
        self.weights, self.elements, self.value, self.slope = weights, elements, value, slope
        return True


def _bounded(g: np.ndarray, condition: float) -> np.ndarray:
    """The nearest blocks whose singular values lie within the root of `condition` of 1."""
    left, values, right = np.linalg.svd(g)
    values = np.clip(values, condition**-0.5, condition**0.5)
    return np.asarray(left * values[:, None] @ right)


def holds(before: float, after: Any, share: float) -> bool:
    return bool(abs(after - before) <= share * abs(before) + 1e-7)
