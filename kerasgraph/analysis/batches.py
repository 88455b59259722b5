"""Whatever `fit` takes, as a list of batches that can be read many times."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import keras
import numpy as np

from kerasgraph.models import GraphTask
from kerasgraph.models.graph_model import is_packed


class Batch(NamedTuple):
    """`size` is the batch's weight in a mean: its rows, or its labels for a graph task."""

    x: Any
    y: Any
    sample_weight: Any
    size: float


def read_batches(model: keras.Model, x: Any, y: Any, batch_size: int | None) -> list[Batch]:
    """Arrays are cut into batches; a dataset, which must be finite, is read as it comes."""
    if isinstance(model, GraphTask) and not is_packed(x):
        x, y = model.batches(model.labelled(x, y), batch_size), None
    preprocessor, batches = getattr(model, "preprocessor", None), []  # of a keras-hub task
    if preprocessor is not None and (isinstance(x, list | tuple) or hasattr(x, "shape")):
        items, preprocessor = _slices(_as_tuple(preprocessor(x, y, None)), batch_size or 32), None
    else:
        items = _items(x, y, batch_size or 32)
    for item in items:
        inputs, labels, weight = keras.utils.unpack_x_y_sample_weight(item)
        if preprocessor is not None:
            item = preprocessor(inputs, labels, weight)
            inputs, labels, weight = keras.utils.unpack_x_y_sample_weight(item)
        inputs, labels, weight = keras.tree.map_structure(_to_numpy, (inputs, labels, weight))
        count = len(keras.tree.flatten(inputs)[0])
        if isinstance(model, GraphTask) and labels is not None:
            count = int((~np.isnan(labels[inputs["graph_mask"].ravel() != 0])).sum())
        batches.append(Batch(inputs, labels, weight, count))
    if not sum(batch.size for batch in batches):
        raise ValueError("There is no data to measure on.")
    return batches


def to_tensors(arrays: Any) -> Any:
    def convert(array: Any) -> Any:
        if array is None:
            return None
        narrow = array.dtype == np.float64
        return keras.ops.convert_to_tensor(array, keras.config.floatx() if narrow else None)

    return keras.tree.map_structure(convert, arrays)


def _to_numpy(value: Any) -> Any:
    return None if value is None else keras.ops.convert_to_numpy(value)


def _items(x: Any, y: Any, batch_size: int) -> Iterator[Any]:
    if not all(hasattr(part, "shape") for part in keras.tree.flatten(x)):
        if y is not None:
            raise ValueError("With `y`, `x` must be arrays. A dataset holds its own labels.")
        yield from x
        return
    yield from _slices((x,) if y is None else (x, y), batch_size)


def _as_tuple(item: Any) -> tuple[Any, ...]:
    return item if isinstance(item, tuple) else (item,)


def _slices(parts: tuple[Any, ...], batch_size: int) -> Iterator[Any]:
    arrays = tuple(np.asarray(part) if _is_list_of_numbers(part) else part for part in parts)
    for start in range(0, len(keras.tree.flatten(arrays)[0]), batch_size):
        rows = slice(start, start + batch_size)
        yield keras.tree.map_structure(lambda part, rows=rows: part[rows], arrays)


def _is_list_of_numbers(value: Any) -> bool:
    return isinstance(value, list) and not hasattr(value[0], "shape")
