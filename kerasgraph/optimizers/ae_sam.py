"""SAM on the steps whose gradient is unusually long."""

import math
from typing import Any

import keras
from keras import ops

from kerasgraph.layers.common import Tensor, register
from kerasgraph.optimizers.base import SharpnessAwareOptimizer, check_count, check_range
from kerasgraph.optimizers.schedules import RhoSchedule
from kerasgraph.optimizers.step import Step
from kerasgraph.surface import vector


@register
class AESAM(SharpnessAwareOptimizer):
    """AE-SAM (Jiang et al., 2304.14647). Between one and two passes a step.

    It follows the running mean and variance of `s = |g|^2`, and takes a SAM step if

        s >= mean + c * sqrt(variance)

    and a plain step otherwise. `c` goes linearly from `lambda2` to `lambda1`.

    Args:
        inner_optimizer: As for `SharpnessAwareOptimizer`, like `rho` and `**kwargs`.
        total_steps: The number of steps over which `c` moves. With `None` it stays midway.
        delta: How much of the mean and the variance a step keeps.
        lambda1: The last `c`.
        lambda2: The first `c`.

    Example:
        >>> model = keras.Sequential([keras.layers.Dense(1)])
        >>> model.compile(optimizer=AESAM("adamw", total_steps=2000), loss="mse")
    """

    def __init__(
        self,
        inner_optimizer: keras.Optimizer | str,
        rho: float | RhoSchedule = 0.05,
        total_steps: int | None = None,
        delta: float = 0.9,
        lambda1: float = -1.0,
        lambda2: float = 1.0,
        **kwargs: Any,
    ) -> None:
        super().__init__(inner_optimizer, rho, **kwargs)
        self.total_steps = check_count("total_steps", total_steps, optional=True)
        self.delta = check_range("delta", delta, 0, 1)
        self.lambda1 = check_range("lambda1", lambda1, -math.inf, math.inf)
        self.lambda2 = check_range("lambda2", lambda2, -math.inf, math.inf)

    def build_state(self, size: int, dtype: str) -> None:
        self.mean = self.add_state("mean", dtype=dtype)
        self.variance = self.add_state("variance", dtype=dtype, value=math.exp(-10))

    def update_gradient(self, step: Step) -> Tensor:
        plain = step.gradient()
        square = vector.dot(plain, plain)
        mean = self.delta * self.mean + (1 - self.delta) * square
        variance = self.delta * self.variance + (1 - self.delta) * ops.square(square - mean)
        step.remember(self.mean, mean)
        step.remember(self.variance, variance)

        done = 0.5
        if self.total_steps is not None:
            done = ops.minimum(ops.cast(step.index, plain.dtype) / self.total_steps, 1.0)
        threshold = done * self.lambda1 + (1 - done) * self.lambda2
        due = square >= mean + threshold * ops.sqrt(variance)
        return ops.where(due, step.gradient(step.ascent(plain), when=due), plain)

    def get_config(self) -> dict[str, Any]:
        names = ("total_steps", "delta", "lambda1", "lambda2")
        return {**super().get_config(), **{name: getattr(self, name) for name in names}}
