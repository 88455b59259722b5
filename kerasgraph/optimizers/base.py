"""What all sharpness-aware optimizers share: the radius, the clock and the bookkeeping."""

import contextlib
import math
import numbers
import re
from collections.abc import Iterator, Sequence
from typing import Any

import keras
from keras import ops

from kerasgraph.layers.common import Tensor
from kerasgraph.optimizers import hook
from kerasgraph.optimizers.schedules import RhoSchedule
from kerasgraph.optimizers.step import Step
from kerasgraph.optimizers.wrapper import OptimizerWrapper, wrappers_of
from kerasgraph.surface import vector


class SharpnessAwareOptimizer(OptimizerWrapper):
    """The base of the SAM family. A method defines `update_gradient`.

    Args:
        inner_optimizer: Any Keras optimizer, or its name. Learning rate, clipping,
            weight decay, EMA and gradient accumulation are set on it.
        rho: The length of the perturbation, in the L2 norm over all perturbed
            weights, or one of `kerasgraph.optimizers.schedules`.
        exclude: Regular expressions. A variable whose `path` matches one, such as
            `"bias"` or `"^head/"`, is trained but not perturbed.
        steps_per_epoch: Makes a schedule count this many steps as an epoch. Set it
            for `train_on_batch`, each call of which otherwise counts as one.
        name: The optimizer's name.

    Example:
        >>> class Descent(SharpnessAwareOptimizer):  # the gradient from a step ahead
        ...     def update_gradient(self, step):
        ...         return step.gradient(-step.ascent(step.gradient()))
    """

    def __init__(
        self,
        inner_optimizer: keras.Optimizer | str,
        rho: float | RhoSchedule = 0.05,
        *,
        exclude: Sequence[str] | str = (),
        steps_per_epoch: int | None = None,
        name: str | None = None,
    ) -> None:
        super().__init__(inner_optimizer, name=name)
        if any(isinstance(link, SharpnessAwareOptimizer) for link in wrappers_of(inner_optimizer)):
            raise ValueError("One sharpness-aware optimizer cannot wrap another.")
        self.rho = rho if isinstance(rho, RhoSchedule) else check_range("rho", rho, 0, math.inf)
        self.exclude = (exclude,) if isinstance(exclude, str) else tuple(exclude)
        self.steps_per_epoch = check_count("steps_per_epoch", steps_per_epoch, optional=True)
        self.log_gradients = False  # set by `analysis.GradientTracker`
        self._applying = False
        hook.install()

    def update_gradient(self, step: Step) -> Tensor:
        """The gradient that the inner optimizer receives, from calls of `step.gradient`."""
        raise NotImplementedError

    def build_state(self, size: int, dtype: str) -> None:
        """Create the method's variables with `add_state`. `size` is the length of a gradient."""

    def build(self, variables: Sequence[keras.Variable]) -> None:
        if self.built:
            return
        excluded = [any(re.search(name, v.path) for name in self.exclude) for v in variables]
        for name in self.exclude:
            if not any(re.search(name, variable.path) for variable in variables):
                raise ValueError(
                    f"exclude={name!r} matches no trainable variable. Their paths look like "
                    f"{[variable.path for variable in variables[:3]]}."
                )
        if all(excluded):
            raise ValueError(
                f"{type(self).__name__} has nothing to perturb: the model has {len(variables)} "
                f"trainable variables, and exclude={list(self.exclude)}."
            )
        super().build(variables)
        self.keep("_excluded", tuple(excluded))
        self.steps = self.add_state("steps", dtype="int32")
        self.epochs = self.add_state("epochs", dtype="int32")
        self.epoch_steps = self.add_state("epoch_steps")
        self.epoch_passes = self.add_state("epoch_passes")
        self.peak_rate = self.add_state("peak_rate")
        self.build_state(vector.size_of(self.perturbed_variables), vector.dtype_for(variables))

    def check_variables(self, variables: Sequence[keras.Variable]) -> None:
        if list(map(id, variables)) != list(map(id, self.model_variables)):
            raise ValueError(
                f"This {type(self).__name__} was built for other trainable variables. After "
                "freezing or unfreezing layers, or for another model, compile with a new optimizer."
            )

    @property
    def perturbed_variables(self) -> list[keras.Variable]:
        return self._select(excluded=False)

    @property
    def unperturbed_variables(self) -> list[keras.Variable]:
        return self._select(excluded=True)

    def _select(self, excluded: bool) -> list[keras.Variable]:
        flags = self.__dict__.get("_excluded", ())
        return [v for v, flag in zip(self.model_variables, flags, strict=True) if flag == excluded]

    def enter_step(self, starts_epoch: Tensor) -> Tensor:
        """Advance the clock, and return the current epoch."""
        self.epochs.assign_add(ops.cast(starts_epoch, "int32"))
        self.epoch_steps.assign(ops.where(starts_epoch, 0.0, self.epoch_steps.value) + 1)
        self.epoch_passes.assign(ops.where(starts_epoch, 0.0, self.epoch_passes.value))
        return self.epochs - 1

    def count_passes(self, passes: Tensor) -> Tensor:
        """Add a step's gradient passes, and return the epoch's mean for a step."""
        self.epoch_passes.assign_add(ops.cast(passes, "float32"))
        return self.epoch_passes / self.epoch_steps

    def radius(self, index: Tensor, epoch: Tensor) -> Tensor:
        if not isinstance(self.rho, RhoSchedule):
            return ops.convert_to_tensor(self.rho, vector.dtype_for(self.model_variables))
        rate = ops.cast(self.learning_rate, "float32")
        peak = ops.maximum(self.peak_rate.value, rate)
        self.peak_rate.assign(peak)
        share = ops.where(peak > 0, ops.divide_no_nan(rate, peak), 1.0)
        return self.rho(
            epoch if self.steps_per_epoch is None else index // self.steps_per_epoch, share
        )

    @contextlib.contextmanager
    def applying(self) -> Iterator[None]:
        """Mark the gradients that arrive as those of our own step."""
        self._applying = True
        try:
            yield
        finally:
            self._applying = False

    def apply(self, grads: Sequence[Any], trainable_variables: Any = None) -> None:
        if not self._applying:
            raise RuntimeError(
                f"{type(self).__name__} was given finished gradients, so it cannot perturb the "
                "weights. Train with `model.fit` or `model.train_on_batch`; in a custom "
                "`train_step`, use kerasgraph.optimizers.SharpnessAwareStep."
            )
        super().apply(grads, trainable_variables)

    def get_config(self) -> dict[str, Any]:
        return {
            **super().get_config(),
            "rho": keras.saving.serialize_keras_object(self.rho),
            "exclude": list(self.exclude),
            "steps_per_epoch": self.steps_per_epoch,
        }


def check_range(name: str, value: Any, low: float, high: float) -> float:
    if not (
        isinstance(value, numbers.Real) and math.isfinite(value) and low <= float(value) <= high
    ):
        raise ValueError(f"`{name}` must be a number from {low} to {high}. Received: {value!r}.")
    return float(value)


def check_count(name: str, value: Any, optional: bool = False) -> Any:
    if value is None and optional:
        return None
    if not isinstance(value, numbers.Integral) or int(value) < 1:
        raise ValueError(f"`{name}` must be a positive integer. Received: {value!r}.")
    return int(value)
