"""Whatever `fit` takes, as a list of batches that can be read many times."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import keras
import numpy as np

from kerasgraph.data.dataset import is_packed


class Batch(NamedTuple):
    """`size` is the batch's weight in a mean: its rows, or its labels for a graph task."""

    x: Any
    y: Any
    sample_weight: Any
    size: float


def read_batches(model: keras.Model, x: Any, y: Any, batch_size: int | None) -> list[Batch]:
    """Arrays are cut into batches; a dataset, which must be finite, is read as it comes."""
    if isinstance(x, list) and x and isinstance(x[0], Batch):
        return x
    if _is_graph_task(model) and not is_packed(x):
        x, y = model.batches(model.labelled(x, y), batch_size), None
    preprocessor = getattr(model, "preprocessor", None)  # of a keras-hub task
    if preprocessor is None:
        items = _items(x, y, batch_size or 32)
    elif isinstance(x, list | tuple) or hasattr(x, "shape"):
        whole = preprocessor(x, y, None)
        items = slices(whole if isinstance(whole, tuple) else (whole,), batch_size or 32)
    else:
        parts = map(keras.utils.unpack_x_y_sample_weight, _items(x, y, batch_size or 32))
        items = (preprocessor(*part) for part in parts)
    batches = [as_batch(model, item) for item in items]
    if not sum(batch.size for batch in batches):
        raise ValueError("There is no data to measure on.")
    return batches


def as_batch(model: keras.Model, item: Any) -> Batch:
    """One `(x, y, sample_weight)` that the model can be called on, in NumPy."""
    parts = keras.utils.unpack_x_y_sample_weight(item)
    inputs, labels, weight = keras.tree.map_structure(_to_numpy, parts)
    count = len(keras.tree.flatten(inputs)[0])
    if _is_graph_task(model) and labels is not None:
        count = int((~np.isnan(labels[model.occupied(inputs).ravel() != 0])).sum())
    return Batch(inputs, labels, weight, count)


def slices(parts: tuple[Any, ...], batch_size: int) -> Iterator[Any]:
    """Arrays with the same number of rows, cut into batches."""
    arrays = tuple(np.asarray(part) if _is_list_of_numbers(part) else part for part in parts)
    counts = {len(part) for part in keras.tree.flatten(arrays) if part is not None}
    if len(counts) > 1:
        raise ValueError(f"Inputs and labels must have the same number of rows, not {counts}.")
    for start in range(0, counts.pop(), batch_size):
        rows = slice(start, start + batch_size)
        yield keras.tree.map_structure(lambda a, rows=rows: a if a is None else a[rows], arrays)


def to_tensors(arrays: Any) -> Any:
    def convert(array: Any) -> Any:
        if array is None:
            return None
        narrow = array.dtype == np.float64
        return keras.ops.convert_to_tensor(array, keras.config.floatx() if narrow else None)

    return keras.tree.map_structure(convert, arrays)


def _is_graph_task(model: keras.Model) -> bool:
    return hasattr(model, "batch_spec") and hasattr(model, "labelled")


def _to_numpy(value: Any) -> Any:
    if value is None or isinstance(value, np.ndarray):
        return value
    if hasattr(value, "toarray"):  # a SciPy sparse matrix
        return value.toarray()
    if hasattr(value, "iloc"):
        return value.to_numpy()
    return keras.ops.convert_to_numpy(value) if keras.ops.is_tensor(value) else np.asarray(value)


def _items(x: Any, y: Any, batch_size: int) -> Iterator[Any]:
    if all(hasattr(part, "shape") for part in keras.tree.flatten(x)):
        return slices((x,) if y is None else (x, y), batch_size)
    if y is not None:
        raise ValueError("With `y`, `x` must be arrays. A dataset holds its own labels.")
    return iter(x)


def _is_list_of_numbers(value: Any) -> bool:
    return isinstance(value, list) and not hasattr(value[0], "shape")
