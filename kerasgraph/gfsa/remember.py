"""How a converted layer is still converted after it is saved and loaded.

A layer that makes its own `MultiHeadAttention`s makes plain ones again on loading. So it
becomes an instance of a subclass of its own class, which is stored as `kerasgraph>WithGFSA`:
the layer's own configuration, and one more key that names its class and its filters.
"""

import functools
from typing import Any

import keras

from kerasgraph.backend import private
from kerasgraph.files import check_version
from kerasgraph.gfsa import swap
from kerasgraph.layers.common import Mixin
from kerasgraph.layers.walk import attention_layers

RECORD_VERSION = 1
_KEY = "kerasgraph_gfsa"
_register = keras.saving.register_keras_serializable("kerasgraph", "WithGFSA")


@_register
class WithGFSA(Mixin):
    """The mixin, and the class through which Keras loads a layer that has it."""

    def get_config(self) -> dict[str, Any]:
        mixed = type(self)
        kind = mixed.__bases__[1]
        # Keras writes a configuration by itself only for a class that has no `get_config`.
        object.__setattr__(self, "__class__", kind)
        try:
            config = self.get_config()
        finally:
            object.__setattr__(self, "__class__", mixed)
        record = self.__dict__.get(_KEY) or {
            "format_version": RECORD_VERSION,
            "class": [kind.__module__, kind.__name__, keras.saving.get_registered_name(kind)],
            "filters": [swap.options_of(layer) for layer in attention_layers(self)],
            "only_filters_train": swap.only_filters_train(self),
        }
        return {**config, _KEY: record}

    @classmethod
    def from_config(cls, config: dict[str, Any], custom_objects: Any = None) -> Any:
        config = dict(config)
        record = config.pop(_KEY)
        check_version(record.get("format_version"), RECORD_VERSION, "This layer with GFSA")
        names = dict(zip(("module", "class_name", "registered_name"), record["class"], strict=True))
        layer = keras.saving.deserialize_keras_object({**names, "config": config}, custom_objects)
        remember(layer)
        layer.__dict__[_KEY] = record
        layer.restore_filters()
        return layer

    # Attention layers may appear in the constructor, in `build`, or in the first call.

    def build_from_config(self, config: Any) -> None:
        super().build_from_config(config)
        self.restore_filters()

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        outputs = super().__call__(*args, **kwargs)
        self.restore_filters(called=True)
        return outputs

    def restore_filters(self, called: bool = False) -> None:
        """Apply the record that came with the configuration, once its layers are all there."""
        record = self.__dict__.get(_KEY)
        if record is None or len(layers := attention_layers(self)) != len(record["filters"]):
            return
        for layer, options in zip(layers, record["filters"], strict=True):
            if options is not None and swap.options_of(layer) is None:
                swap.swap(layer, options)
        if record["only_filters_train"]:
            swap.freeze_around_filters(self)
        if called or all(layer.built for layer in private.all_layers(self)):
            del self.__dict__[_KEY]


def remember(layer: keras.Layer) -> None:
    """Make the layer's configuration say which attention layers in it are filters."""
    if not isinstance(layer, WithGFSA):
        object.__setattr__(layer, "__class__", _mixed(layer.__class__))


def stored_units(layer: keras.Layer) -> list[keras.Layer]:
    """The innermost layers that Keras stores by their own configurations."""
    if private.lists_its_layers(layer):
        return [unit for child in private.children(layer) for unit in stored_units(child)]
    backbone = getattr(layer, "backbone", None)
    is_task = type(layer).__module__.startswith(("keras_hub.", "kerasgraph."))
    return stored_units(backbone) if is_task and backbone is not None else [layer]


@functools.cache
def _mixed(kind: type) -> type:
    # Keras finds a layer's stored weights by its class's name, so that must not change.
    mixed: type = _register(type(kind.__name__, (WithGFSA, kind), {"__module__": __name__}))
    _register(WithGFSA)
    return mixed
