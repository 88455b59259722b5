"""torch: a step runs eagerly and assigns to variables."""

import contextlib
import types
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import keras
import torch
from torch.nn.attention import SDPBackend, sdpa_kernel

from kerasgraph.backend import devices, private


def read(variable: keras.Variable) -> Any:
    return variable.value.detach().clone()


def gradients(
    function: Callable[[list[Any]], tuple[Any, Any]], variables: Sequence[Any], values: list[Any]
) -> tuple[list[Any], Any]:
    # A wrapped torch module reads its parameters directly, so the values go into them.
    parameters = [variable.value for variable in variables]
    originals = [parameter.data for parameter in parameters]
    try:
        for parameter, value in zip(parameters, [v.detach() for v in values], strict=True):
            parameter.data = value
        with torch.enable_grad():
            scalar, rest = function(parameters)
            grads = torch.autograd.grad(scalar, parameters, allow_unused=True)
    finally:
        for parameter, original in zip(parameters, originals, strict=True):
            parameter.data = original
    return [g if g is None else g.to_dense() for g in grads], rest


def value_and_gradient(function: Callable[[Any], Any], tensor: Any) -> tuple[Any, Any]:
    nested = tensor.requires_grad
    # The fused attention kernels have no second derivative.
    with torch.enable_grad(), sdpa_kernel(SDPBackend.MATH):
        point = tensor if nested else tensor.detach().requires_grad_()
        value = function(point)
        gradient = torch.zeros_like(point)
        if value.requires_grad:
            (gradient,) = torch.autograd.grad(
                value, point, create_graph=nested, materialize_grads=True
            )
    return value if nested else value.detach(), gradient


def jit(function: Callable[..., Any]) -> Any:
    return torch.no_grad()(function)


def run_step(model: keras.Model, step: Callable[[Any], Any], data: Any) -> Any:
    devices.refuse_unsynchronised("A sharpness-aware optimizer")
    with torch.no_grad():
        return step(data)


def extend_step(model: keras.Model, result: Any, step: Callable[[Any], Any], data: Any) -> Any:
    with torch.no_grad():
        return {**result, **step(data)}


def apply_gradients(
    optimizer: keras.Optimizer, grads: list[Any], variables: Sequence[Any], when: Any = None
) -> None:
    if when is None or when:
        optimizer.apply(grads, variables)


def repeatable_passes(model: keras.Model) -> Callable[[bool], Any]:
    # Unseeded dropout draws from torch's own generators, and a wrapped torch module keeps
    # its statistics in buffers. A stateless scope sees neither.
    generators = [torch.default_generator, *torch.cuda.default_generators]
    if torch.backends.mps.is_available():
        mps = {"get_state": torch.mps.get_rng_state, "set_state": torch.mps.set_rng_state}
        generators.append(types.SimpleNamespace(**mps))
    buffers = [buffer for layer in private.all_layers(model) for buffer in layer.buffers()]
    start = [generator.get_state() for generator in generators]

    def rewind(states: list[Any]) -> None:
        for generator, state in zip(generators, states, strict=True):
            generator.set_state(state)

    @contextlib.contextmanager
    def one_pass(keep: bool) -> Iterator[None]:
        states = [generator.get_state() for generator in generators]
        values = [buffer.clone() for buffer in buffers]
        rewind(start)
        yield
        if not keep:
            rewind(states)
            for buffer, value in zip(buffers, values, strict=True):
                buffer.copy_(value)

    return one_pass


def seed_untracked(seed: int) -> None:
    torch.manual_seed(seed)


def guard(model: keras.Model, train_function: Callable[..., Any]) -> Callable[..., Any]:
    return train_function
