"""Sharpness-aware minimisation, plain and adaptive."""

from typing import Any

import keras
from keras import ops

from kerasgraph.layers.common import Tensor, register
from kerasgraph.optimizers.base import SharpnessAwareOptimizer, check_range
from kerasgraph.optimizers.schedules import RhoSchedule
from kerasgraph.optimizers.step import Step
from kerasgraph.surface import vector


@register
class SAM(SharpnessAwareOptimizer):
    """SAM (Foret et al., 2010.01412) and ASAM (Kwon et al., 2102.11600). Two passes a step.

    With `g` the gradient at `w`, the inner optimizer receives the gradient at `w + e`:

        e = rho * g / |g|                or, if adaptive,
        e = rho * T^2 g / |T g|,         T = |w| + eta, and 1 for biases

    Args:
        inner_optimizer: As for `SharpnessAwareOptimizer`, like `rho` and `**kwargs`.
        adaptive: Use ASAM, which wants a `rho` about ten times as large.
        eta: ASAM's offset. Variables named `bias` or `beta` count as biases.

    Example:
        >>> model = keras.Sequential([keras.layers.Dense(1)])
        >>> model.compile(optimizer=SAM(keras.optimizers.AdamW(1e-3), rho=0.05), loss="mse")
    """

    def __init__(
        self,
        inner_optimizer: keras.Optimizer | str,
        rho: float | RhoSchedule = 0.05,
        adaptive: bool = False,
        eta: float = 0.01,
        **kwargs: Any,
    ) -> None:
        super().__init__(inner_optimizer, rho, **kwargs)
        self.adaptive = adaptive
        self.eta = check_range("eta", eta, 0, float("inf"))

    def update_gradient(self, step: Step) -> Tensor:
        scale = self._scale() if self.adaptive else 1.0
        return step.gradient(step.ascent(step.gradient(), scale))

    def _scale(self) -> Tensor:
        variables = self.perturbed_variables
        scales = [
            ops.ones(v.shape) if v.name in ("bias", "beta") else ops.abs(v) + self.eta
            for v in variables
        ]
        return vector.flatten(scales, variables)

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "adaptive": self.adaptive, "eta": self.eta}
