"""SAM at the price of one pass a step."""

from typing import Any

import keras
from keras import ops

from kerasgraph.layers.common import Tensor, register
from kerasgraph.optimizers.base import SharpnessAwareOptimizer, check_count, check_range
from kerasgraph.optimizers.schedules import FollowLearningRate, RhoSchedule
from kerasgraph.optimizers.step import Step
from kerasgraph.surface import vector

DEFAULT_RHO = FollowLearningRate(0.02)


@register
class GraphSAM(SharpnessAwareOptimizer):
    """GraphSAM (Wang et al., 2406.13137). One pass a step, and one more to re-anchor.

    It perturbs along a running direction `d`, which the first step of each epoch
    sets to the plain gradient:

        omega = the gradient at  w + rho * d / |d|
        d    <- beta * d + (1 - beta) * omega / |omega|

    The inner optimizer receives `omega`. The logged loss is that of the perturbed weights.

    Args:
        inner_optimizer: As for `SharpnessAwareOptimizer`, like `**kwargs`.
        rho: A constant or a schedule. The default starts at 0.02 and shrinks with the
            learning rate. The authors' is `schedules.StepDecay(0.05)`.
        beta: How much of the direction a step keeps. With 1, this is SAM-k.
        anchor_every: Re-anchor after this many steps instead of once an epoch, for
            endless datasets and `train_on_batch`. A schedule then counts these periods
            as epochs, unless `steps_per_epoch` is given.

    Example:
        >>> model = keras.Sequential([keras.layers.Dense(1)])
        >>> model.compile(optimizer=GraphSAM(keras.optimizers.AdamW(1e-3)), loss="mse")
    """

    def __init__(
        self,
        inner_optimizer: keras.Optimizer | str,
        rho: float | RhoSchedule = DEFAULT_RHO,
        beta: float = 0.99,
        anchor_every: int | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(inner_optimizer, rho, **kwargs)
        self.beta = check_range("beta", beta, 0, 1)
        self.anchor_every = check_count("anchor_every", anchor_every, optional=True)
        self.steps_per_epoch = self.steps_per_epoch or self.anchor_every

    def build_state(self, size: int, dtype: str) -> None:
        self.direction = self.add_state("direction", (size,), dtype)
        self.anchored_period = self.add_state("anchored_period", dtype="int32", value=-1)

    def update_gradient(self, step: Step) -> Tensor:
        period = step.epoch if self.anchor_every is None else step.index // self.anchor_every
        anchor = ops.not_equal(period, self.anchored_period)
        direction = ops.where(anchor, step.gradient(when=anchor), self.direction.value)
        omega = step.gradient(step.ascent(direction))
        step.remember(
            self.direction, self.beta * direction + vector.with_norm(omega, 1 - self.beta)
        )
        step.remember(self.anchored_period, period)
        return omega

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "beta": self.beta, "anchor_every": self.anchor_every}
