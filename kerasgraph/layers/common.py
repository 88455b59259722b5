"""Helpers that several layers share."""

from collections.abc import Callable
from typing import Any, TypeVar

import keras
from keras import ops

Tensor = Any
Shape = tuple[int | None, ...]
T = TypeVar("T")
# The base of a mixin for Keras classes. Keras rewrites the bases of a functional model's
# ancestors, so a class that several models share must not be a model itself.
Mixin: Any = object

register: Callable[[T], T] = keras.saving.register_keras_serializable(package="kerasgraph")


def check_choice(name: str, value: Any, choices: tuple[Any, ...]) -> Any:
    if value not in choices:
        raise ValueError(f"`{name}` must be one of {choices}. Received: {name}={value!r}.")
    return value


def mlp(widths: list[int], activation: Any, name: str, dtype: Any) -> list[keras.layers.Dense]:
    """Dense layers `name_1`, `name_2`, ..., all but the last with `activation`."""
    return [
        keras.layers.Dense(
            width, activation if n < len(widths) else None, name=f"{name}_{n}", dtype=dtype
        )
        for n, width in enumerate(widths, 1)
    ]


def build_all(layers: list[keras.Layer], shape: Shape) -> None:
    for layer in layers:
        layer.build(shape)
        shape = layer.compute_output_shape(shape)


def apply_all(layers: list[keras.Layer], x: Tensor) -> Tensor:
    for layer in layers:
        x = layer(x)
    return x


def _flat_ids(ids: Tensor, row_length: Any) -> Tensor:
    """Indices into each row, `(rows, n)`, as indices into all rows laid end to end."""
    starts = ops.arange(ops.shape(ids)[0], dtype="int32") * row_length
    return ops.reshape(ops.cast(ids, "int32") + starts[:, None], (-1,))


def gather_rows(x: Tensor, ids: Tensor) -> Tensor:
    """`out[r, n] = x[r, ids[r, n]]`, for `x` of shape `(rows, length, width)`."""
    rows, length, width = ops.shape(x)
    taken = ops.take(ops.reshape(x, (-1, width)), _flat_ids(ids, length), axis=0)
    return ops.reshape(taken, (rows, ops.shape(ids)[1], width))


def sum_at_targets(messages: Tensor, edge_index: Tensor, edge_mask: Tensor, x: Tensor) -> Tensor:
    """Add up the real edges' `(rows, edges, width)` messages at the nodes of `x` they point to."""
    rows, length, width = ops.shape(x)[0], ops.shape(x)[1], messages.shape[-1]
    if edge_mask is not None:
        messages = ops.where(edge_mask[..., None], messages, ops.zeros((), messages.dtype))
    targets = _flat_ids(edge_index[..., 1], length)
    total = ops.segment_sum(ops.reshape(messages, (-1, width)), targets, rows * length)
    return ops.reshape(ops.cast(total, messages.dtype), (rows, length, width))
