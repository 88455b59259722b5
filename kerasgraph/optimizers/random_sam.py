"""SAM on a random share of the steps."""

import random
from typing import Any

import keras
from keras import ops

from kerasgraph.layers.common import Tensor, register
from kerasgraph.optimizers.base import SharpnessAwareOptimizer, check_range
from kerasgraph.optimizers.schedules import RhoSchedule
from kerasgraph.optimizers.step import Step


@register
class RandomSAM(SharpnessAwareOptimizer):
    """Randomised sharpness-aware training, RST (Zhao et al., 2203.09962). `1 + p` passes a step.

    Each step is a SAM step with probability `p`, and a plain step otherwise.

    Args:
        inner_optimizer: As for `SharpnessAwareOptimizer`, like `rho` and `**kwargs`.
        probability: `p`.
        seed: With the step's number, it decides each draw, so a resumed run draws the
            same. By default it follows `keras.utils.set_random_seed`.

    Example:
        >>> model = keras.Sequential([keras.layers.Dense(1)])
        >>> model.compile(optimizer=RandomSAM("adamw", probability=0.5), loss="mse")
    """

    def __init__(
        self,
        inner_optimizer: keras.Optimizer | str,
        rho: float | RhoSchedule = 0.05,
        probability: float = 0.5,
        seed: int | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(inner_optimizer, rho, **kwargs)
        self.probability = check_range("probability", probability, 0, 1)
        self.seed = random.randrange(2**30) if seed is None else seed
        self._generator = keras.random.SeedGenerator(0)  # each step lends it a state

    def build_state(self, size: int, dtype: str) -> None:
        # A variable, so that a backup of the weights alone restores it.
        self.key = self.add_state("key", dtype="int32", value=self.seed % 2**30)

    def update_gradient(self, step: Step) -> Tensor:
        seed = ops.cast(ops.stack([self.key.value, step.index]), self._generator.state.dtype)
        with keras.StatelessScope([(self._generator.state, seed)]):
            due = keras.random.uniform((), seed=self._generator) < self.probability
        plain = step.gradient()
        return ops.where(due, step.gradient(step.ascent(plain), when=due), plain)

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "probability": self.probability, "seed": self.seed}
