"""SAM along a running mean of the gradients."""

from typing import Any

import keras
from keras import ops

from kerasgraph.layers.common import Tensor, register
from kerasgraph.optimizers.base import SharpnessAwareOptimizer, check_range
from kerasgraph.optimizers.schedules import RhoSchedule
from kerasgraph.optimizers.step import Step


@register
class VaSSO(SharpnessAwareOptimizer):
    """Variance-suppressed SAM (Li and Giannakis, 2309.15639). Two passes a step.

    It perturbs along `d`, which starts as the first gradient `g`:

        d <- (1 - theta) * d + theta * g,    e = rho * d / |d|

    Args:
        inner_optimizer: As for `SharpnessAwareOptimizer`, like `rho` and `**kwargs`.
        theta: The weight of the new gradient. With 1, this is SAM.

    Example:
        >>> model = keras.Sequential([keras.layers.Dense(1)])
        >>> model.compile(optimizer=VaSSO("adamw", theta=0.4), loss="mse")
    """

    def __init__(
        self,
        inner_optimizer: keras.Optimizer | str,
        rho: float | RhoSchedule = 0.05,
        theta: float = 0.9,
        **kwargs: Any,
    ) -> None:
        super().__init__(inner_optimizer, rho, **kwargs)
        self.theta = check_range("theta", theta, 0, 1)

    def build_state(self, size: int, dtype: str) -> None:
        self.direction = self.add_state("direction", (size,), dtype)

    def update_gradient(self, step: Step) -> Tensor:
        plain = step.gradient()
        mixed = (1 - self.theta) * self.direction + self.theta * plain
        direction = ops.where(step.index > 0, mixed, plain)
        step.remember(self.direction, direction)
        return step.gradient(step.ascent(direction))

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "theta": self.theta}
