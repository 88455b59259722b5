"""Products with a sparse matrix, whose temporaries stay small however many entries it has."""

import math
from typing import Any

from keras import ops

from kerasgraph.layers.common import Tensor

CHUNK = 16_384
_MOST_AT_ONCE = 8  # chunks; below that a loop gains nothing


def product(values: Tensor, rows: Tensor, columns: Tensor, x: Tensor, num_rows: Any) -> Tensor:
    """`A x`, for `(entries,)` values and `(n, width)`, or with a further axis of heads in both.

    Automatic differentiation would keep an `(entries, width)` array for every product of a step.
    A large one is therefore taken in chunks, and has its gradients written out.
    """
    if not _is_large(values):
        return ops.segment_sum(ops.take(x, columns, axis=0) * values[..., None], rows, num_rows)
    count = values.shape[0]
    rows, columns = _chunked(rows, count), _chunked(columns, count)

    @ops.custom_gradient
    def multiply(values: Tensor, x: Tensor) -> Any:
        weights = _chunked(values, count)

        def gradients(*args: Tensor, upstream: Tensor = None) -> tuple[Tensor, Tensor]:
            upstream = args[0] if upstream is None else upstream
            of_x = _accumulate(weights, columns, rows, upstream, ops.shape(x)[0])
            return _dots(upstream, rows, x, columns)[:count], of_x

        return _accumulate(weights, rows, columns, x, num_rows), gradients

    return multiply(values, ops.convert_to_tensor(x))


def _is_large(values: Tensor) -> bool:
    return (values.shape[0] or 0) > _MOST_AT_ONCE * CHUNK  # TensorFlow may not know the number


def _chunked(x: Tensor, count: int) -> Tensor:
    rest = tuple(x.shape[1:])
    padded = ops.pad(x, [(0, -count % CHUNK), *[(0, 0)] * len(rest)])
    return ops.reshape(padded, (math.ceil(count / CHUNK), CHUNK, *rest))


def _accumulate(values: Tensor, rows: Tensor, columns: Tensor, x: Tensor, num_rows: Any) -> Tensor:
    def add(index: Any, total: Tensor) -> Tensor:
        terms = ops.take(x, columns[index], axis=0) * values[index][..., None]
        return ops.scatter_update(total, rows[index][:, None], terms, reduction="add")

    return ops.fori_loop(0, values.shape[0], add, ops.zeros((num_rows, *x.shape[1:]), x.dtype))


def _dots(a: Tensor, rows: Tensor, b: Tensor, columns: Tensor) -> Tensor:
    def dot(ids: Tensor) -> Tensor:
        return ops.sum(ops.take(a, ids[0], axis=0) * ops.take(b, ids[1], axis=0), -1)

    return ops.reshape(ops.map(dot, ops.stack([rows, columns], 1)), (-1, *a.shape[1:-1]))
