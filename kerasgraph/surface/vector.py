"""A list of tensors as one vector, in which the methods are written."""

import itertools
import math
from collections.abc import Sequence

import keras
from keras import ops

from kerasgraph.layers.common import Tensor


def size_of(variables: Sequence[keras.Variable]) -> int:
    return sum(math.prod(variable.shape) for variable in variables)


def dtype_for(variables: Sequence[keras.Variable]) -> str:
    return "float64" if any(variable.dtype == "float64" for variable in variables) else "float32"


def flatten(tensors: Sequence[Tensor], variables: Sequence[keras.Variable]) -> Tensor:
    """One tensor for each variable, laid end to end. `None` stands for zeros."""
    dtype = dtype_for(variables)
    return ops.concatenate(
        [
            ops.zeros((size_of([variable]),), dtype)
            if tensor is None
            else ops.reshape(ops.cast(tensor, dtype), (size_of([variable]),))
            for tensor, variable in zip(tensors, variables, strict=True)
        ]
    )


def unflatten(vector: Tensor, variables: Sequence[keras.Variable]) -> list[Tensor]:
    """The inverse of `flatten`."""
    ends = list(itertools.accumulate(size_of([variable]) for variable in variables))
    parts = ops.split(vector, ends[:-1]) if len(ends) > 1 else [vector]
    return [
        ops.cast(ops.reshape(part, variable.shape), variable.dtype)
        for part, variable in zip(parts, variables, strict=True)
    ]


def dot(a: Tensor, b: Tensor) -> Tensor:
    return ops.sum(a * b)


def norm(vector: Tensor) -> Tensor:
    return ops.sqrt(dot(vector, vector))


def with_norm(vector: Tensor, length: Tensor) -> Tensor:
    """The vector scaled to this length. A zero vector stays zero."""
    return vector * ops.divide_no_nan(ops.cast(length, vector.dtype), norm(vector))


def degrees_between(a: Tensor, b: Tensor) -> Tensor:
    """The angle, by a formula that stays accurate near 0, where the arccosine does not."""
    a, b = with_norm(a, 1.0), with_norm(b, 1.0)
    return ops.arctan2(norm(a - b), norm(a + b)) * (360 / math.pi)
