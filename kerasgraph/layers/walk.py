"""Looking through the layers inside a model."""

import contextlib
import inspect
from collections.abc import Callable, Collection, Iterator, Sequence
from typing import Any

import keras

from kerasgraph.backend import private


def attention_layers(model: keras.Layer) -> list[keras.layers.MultiHeadAttention]:
    """Each `MultiHeadAttention` once, in the order in which the model holds them."""
    layers = [model, *(layer for _, layer in private.named_layers(model))]
    found = {id(x): x for x in layers if isinstance(x, keras.layers.MultiHeadAttention)}
    return list(found.values())


@contextlib.contextmanager
def watching(
    layers: Sequence[keras.Layer], see: Callable[[keras.Layer, dict[str, Any], Any], None]
) -> Iterator[None]:
    """After each call of one of `layers`, run `see(layer, arguments by name, output)`.

    The arguments are the caller's own tensors, before Keras casts them.
    """
    watched, original = set(map(id, layers)), keras.Layer.__call__

    def call(layer: keras.Layer, *args: Any, **kwargs: Any) -> Any:
        output = original(layer, *args, **kwargs)
        if id(layer) in watched:
            names = inspect.signature(layer.call).parameters
            see(layer, {**dict(zip(names, args, strict=False)), **kwargs}, output)
        return output

    keras.Layer.__call__ = call
    try:
        yield
    finally:
        keras.Layer.__call__ = original


def frozen_layers(model: keras.Layer) -> list[str]:
    """The paths of the layers with weights that do not train. Keras stores only the outermost."""
    return [name for name, layer in _with_weights(model) if not layer.trainable]


def set_frozen_layers(model: keras.Layer, names: Collection[str]) -> None:
    for name, layer in _with_weights(model):
        if layer.trainable == (name in names):
            layer.trainable = name not in names


def _with_weights(model: keras.Layer) -> Iterator[tuple[str, keras.Layer]]:
    return ((name, layer) for name, layer in private.named_layers(model) if layer.weights)
