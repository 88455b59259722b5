"""Graphormer's encoding of the edges along a shortest path."""

from collections.abc import Sequence
from typing import Any

import keras
from keras import ops

from kerasgraph.layers.common import Shape, Tensor, gather_rows, register
from kerasgraph.layers.feature_embedding import FeatureEmbedding


@register
class EdgeEncoding(keras.layers.Layer):
    """Graphormer's multi-hop edge encoding (2106.05234).

        bias[i, j] = mean over the hops m of the path from i to j of  e_m @ W_m

    `e_m` embeds the m-th edge in `num_heads` numbers (for integer features, the
    mean over their columns). The products are taken once for each edge and hop,
    and pairs look them up.

    Args:
        schema: The edge features, as for `FeatureEmbedding`.
        num_heads: The number of attention heads.

    Call arguments:
        edge_features: `(batch, edges, columns)`.
        path_edges: `(batch, nodes, nodes, hops)`: edge numbers, and -1 past a path's end.

    Returns:
        `(batch, heads, nodes, nodes)`.

    Example:
        >>> paths = keras.ops.array([[[[-1], [0]], [[1], [-1]]]])
        >>> tuple(EdgeEncoding([3], 4)(keras.ops.array([[[2], [2]]]), paths).shape)
        (1, 4, 2, 2)
    """

    def __init__(self, schema: Sequence[int] | int, num_heads: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.num_heads = num_heads
        self.embedding = FeatureEmbedding(
            schema, num_heads, name="embedding", dtype=self.dtype_policy
        )

    def build(self, edge_features_shape: Shape, path_edges_shape: Shape) -> None:
        self.embedding.build(edge_features_shape)
        shape = (path_edges_shape[-1], self.num_heads, self.num_heads)
        initializer = keras.initializers.RandomNormal(stddev=self.num_heads**-0.5)
        self.kernel = self.add_weight(shape, initializer, name="kernel")

    def call(self, edge_features: Tensor, path_edges: Tensor) -> Tensor:
        edges = self.embedding(edge_features)
        if not isinstance(self.embedding.schema, int):
            edges = edges / len(self.embedding.schema)
        edges = ops.pad(edges, ((0, 0), (1, 0), (0, 0)))  # edge -1 is a row of zeros
        rows, nodes, _, hops = ops.shape(path_edges)
        paths = ops.reshape(path_edges + 1, (rows, nodes * nodes, hops))
        total = sum(
            gather_rows(ops.matmul(edges, self.kernel[hop]), paths[..., hop]) for hop in range(hops)
        )
        length = sum(ops.cast(paths[..., hop, None] > 0, self.compute_dtype) for hop in range(hops))
        bias = ops.reshape(total / ops.maximum(length, 1), (rows, nodes, nodes, self.num_heads))
        return ops.transpose(bias, (0, 3, 1, 2))

    def compute_output_shape(self, edge_features_shape: Shape, path_edges_shape: Shape) -> Shape:
        return (path_edges_shape[0], self.num_heads, *path_edges_shape[1:3])

    def get_config(self) -> dict[str, Any]:
        schema = self.embedding.get_config()["schema"]
        return {**super().get_config(), "schema": schema, "num_heads": self.num_heads}
