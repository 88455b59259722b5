"""Graphormer's encoding of a node's degree."""

from typing import Any

import keras
from keras import ops

from kerasgraph.layers.common import Shape, Tensor, register


@register
class CentralityEncoding(keras.layers.Layer):
    """Graphormer's centrality encoding (2106.05234): a learned vector for each degree.

    Maps `(batch, nodes)` to `(batch, nodes, dim)`. Graphs are undirected, so one
    table stands for the sum of the paper's in-degree and out-degree tables.

    Args:
        dim: The width of the output.
        max_degree: Higher degrees share this one's vector.

    Example:
        >>> tuple(CentralityEncoding(8)(keras.ops.array([[1, 2, 1]])).shape)
        (1, 3, 8)
    """

    def __init__(self, dim: int, max_degree: int = 63, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.dim = dim
        self.max_degree = max_degree

    def build(self, degrees_shape: Shape) -> None:
        shape = (self.max_degree + 1, self.dim)
        initializer = keras.initializers.RandomNormal(stddev=0.1)
        self.embeddings = self.add_weight(shape, initializer, name="embeddings")

    def call(self, degrees: Tensor) -> Tensor:
        return ops.take(self.embeddings, ops.minimum(degrees, self.max_degree), axis=0)

    def compute_output_shape(self, degrees_shape: Shape) -> Shape:
        return (*degrees_shape, self.dim)

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "dim": self.dim, "max_degree": self.max_degree}
