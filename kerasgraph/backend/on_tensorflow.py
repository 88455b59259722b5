"""TensorFlow: a step assigns to variables, and may run once on each replica."""

import contextlib
from collections.abc import Callable, Sequence
from typing import Any

import keras
import tensorflow as tf

from kerasgraph.backend import private


def read(variable: keras.Variable) -> Any:
    return tf.convert_to_tensor(variable.value)


def gradients(
    function: Callable[[list[Any]], tuple[Any, Any]], variables: Sequence[Any], values: list[Any]
) -> tuple[list[Any], Any]:
    with tf.GradientTape(watch_accessed_variables=False) as tape:
        tape.watch(values)
        scalar, rest = function(values)
    # Densifying an embedding's gradient adds up the slices of repeated ids.
    grads = [g if g is None else tf.convert_to_tensor(g) for g in tape.gradient(scalar, values)]
    return grads, rest


def value_and_gradient(function: Callable[[Any], Any], tensor: Any) -> tuple[Any, Any]:
    with tf.GradientTape(watch_accessed_variables=False) as tape:
        tape.watch(tensor)
        value = function(tensor)
    return value, tf.convert_to_tensor(tape.gradient(value, tensor, unconnected_gradients="zero"))


def jit(function: Callable[..., Any]) -> Any:
    return tf.function(function, jit_compile=True, autograph=False)


def run_step(model: keras.Model, step: Callable[[Any], Any], data: Any) -> Any:
    if not all(layer.built for layer in private.all_layers(model)):
        with keras.StatelessScope():  # `fit` builds nothing beforehand on this backend
            private.call_model(model, keras.utils.unpack_x_y_sample_weight(data)[0])
    if not model.optimizer.built:
        model.optimizer.build(model.trainable_variables)
    return step(data)


def extend_step(model: keras.Model, result: Any, step: Callable[[Any], Any], data: Any) -> Any:
    return {**result, **step(data)}


def apply_gradients(
    optimizer: keras.Optimizer, grads: list[Any], variables: Sequence[Any], when: Any = None
) -> None:
    if when is None:
        optimizer.apply(grads, variables)
    else:
        tf.cond(when, lambda: optimizer.apply(grads, variables), lambda: None)


def repeatable_passes(model: keras.Model) -> Callable[[bool], Any]:
    return lambda keep: contextlib.nullcontext()


def seed_untracked(seed: int) -> None:
    """All of a layer's random state is in its variables."""


def guard(model: keras.Model, train_function: Callable[..., Any]) -> Callable[..., Any]:
    return train_function
