"""What keeps the graphs of a packed row apart."""

import keras
from keras import ops

from kerasgraph.layers.common import Shape, Tensor, register


@register
class SameGraphBias(keras.layers.Layer):
    """An attention bias that confines each node to its own graph.

    Maps `graph_ids`, `(batch, nodes)`, to `(batch, 1, nodes, nodes)`: 0 within a
    graph, and so low elsewhere that the weight is exactly 0. Padding, whose id is
    -1, sees only padding.

    Example:
        >>> tuple(SameGraphBias()(keras.ops.array([[0, 0, 1, -1]])).shape)
        (1, 1, 4, 4)
    """

    def call(self, graph_ids: Tensor) -> Tensor:
        apart = ops.not_equal(graph_ids[:, None, :, None], graph_ids[:, None, None, :])
        low = -3e4 if self.compute_dtype == "float16" else -1e30
        return ops.cast(apart, self.compute_dtype) * low

    def compute_output_shape(self, graph_ids_shape: Shape) -> Shape:
        rows, nodes = graph_ids_shape
        return (rows, 1, nodes, nodes)
