"""JAX: a step is a pure function of the variables' values."""

import contextlib
from collections.abc import Callable, Sequence
from typing import Any

import jax
import keras

from kerasgraph.backend import private


def read(variable: keras.Variable) -> Any:
    return variable.value


def gradients(
    function: Callable[[list[Any]], tuple[Any, Any]], variables: Sequence[Any], values: list[Any]
) -> tuple[list[Any], Any]:
    result: tuple[list[Any], Any] = jax.grad(function, has_aux=True)(values)
    return result


def value_and_gradient(function: Callable[[Any], Any], tensor: Any) -> tuple[Any, Any]:
    result: tuple[Any, Any] = jax.value_and_grad(function)(tensor)
    return result


def jit(function: Callable[..., Any]) -> Any:
    return jax.jit(function)


def run_step(model: keras.Model, step: Callable[[Any], Any], state: Any, data: Any) -> Any:
    groups = (
        model.trainable_variables,
        model.non_trainable_variables,
        model.optimizer.variables,
        model.metrics_variables,
    )
    mapping = [
        pair
        for variables, values in zip(groups, state, strict=True)
        for pair in zip(variables, values, strict=True)
    ]
    with keras.StatelessScope(mapping) as scope:
        logs = step(data)
    return logs, tuple([scope.get_current_value(v) for v in variables] for variables in groups)


def extend_step(model: keras.Model, result: Any, step: Callable[[Any], Any], data: Any) -> Any:
    logs, state = run_step(model, step, result[1], data)
    return {**result[0], **logs}, state


def apply_gradients(
    optimizer: keras.Optimizer, grads: list[Any], variables: Sequence[Any], when: Any = None
) -> None:
    weights, state = optimizer.stateless_apply(
        [v.value for v in optimizer.variables], grads, [v.value for v in variables]
    )
    for variable, value in zip([*variables, *optimizer.variables], weights + state, strict=True):
        variable.assign(value if when is None else jax.numpy.where(when, value, variable.value))


def repeatable_passes(model: keras.Model) -> Callable[[bool], Any]:
    return lambda keep: contextlib.nullcontext()


def seed_untracked(seed: int) -> None:
    """All of a layer's random state is in its variables."""


def guard(model: keras.Model, train_function: Callable[..., Any]) -> Callable[..., Any]:
    # `fit` empties the variables while it holds their values, and on an error
    # restores only what a finished step has returned.
    def guarded(state: Any, iterator: Any) -> Any:
        try:
            return train_function(state, iterator)
        except Exception:
            if not any(isinstance(v, jax.Array) and v.is_deleted() for v in jax.tree.leaves(state)):
                private.offer_jax_state(model, state)
            raise

    return guarded
