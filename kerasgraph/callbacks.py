"""Callbacks that several kinds of training share, and adding one to those `fit` was given."""

import copy
from typing import Any

import keras
import numpy as np

from kerasgraph import backend


class SeedEachEpoch(keras.callbacks.Callback):
    """Makes a resumed run draw an unbroken one's dropout masks.

    On torch they come from a generator that no checkpoint holds.
    """

    def __init__(self, seed: int) -> None:
        super().__init__()
        self._seed = seed

    def on_epoch_begin(self, epoch: int, logs: Any = None) -> None:
        backend.seed_untracked(int(np.random.default_rng([self._seed, epoch]).integers(2**31)))


def with_first(callback: keras.callbacks.Callback, callbacks: Any, model: keras.Model) -> Any:
    """`callbacks`, which may be a `CallbackList` and is left alone, with one more in front."""
    if not isinstance(callbacks, keras.callbacks.CallbackList):
        return [callback, *keras.tree.flatten(callbacks or [])]
    callback.set_model(model)
    callbacks = copy.copy(callbacks)
    callbacks.callbacks = [callback, *callbacks.callbacks]
    return callbacks
