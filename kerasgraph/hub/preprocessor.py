"""The base of the preprocessors, which work in NumPy on the host."""

from typing import Any

import keras
import keras_hub


class HostPreprocessor(keras_hub.models.Preprocessor):
    """Maps `(x, y, sample_weight)` to what the model takes, also inside `tf.data`'s `map`."""

    def __init__(self, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.built = True

    def __call__(self, x: Any, y: Any = None, sample_weight: Any = None) -> Any:
        # Keras's own `__call__` would turn strings and images into tensors first.
        return self.call(x, y, sample_weight)

    def call(self, x: Any, y: Any = None, sample_weight: Any = None) -> Any:
        return keras.utils.pack_x_y_sample_weight(self.convert(x), y, sample_weight)

    def convert(self, x: Any) -> Any:
        raise NotImplementedError

    def settings(self) -> dict[str, Any]:
        """The constructor's arguments that are plain data."""
        raise NotImplementedError

    def get_config(self) -> dict[str, Any]:
        config = {"name": self.name, **self.settings()}
        if self.tokenizer is not None:
            config["tokenizer"] = keras.layers.serialize(self.tokenizer)
        return config
