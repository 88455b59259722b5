"""The one train step behind every sharpness-aware optimizer, on every backend."""

from typing import Any

import keras
from keras import ops

from kerasgraph import backend
from kerasgraph.backend import devices, private
from kerasgraph.layers.common import Tensor
from kerasgraph.surface import vector

GRADIENT_LOGS = ("perturbation_gradient_norm", "update_gradient_norm", "gradient_angle")
LOG_NAMES = ("rho", "gradient_passes", *GRADIENT_LOGS)


class Step:
    """One batch, as a method sees it: a gradient function over one vector of weights.

    The vector holds the perturbed variables. The others are updated with their
    gradient from the last pass that ran.

    Attributes:
        rho: The current radius.
        index: The number of updates made so far.
        epoch: The current epoch, from 0.
    """

    def __init__(self, model: keras.Model, method: Any, data: Any, epoch: Tensor) -> None:
        self.index = backend.read(method.steps)
        self.epoch = epoch
        self.rho = method.radius(self.index, epoch)
        self.passes = ops.zeros(())
        self.direction: Tensor = None
        self.finite = ops.convert_to_tensor(True)
        self.state_updates: list[tuple[keras.Variable, Tensor]] = []
        self.result: tuple[Tensor, Any] | None = None  # the loss and the predictions
        self.model_updates: list[tuple[keras.Variable, Tensor]] = []
        self._model = model
        self._one_pass = backend.repeatable_passes(model)
        self._batch = keras.utils.unpack_x_y_sample_weight(data)
        self._perturbed = method.perturbed_variables
        self._variables = [*self._perturbed, *method.unperturbed_variables]
        self._size = vector.size_of(self._perturbed)
        self._scale = model.optimizer.scale_loss(ops.ones((), vector.dtype_for(self._variables)))
        self._used: list[bool] = []
        self._rest: Tensor = 0.0

    def ascent(self, direction: Tensor, scale: Tensor = 1.0) -> Tensor:
        """The perturbation of length `rho` along `direction`, in weights divided by `scale`."""
        self.direction = direction
        return scale * vector.with_norm(scale * direction, self.rho)

    def gradient(self, perturbation: Tensor = None, when: Tensor = None) -> Tensor:
        """The batch's gradient at `weights + perturbation`.

        With `when`, a boolean scalar, the pass runs only if that is true, and the
        result is otherwise zero. Every pass sees the same dropout masks. The first
        pass without `when` supplies the logs and moves BatchNorm's statistics.
        """
        if when is None:
            full = self._pass(perturbation, keep=self.result is None)
            when = ops.convert_to_tensor(True)
        elif devices.num_replicas() > 1 and _synchronizes(self._model):
            # Replicas cannot exchange statistics inside a branch, so this pass is not skipped.
            full = ops.where(when, self._pass(perturbation, keep=False), 0.0)
        else:
            shape = (vector.size_of(self._variables),)
            full = ops.cond(
                when,
                lambda: self._pass(perturbation, keep=False),
                lambda: ops.zeros(shape, vector.dtype_for(self._variables)),
            )
        full = devices.sum_over_replicas(full) / self._scale
        self.passes = self.passes + ops.cast(when, self.passes.dtype)
        self.finite = ops.logical_and(self.finite, ops.all(ops.isfinite(full)))
        if len(self._variables) == len(self._perturbed):
            return full
        self._rest = ops.where(when, full[self._size :], self._rest)
        return full[: self._size]

    def remember(self, variable: keras.Variable, value: Tensor) -> None:
        """Assign to one of the method's variables, unless the step overflows."""
        self.state_updates.append((variable, value))

    def for_optimizer(self, update: Tensor) -> list[Tensor]:
        """The method's result, in the order and the scale that the optimizer expects."""
        if len(self._variables) > len(self._perturbed):
            update = ops.concatenate([update, self._rest])
        parts = vector.unflatten(update * (self._scale / devices.num_replicas()), self._variables)
        by_id = {
            id(variable): part if used else None
            for variable, part, used in zip(self._variables, parts, self._used, strict=True)
        }
        return [by_id[id(variable)] for variable in self._model.trainable_variables]

    def _pass(self, perturbation: Tensor, keep: bool) -> Tensor:
        model, (x, y, sample_weight) = self._model, self._batch
        values = [backend.read(variable) for variable in self._variables]
        if perturbation is not None:
            for index, shift in enumerate(vector.unflatten(perturbation, self._perturbed)):
                values[index] = values[index] + shift
        others = [(v, v.value) for v in model.non_trainable_variables + model.metrics_variables]
        assigned: list[keras.Variable] = []

        def loss_at(values: list[Tensor]) -> tuple[Tensor, Any]:
            # One scope around both calls: `stateless_call` would lose what `add_loss` adds.
            mapping = [*zip(self._variables, values, strict=True), *others]
            with private.RecordingScope(mapping) as scope:
                y_pred = private.call_model(model, x)
                loss = private.compute_loss(model, x, y, y_pred, sample_weight)
            assigned.extend(scope.assigned.values())
            extras = (loss, y_pred, [scope.get_current_value(v) for v in assigned])
            return loss * ops.cast(self._scale, loss.dtype), extras

        with self._one_pass(keep):
            grads, extras = backend.gradients(loss_at, self._variables, values)
        if keep:
            loss, y_pred, new_values = extras
            self.result = loss, y_pred
            self.model_updates = list(zip(assigned, new_values, strict=True))
            self._used = [grad is not None for grad in grads]
        return vector.flatten(grads, self._variables)


