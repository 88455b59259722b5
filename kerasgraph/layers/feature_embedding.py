"""Node or edge features to vectors."""

from collections.abc import Sequence
from typing import Any

import keras
import numpy as np
from keras import ops

from kerasgraph.layers.common import Shape, Tensor, register

_MULTI_HOT_LIMIT = 512


@register
class FeatureEmbedding(keras.layers.Layer):
    """Maps `(..., columns)` to `(..., dim)`.

    Integer features give the sum of one embedding for each column; float features
    go through a linear map with a bias.

    Args:
        schema: Each integer column's number of categories, or the width of float features.
        dim: The width of the output.

    Example:
        >>> tuple(FeatureEmbedding([3, 2], 8)(keras.ops.array([[[2, 0], [1, 1]]])).shape)
        (1, 2, 8)
    """

    def __init__(self, schema: Sequence[int] | int, dim: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.schema = schema if isinstance(schema, int) else tuple(schema)
        self.dim = dim

    def build(self, features_shape: Shape) -> None:
        if isinstance(self.schema, int):
            self.kernel = self.add_weight((self.schema, self.dim), "glorot_uniform", name="kernel")
            self.bias = self.add_weight((self.dim,), "zeros", name="bias")
        else:
            shape = (sum(self.schema), self.dim)
            initializer = keras.initializers.RandomNormal(stddev=0.5 / len(self.schema) ** 0.5)
            self.embeddings = self.add_weight(shape, initializer, name="embeddings")

    def call(self, features: Tensor) -> Tensor:
        if isinstance(self.schema, int):
            return ops.matmul(ops.cast(features, self.compute_dtype), self.kernel) + self.bias
        features = ops.cast(features, "int32")
        if sum(self.schema) > _MULTI_HOT_LIMIT:
            starts = ops.convert_to_tensor(np.cumsum((0, *self.schema[:-1])), "int32")
            return ops.sum(ops.take(self.embeddings, features + starts, axis=0), axis=-2)
        # For a small table a product is faster: the gradient of a look-up is a scatter.
        hot = [
            ops.equal(features[..., column, None], ops.arange(size, dtype="int32"))
            for column, size in enumerate(self.schema)
        ]
        return ops.matmul(ops.cast(ops.concatenate(hot, -1), self.compute_dtype), self.embeddings)

    def compute_output_shape(self, features_shape: Shape) -> Shape:
        return (*features_shape[:-1], self.dim)

    def get_config(self) -> dict[str, Any]:
        schema = self.schema if isinstance(self.schema, int) else list(self.schema)
        return {**super().get_config(), "schema": schema, "dim": self.dim}
