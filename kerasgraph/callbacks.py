"""Adding a callback of ours to those that `fit` was given."""

import copy
from typing import Any

import keras


def with_first(callback: keras.callbacks.Callback, callbacks: Any, model: keras.Model) -> Any:
    """`callbacks`, which may be a `CallbackList` and is left alone, with one more in front."""
    if not isinstance(callbacks, keras.callbacks.CallbackList):
        return [callback, *keras.tree.flatten(callbacks or [])]
    callback.set_model(model)
    callbacks = copy.copy(callbacks)
    callbacks.callbacks = [callback, *callbacks.callbacks]
    return callbacks
