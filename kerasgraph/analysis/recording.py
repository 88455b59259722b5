"""Tensors from inside a model, input by input and without padding."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from typing import Any

import keras
import numpy as np

from kerasgraph import backend
from kerasgraph.backend import private
from kerasgraph.models.graph_model import GraphModel
from kerasgraph.surface.batches import read_batches, to_tensors

Layers = list[np.ndarray]


def each_input(
    model: keras.Model,
    x: Any,
    batch_size: int | None,
    recording: Callable[[keras.Model], AbstractContextManager[list[Any]]],
    token_axes: tuple[int, ...],
) -> Iterator[tuple[int, Layers | None]]:
    """Each input's position and its part of the recorded tensors; `None` for an invalid one.

    `token_axes` are those of one input's tensor that run over tokens.
    """

    def record(values: list[Any], inputs: Any) -> list[Any]:
        mapping = list(zip(model.variables, values, strict=True))
        with keras.StatelessScope(mapping), recording(model) as recorded:
            private.call_model(model, inputs, training=False)
        if not recorded:
            raise ValueError(f"{model.name} calls no MultiHeadAttention layer.")
        return [keras.ops.cast(tensor, "float32") for tensor in recorded]

    compiled, values = backend.jit(record), [backend.read(v) for v in model.variables]

    def layers_of(inputs: Any) -> Layers:
        return [keras.ops.convert_to_numpy(t) for t in compiled(values, to_tensors(inputs))]

    if isinstance(model, GraphModel):
        dataset = model.as_dataset(x)
        yield from ((invalid.row, None) for invalid in dataset.invalid)
        batches = model.batches(dataset, batch_size, standard_shapes=True)
        for index, (inputs, *_) in enumerate(batches):
            layers, ids = layers_of(inputs), inputs["graph_ids"]
            tokens = np.arange(layers[0][0].shape[token_axes[0]] - ids.shape[1])
            for position, row, slot in batches.placements(index):
                own = np.concatenate([tokens, ids[row]]) == slot
                yield position, [_crop(tensor[row], own, token_axes) for tensor in layers]
        return
    position = 0
    for batch in read_batches(model, x, None, batch_size):
        layers = layers_of(batch.x)
        mask = batch.x.get("padding_mask") if isinstance(batch.x, dict) else None
        for row in range(len(layers[0])):
            real = None if mask is None else mask[row] != 0
            yield position, [_crop(tensor[row], real, token_axes) for tensor in layers]
            position += 1


def mean_over_inputs(
    inputs: Iterator[tuple[int, Layers | None]], measure: Callable[[np.ndarray], Any]
) -> np.ndarray:
    """`(layers, n)` means of `measure(tensor)`, a vector. NaN and missing entries are skipped."""
    found = [[np.ravel(measure(t)) for t in layers] for _, layers in inputs if layers is not None]
    if not found:
        raise ValueError("There is no valid input to measure on.")
    width = max(len(values) for layers in found for values in layers)
    table = np.full((len(found), len(found[0]), width), np.nan)
    for row, layers in enumerate(found):
        for layer, values in enumerate(layers):
            table[row, layer, : len(values)] = values
    return np.asarray(np.ma.masked_invalid(table).mean(0).filled(np.nan))


def _crop(tensor: np.ndarray, real: np.ndarray | None, axes: tuple[int, ...]) -> np.ndarray:
    if tensor.ndim != axes[-1] + 1 + (len(axes) == 1):
        raise ValueError("Attention over more than one axis cannot be measured as a matrix.")
    if real is None or any(tensor.shape[axis] != len(real) for axis in axes):
        return tensor
    for axis in axes:
        tensor = tensor.compress(real, axis)
    return tensor
