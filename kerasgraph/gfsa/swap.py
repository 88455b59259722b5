"""Turning an attention layer into a graph filter where it stands, and freezing around it."""

from collections.abc import Mapping
from typing import Any

import keras

from kerasgraph.backend import private
from kerasgraph.layers import CachedGraphFilterAttention, GraphAttention, GraphFilterAttention
from kerasgraph.layers.graph_filter_attention import COEFFICIENTS, filter_options
from kerasgraph.layers.walk import attention_layers


def filter_class(layer: keras.layers.MultiHeadAttention) -> type[GraphFilterAttention]:
    """The graph filter that is called as `layer` is."""
    kind = type(layer)
    if kind in (keras.layers.MultiHeadAttention, GraphAttention):
        return GraphFilterAttention
    if kind.__name__ == "CachedMultiHeadAttention" and kind.__module__.startswith("keras_hub."):
        return CachedGraphFilterAttention
    raise TypeError(
        f"Layer {layer.name!r} is a {kind.__name__}, whose own code GFSA would replace. Leave it "
        "out with `layers`, or make its base class kerasgraph.layers.GraphFilterAttention."
    )


def swap(layer: keras.layers.MultiHeadAttention, options: Mapping[str, Any]) -> None:
    """Its projections stay the very same variables, and its outputs stay as they are."""
    private.change_class(layer, filter_class(layer))
    with private.unlocked(layer), keras.name_scope(layer.name, override_parent=_parent(layer)):
        layer.set_filter(**options)
        layer.add_coefficients()


def options_of(layer: keras.Layer) -> dict[str, Any] | None:
    """The arguments of `swap` that gave a graph filter; `None` for plain attention."""
    if not isinstance(layer, GraphFilterAttention):
        return None
    return filter_options(layer.order, layer.exact, layer.learn)


def freeze_around_filters(layer: keras.Layer) -> None:
    # Every layer is visited: on TensorFlow, an unchanged `trainable` does not reach the inner ones.
    layer.trainable = any(map(options_of, attention_layers(layer)))
    for weight in private.own_weights(layer):
        weight.trainable = weight.name in getattr(layer, "learn", ())
    for child in private.children(layer):
        freeze_around_filters(child)


def only_filters_train(layer: keras.Layer) -> bool:
    filters = [each for each in attention_layers(layer) if options_of(each) is not None]
    coefficients = {id(getattr(each, name)) for each in filters for name in COEFFICIENTS}
    return all(id(weight) in coefficients for weight in layer.weights if weight.trainable)


def _parent(layer: keras.Layer) -> str | None:
    """Gives the coefficients a `path` beside that of the layer's projections."""
    return (layer.path or "").rpartition("/")[0] or None
