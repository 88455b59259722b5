"""How `compile(optimizer=SAM(...))` gets its train step into any model.

A Keras optimizer sees only finished gradients, and these methods must compute
their own. So creating the first wrapper replaces one method of `keras.Model`,
`make_train_function`, which `fit` and `train_on_batch` call before their first
step. For a model with a wrapper, the replacement puts our step on that one
instance. For every other model it calls the original and does nothing else.
"""

import functools
from typing import Any

import keras

from kerasgraph import backend
from kerasgraph.backend import private
from kerasgraph.optimizers import step
from kerasgraph.optimizers.wrapper import wrappers_of

_original_make_train_function = keras.Model.make_train_function


class SharpnessAwareStep:
    """A mixin for a model that has a `train_step` of its own.

    Its `train_step` is the sharpness-aware step if the optimizer is one of the
    wrappers, and the usual step otherwise. Call it from yours, in place of computing
    and applying gradients. On JAX the arguments are `(state, data)`.

    Example:
        >>> class Clipped(SharpnessAwareStep, keras.Model):
        ...     def train_step(self, *args):
        ...         *state, (x, y) = args
        ...         return super().train_step(*state, (keras.ops.clip(x, 0, 1), y))
    """

    def train_step(self, *args: Any) -> Any:
        if method_of(self) is None:
            return super().train_step(*args)  # type: ignore[misc]
        return _train_step(self, *args)


def install() -> None:
    """Put the hook in place. Doing it again changes nothing."""
    if keras.Model.make_train_function is _original_make_train_function:
        keras.Model.make_train_function = _make_train_function


def method_of(model: Any) -> Any:
    """The sharpness-aware wrapper among a model's optimizers, or `None`."""
    chain = wrappers_of(getattr(model, "optimizer", None))
    return next((link for link in chain if hasattr(link, "update_gradient")), None)


def _train_step(model: keras.Model, *args: Any) -> Any:
    return backend.run_step(
        model, functools.partial(step.train_step, model, method_of(model)), *args
    )


@functools.wraps(_original_make_train_function)
def _make_train_function(model: keras.Model, force: bool = False) -> Any:
    if model.train_function is not None and not force:
        return _original_make_train_function(model, force)
    if getattr(model.__dict__.get("train_step"), "func", None) is _train_step:
        del model.__dict__["train_step"]  # from an earlier `compile`
    method = method_of(model)
    private.set_log_filter(model, () if method is None else step.LOG_NAMES)
    if method is None:
        return _original_make_train_function(model, force)

    if not isinstance(model, SharpnessAwareStep):
        _refuse_own_step(model, method)
        model.__dict__["train_step"] = functools.partial(_train_step, model)
    if all(layer.built for layer in private.all_layers(model)):
        if not model.optimizer.built:  # in time for BackupAndRestore to fill it
            model.optimizer.build(model.trainable_variables)
        method.check_variables(model.trainable_variables)
    _original_make_train_function(model, force)
    model.train_function = backend.guard(model, model.train_function)
    return None


def _refuse_own_step(model: keras.Model, method: Any) -> None:
    if "train_step" in model.__dict__ or type(model).train_step is not keras.Model.train_step:
        name = type(model).__name__
        raise TypeError(
            f"{name} has its own `train_step`, so {type(method).__name__} could not perturb its "
            "weights. Nothing was trained. Either move the custom logic into `compute_loss`, or "
            f"write `class {name}(kerasgraph.optimizers.SharpnessAwareStep, keras.Model)` and "
            "call `super().train_step(...)` where you now compute and apply gradients."
        )
    if any(isinstance(layer, keras.layers.TFSMLayer) for layer in private.all_layers(model)):
        raise TypeError(f"{type(method).__name__} cannot perturb the weights of a TFSMLayer.")
