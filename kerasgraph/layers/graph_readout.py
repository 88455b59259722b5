"""From the states in packed rows to node and graph outputs."""

from typing import Any

import keras
from keras import ops

from kerasgraph.backend import private
from kerasgraph.layers.common import Tensor, check_choice, register

_USUAL_NODES = 25


@register
class GraphReadout(keras.layers.Layer):
    """Pools each graph's nodes, and clears the padding.

    Args:
        pooling: `"sum"`, `"mean"`, `"token"` for the state of the `GraphToken`, or
            `"scaled_sum"`: the sum over 25, which keeps a molecule's size at a mean's scale.

    Call arguments:
        states: `(batch, nodes, dim)`, perhaps with graph tokens in front.
        graph_ids: `(batch, nodes)`.
        graph_mask: `(batch, slots)`.
        padding_mask: `(batch, nodes)`; by default `graph_ids >= 0`.

    Returns:
        Nodes, `(batch, nodes, dim)`, and graphs, `(batch * slots, dim)`. Padding is
        zero in both, and each carries a Keras mask, which losses respect.

    Example:
        >>> ids, slots = keras.ops.array([[0, 0, 1]]), keras.ops.array([[True, True]])
        >>> _, graphs = GraphReadout("sum")(keras.ops.ones((1, 3, 1)), ids, slots)
        >>> keras.ops.convert_to_numpy(graphs).tolist()
        [[2.0], [1.0]]
    """

    def __init__(self, pooling: str = "mean", **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.pooling = check_choice("pooling", pooling, ("sum", "mean", "token", "scaled_sum"))
        self.supports_masking = True

    def call(
        self, states: Tensor, graph_ids: Tensor, graph_mask: Tensor, padding_mask: Tensor = None
    ) -> tuple[Tensor, Tensor]:
        slots, dim = ops.shape(graph_mask)[1], states.shape[-1]
        real = graph_ids >= 0 if padding_mask is None else padding_mask
        zero = ops.zeros((), states.dtype)
        nodes = states[:, ops.shape(states)[1] - ops.shape(graph_ids)[1] :]
        nodes = ops.where(real[..., None], nodes, zero)
        if self.pooling == "token":
            graphs = ops.where(graph_mask[..., None], states[:, :slots], zero)
        else:
            member = ops.equal(graph_ids[:, None], ops.arange(slots, dtype="int32")[:, None])
            share = ops.cast(member, states.dtype)
            if self.pooling == "mean":
                share = share / ops.maximum(ops.sum(share, axis=-1, keepdims=True), 1)
            elif self.pooling == "scaled_sum":
                share = share / _USUAL_NODES
            graphs = ops.matmul(share, nodes)
        graphs = ops.reshape(graphs, (-1, dim))
        private.set_mask(nodes, real)
        private.set_mask(graphs, ops.reshape(graph_mask, (-1,)))
        return nodes, graphs

    def compute_output_spec(
        self, states: Tensor, graph_ids: Tensor, graph_mask: Tensor, padding_mask: Tensor = None
    ) -> Any:
        dim = states.shape[-1]
        return (
            keras.KerasTensor((*graph_ids.shape, dim), self.compute_dtype),
            keras.KerasTensor((None, dim), self.compute_dtype),
        )

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "pooling": self.pooling}
