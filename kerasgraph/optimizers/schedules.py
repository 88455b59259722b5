"""Schedules for the radius `rho`. Epochs are counted from 0."""

import dataclasses
import math
from typing import Any

from keras import ops

from kerasgraph.layers.common import Tensor, register

__all__ = ["CosineDecay", "FollowLearningRate", "InverseSqrtDecay", "RhoSchedule", "StepDecay"]


@dataclasses.dataclass(frozen=True)
class RhoSchedule:
    """The base of the schedules. A subclass adds fields and defines `factor`.

    Example:
        >>> class Warmup(RhoSchedule):
        ...     def factor(self, epoch):
        ...         return ops.minimum((epoch + 1) / 4, 1.0)
        >>> float(Warmup(1.0)(0))
        0.25
    """

    initial_rho: float = 0.05

    def __post_init__(self) -> None:
        for name, value in self.get_config().items():
            may_be_zero = name == "initial_rho"
            if not (math.isfinite(value) and (value >= 0 if may_be_zero else value > 0)):
                raise ValueError(f"`{name}` must be positive and finite. Received: {name}={value}.")

    def __call__(self, epoch: Tensor, rate_share: Tensor = 1.0) -> Tensor:
        return self.initial_rho * self.factor(ops.cast(epoch, "float32"))

    def factor(self, epoch: Tensor) -> Tensor:
        raise NotImplementedError

    def get_config(self) -> dict[str, Any]:
        return dataclasses.asdict(self)

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> "RhoSchedule":
        return cls(**config)


@register
@dataclasses.dataclass(frozen=True)
class StepDecay(RhoSchedule):
    """`initial_rho * gamma ** floor(epoch / step_epochs)`. The defaults are GraphSAM's authors'.

    Example:
        >>> float(StepDecay(1.0, gamma=0.5, step_epochs=2)(5))
        0.25
    """

    gamma: float = 0.5
    step_epochs: int = 1

    def factor(self, epoch: Tensor) -> Tensor:
        return ops.power(self.gamma, ops.floor((epoch + 0.5) / self.step_epochs))


@register
@dataclasses.dataclass(frozen=True)
class CosineDecay(RhoSchedule):
    """`initial_rho * (1 + cos(pi * epoch / epochs)) / 2`, and 0 after `epochs`.

    Example:
        >>> round(float(CosineDecay(1.0, epochs=10)(5)), 3)
        0.5
    """

    epochs: int = 100

    def factor(self, epoch: Tensor) -> Tensor:
        return (1 + ops.cos(math.pi * ops.minimum(epoch / self.epochs, 1.0))) / 2


@register
@dataclasses.dataclass(frozen=True)
class InverseSqrtDecay(RhoSchedule):
    """`initial_rho / sqrt(max(epoch, 1))`.

    Example:
        >>> round(float(InverseSqrtDecay(1.0)(4)), 3)
        0.5
    """

    def factor(self, epoch: Tensor) -> Tensor:
        return ops.rsqrt(ops.maximum(epoch, 1.0))


@register
@dataclasses.dataclass(frozen=True)
class FollowLearningRate(RhoSchedule):
    """`initial_rho` times the learning rate's share of its highest value so far.

    It stays at `initial_rho` through a warm-up or at a constant rate, and shrinks as the
    rate does, by a schedule or by a callback. It needs no count of epochs.

    Example:
        >>> float(FollowLearningRate(1.0)(7, rate_share=0.25))
        0.25
    """

    def __call__(self, epoch: Tensor, rate_share: Tensor = 1.0) -> Tensor:
        return self.initial_rho * ops.cast(rate_share, "float32")
