"""SAM on every k-th step, and its correction reused in between."""

from typing import Any

import keras
from keras import ops

from kerasgraph.layers.common import Tensor, register
from kerasgraph.optimizers.base import SharpnessAwareOptimizer, check_count, check_range
from kerasgraph.optimizers.schedules import RhoSchedule
from kerasgraph.optimizers.step import Step
from kerasgraph.surface import vector

_NOISE = 1e-6  # below this share of the gradient's length, a difference is rounding


@register
class LookSAM(SharpnessAwareOptimizer):
    """LookSAM (Liu et al., 2203.02714). `1 + 1 / k` passes a step.

    Every k-th step is a SAM step. It keeps `v`, the part of the SAM gradient that is
    orthogonal to the plain gradient `g`. The steps in between use

        g + alpha * |g| * v / |v|

    Args:
        inner_optimizer: As for `SharpnessAwareOptimizer`, like `rho` and `**kwargs`.
        k: The period of the SAM steps.
        alpha: The length of the correction, as a share of the gradient's.

    Example:
        >>> model = keras.Sequential([keras.layers.Dense(1)])
        >>> model.compile(optimizer=LookSAM(keras.optimizers.AdamW(1e-3), k=5), loss="mse")
    """

    def __init__(
        self,
        inner_optimizer: keras.Optimizer | str,
        rho: float | RhoSchedule = 0.05,
        k: int = 5,
        alpha: float = 0.7,
        **kwargs: Any,
    ) -> None:
        super().__init__(inner_optimizer, rho, **kwargs)
        self.k = check_count("k", k)
        self.alpha = check_range("alpha", alpha, 0, float("inf"))

    def build_state(self, size: int, dtype: str) -> None:
        self.correction = self.add_state("correction", (size,), dtype)

    def update_gradient(self, step: Step) -> Tensor:
        plain, due = step.gradient(), ops.equal(step.index % self.k, 0)
        length = vector.norm(plain)
        sharp = step.gradient(step.ascent(plain), when=due)

        change, along = sharp - plain, vector.with_norm(plain, 1.0)
        across = change - vector.dot(change, along) * along
        real = ops.logical_and(step.rho > 0, vector.norm(across) > _NOISE * length)
        kept = self.correction.value
        step.remember(self.correction, ops.where(due, ops.where(real, across, 0.0), kept))
        return ops.where(due, sharp, plain + vector.with_norm(kept, self.alpha * length))

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "k": self.k, "alpha": self.alpha}
