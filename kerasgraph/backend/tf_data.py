"""Running host-side preprocessing inside a `tf.data` pipeline, on any backend."""

import sys
from collections.abc import Callable
from typing import Any

import keras


def is_symbolic(inputs: Any) -> bool:
    tf = sys.modules.get("tensorflow")
    return tf is not None and any(map(tf.is_symbolic_tensor, keras.tree.flatten(inputs)))


def on_host(
    function: Callable[[Any], dict[str, Any]], inputs: Any, specs: dict[str, tuple[Any, str]]
) -> dict[str, Any]:
    """`function(inputs)` on NumPy arrays. `specs` has each result's shape and dtype."""
    import tensorflow as tf

    def flat(*arrays: Any) -> list[Any]:
        results = function(keras.tree.pack_sequence_as(inputs, arrays))
        return [results[name] for name in specs]

    dtypes = [dtype for _, dtype in specs.values()]
    results = tf.nest.flatten(tf.numpy_function(flat, keras.tree.flatten(inputs), dtypes))
    return {
        name: tf.ensure_shape(result, specs[name][0])
        for name, result in zip(specs, results, strict=True)
    }
