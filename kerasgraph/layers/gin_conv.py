"""The graph isomorphism network's convolution."""

from typing import Any

import keras

from kerasgraph.layers import common
from kerasgraph.layers.common import Shape, Tensor, register


@register
class GINConv(keras.layers.Layer):
    """GIN, from "How Powerful are Graph Neural Networks?" (1810.00826).

        x_i' = MLP(x_i + sum over neighbours j of x_j)

    Args:
        units: The width of the two layers of the MLP.
        activation: Between them.

    Call arguments:
        x: `(batch, nodes, dim)`.
        edge_index: `(batch, edges, 2)`: each directed edge's source and target.
        edge_mask: `(batch, edges)`, true for real edges.

    Example:
        >>> x, edges = keras.ops.ones((1, 2, 4)), keras.ops.array([[[0, 1], [1, 0]]])
        >>> tuple(GINConv(8)(x, edges).shape)
        (1, 2, 8)
    """

    def __init__(self, units: int, activation: str = "relu", **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.units = units
        self.activation = activation
        self.mlp = common.mlp([units, units], activation, "dense", self.dtype_policy)

    def build(self, x_shape: Shape) -> None:
        common.build_all(self.mlp, x_shape)

    def call(self, x: Tensor, edge_index: Tensor, edge_mask: Tensor = None) -> Tensor:
        return self.update(x, common.gather_rows(x, edge_index[..., 0]), edge_index, edge_mask)

    def update(self, x: Tensor, messages: Tensor, edge_index: Tensor, edge_mask: Tensor) -> Tensor:
        received = common.sum_at_targets(messages, edge_index, edge_mask, x)
        return common.apply_all(self.mlp, x + received)

    def compute_output_shape(self, x_shape: Shape) -> Shape:
        return (*x_shape[:-1], self.units)

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "units": self.units, "activation": self.activation}
