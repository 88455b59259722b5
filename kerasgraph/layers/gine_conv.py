"""GIN with edge features."""

from keras import ops

from kerasgraph.layers.common import Tensor, gather_rows, register
from kerasgraph.layers.gin_conv import GINConv


@register
class GINEConv(GINConv):
    """GINE, from "Strategies for Pre-training Graph Neural Networks" (1905.12265).

        x_i' = MLP(x_i + sum over neighbours j of relu(x_j + e_ji))

    It takes the arguments of `GINConv`, and `edges`, `(batch, edges, dim)`.

    Example:
        >>> x, index = ops.ones((1, 2, 4)), ops.array([[[0, 1], [1, 0]]])
        >>> tuple(GINEConv(8)(x, index, ops.ones((1, 2, 4))).shape)
        (1, 2, 8)
    """

    def call(  # type: ignore[override]
        self, x: Tensor, edge_index: Tensor, edges: Tensor, edge_mask: Tensor = None
    ) -> Tensor:
        messages = ops.relu(gather_rows(x, edge_index[..., 0]) + edges)
        return self.update(x, messages, edge_index, edge_mask)
