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
    layers: Sequence[keras.Layer],
    see: Callable[[Any, dict[str, Any], Any], None],
    operations: bool = False,
) -> Iterator[None]:
    """After each call of one of `layers`, run `see(layer, arguments by name, output)`.

    The arguments are the caller's own tensors, before Keras casts them. With `operations`,
    the bare operations in a functional model's graph are seen too.
    """
    watched = set(map(id, layers))
    originals = {kind: kind.__call__ for kind in (keras.Layer, keras.Operation)}

    def wrap(kind: type, wanted: Callable[[Any], bool]) -> None:
        def call(callee: Any, *args: Any, **kwargs: Any) -> Any:
            output = originals[kind](callee, *args, **kwargs)
            if wanted(callee):
                names = [*inspect.signature(callee.call).parameters, *map(str, range(len(args)))]
                see(callee, {**dict(zip(names, args, strict=False)), **kwargs}, output)
            return output

        kind.__call__ = call  # type: ignore[method-assign]

    try:
        wrap(keras.Layer, lambda layer: id(layer) in watched)
        wrap(keras.Operation, lambda each: operations and not isinstance(each, keras.Layer))
        yield
    finally:
        for kind, original in originals.items():
            kind.__call__ = original


def frozen_layers(model: keras.Layer) -> list[str]:
    """The paths of the layers with weights that do not train. Keras stores only the outermost."""
    return [name for name, layer in _with_weights(model) if not layer.trainable]


def set_frozen_layers(model: keras.Layer, names: Collection[str]) -> None:
    for name, layer in _with_weights(model):
        if layer.trainable == (name in names):
            layer.trainable = name not in names


def _with_weights(model: keras.Layer) -> Iterator[tuple[str, keras.Layer]]:
    return ((name, layer) for name, layer in private.named_layers(model) if layer.weights)