def train_step(model: keras.Model, method: Any, data: Any) -> dict[str, Tensor]:
    """Run `method` on one batch, update the model, and return the logs."""
    step = Step(model, method, data, method.enter_step(_starts_epoch(model)))
    update = method.update_gradient(step)
    step.remember(method.steps, step.index + 1)

    # In 16 bits an overflow is routine, and the step is skipped. In 32 bits it is a
    # fault, which shows as NaN, as it does with any optimizer.
    scaled = isinstance(model.optimizer, keras.optimizers.LossScaleOptimizer)
    narrow = any("16" in layer.compute_dtype for layer in private.all_layers(model))
    ok = step.finite if scaled or narrow else None
    if scaled:
        update = ops.where(ok, update, float("nan"))  # it skips by itself, and lowers its scale
    metric_ids = {id(variable) for variable in model.metrics_variables}
    for variable, value in step.model_updates:
        statistic = "float" in variable.dtype and id(variable) not in metric_ids  # not a seed
        _assign(variable, value, ok if statistic else None)
    for variable, value in step.state_updates:
        _assign(variable, value, ok)
    with method.applying():
        grads, variables = step.for_optimizer(update), model.trainable_variables
        backend.apply_gradients(model.optimizer, grads, variables, None if scaled else ok)

    assert step.result is not None, "a method must run one pass unconditionally"
    loss, y_pred = step.result
    x, y, sample_weight = keras.utils.unpack_x_y_sample_weight(data)
    batch_size = ops.shape(next(part for part in keras.tree.flatten(x) if part is not None))[0]
    private.loss_tracker(model).update_state(loss * devices.num_replicas(), batch_size)
    logs = model.compute_metrics(x, y, y_pred, sample_weight)
    logs = {**logs, "rho": step.rho, "gradient_passes": method.count_passes(step.passes)}
    if method.log_gradients:
        pair = step.direction, update
        measures = (*map(vector.norm, pair), vector.degrees_between(*pair))
        logs.update(zip(GRADIENT_LOGS, measures, strict=True))
    return logs


def _synchronizes(model: keras.Model) -> bool:
    return any(getattr(layer, "synchronized", False) for layer in private.all_layers(model))


def _starts_epoch(model: keras.Model) -> Tensor:
    """`fit` resets the metrics before each epoch, so the mean loss has counted nothing yet."""
    tracker = next(metric for metric in model.metrics if metric.name == "loss")
    return ops.equal(tracker.count, 0)


def _assign(variable: keras.Variable, value: Tensor, when: Tensor) -> None:
    value = ops.cast(value, variable.dtype)
    variable.assign(value if when is None else ops.where(when, value, variable.value))
