"""Graphormer's virtual node."""

from typing import Any

import keras
from keras import ops

from kerasgraph.layers.common import Shape, Tensor, register


@register
class GraphToken(keras.layers.Layer):
    """Graphormer's graph token (2106.05234): one learned extra node for each graph.

    A row's tokens go in front of its nodes. Each head has one learned bias for
    all pairs that include a token.

    Call arguments:
        nodes: `(batch, nodes, dim)`.
        attention_bias: `(batch, heads, nodes, nodes)`.
        graph_ids: `(batch, nodes)`.
        graph_mask: `(batch, slots)`.

    Returns:
        The first three, with `slots + nodes` in place of `nodes`.

    Example:
        >>> x, bias = keras.ops.ones((1, 3, 8)), keras.ops.zeros((1, 4, 3, 3))
        >>> ids, slots = keras.ops.array([[0, 0, 1]]), keras.ops.array([[True, True]])
        >>> [tuple(out.shape) for out in GraphToken()(x, bias, ids, slots)]
        [(1, 5, 8), (1, 4, 5, 5), (1, 5)]
    """

    def build(self, nodes_shape: Shape, attention_bias_shape: Shape) -> None:
        initializer = keras.initializers.RandomNormal(stddev=0.5)
        self.token = self.add_weight((nodes_shape[-1],), initializer, name="token")
        self.bias = self.add_weight((attention_bias_shape[1],), "zeros", name="bias")

    def call(
        self, nodes: Tensor, attention_bias: Tensor, graph_ids: Tensor, graph_mask: Tensor
    ) -> tuple[Tensor, Tensor, Tensor]:
        rows, slots = ops.shape(graph_mask)
        tokens = ops.broadcast_to(self.token, (rows, slots, nodes.shape[-1]))
        token_ids = ops.broadcast_to(ops.arange(slots, dtype=graph_ids.dtype), (rows, slots))
        heads, length = attention_bias.shape[1], ops.shape(nodes)[1]
        bias = self.bias[:, None, None]
        left = ops.broadcast_to(bias, (rows, heads, length, slots))
        top = ops.broadcast_to(bias, (rows, heads, slots, slots + length))
        return (
            ops.concatenate([tokens, nodes], axis=1),
            ops.concatenate([top, ops.concatenate([left, attention_bias], axis=3)], axis=2),
            ops.concatenate([token_ids, graph_ids], axis=1),
        )

    def compute_output_spec(
        self, nodes: Tensor, attention_bias: Tensor, graph_ids: Tensor, graph_mask: Tensor
    ) -> Any:
        rows, length, dim = nodes.shape
        slots = graph_mask.shape[1]
        total = None if None in (length, slots) else length + slots
        return (
            keras.KerasTensor((rows, total, dim), self.compute_dtype),
            keras.KerasTensor((rows, attention_bias.shape[1], total, total), self.compute_dtype),
            keras.KerasTensor((rows, total), graph_ids.dtype),
        )
