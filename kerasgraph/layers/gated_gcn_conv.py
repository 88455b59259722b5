"""A convolution whose edges gate their messages."""

from typing import Any

import keras
from keras import ops

from kerasgraph.layers.common import Shape, Tensor, gather_rows, register, sum_at_targets
from kerasgraph.layers.graph_normalization import GraphNormalization


@register
class GatedGCNConv(keras.layers.Layer):
    """GatedGCN (1711.07553), with the edge states of "Benchmarking GNNs" (2003.00982).

        g_ji  = C e_ji + D x_i + E x_j
        x_i'  = relu(norm(A x_i + sum_j sigmoid(g_ji) * B x_j / (sum_j sigmoid(g_ji) + 1e-6)))
        e_ji' = relu(norm(g_ji))

    The caller adds the residuals.

    Args:
        units: The width of both outputs.
        norm: `"layer"` or `"batch"`.
        update_edges: If false, return only the nodes.

    Call arguments:
        x: `(batch, nodes, dim)`.
        edge_index: `(batch, edges, 2)`: each directed edge's source and target.
        edges: `(batch, edges, edge_dim)`.
        edge_mask: `(batch, edges)`, true for real edges.
        padding_mask: As for `GraphNormalization`, like `typical`.

    Example:
        >>> x, index = ops.ones((1, 3, 4)), ops.array([[[0, 1], [1, 0]]])
        >>> [tuple(out.shape) for out in GatedGCNConv(8)(x, index, ops.ones((1, 2, 4)))]
        [(1, 3, 8), (1, 2, 8)]
    """

    def __init__(
        self, units: int, norm: str = "layer", update_edges: bool = True, **kwargs: Any
    ) -> None:
        super().__init__(**kwargs)
        self.units = units
        self.norm = norm
        self.update_edges = update_edges
        dtype = self.dtype_policy
        self.root, self.message, self.edge_gate, self.target_gate, self.source_gate = (
            keras.layers.Dense(units, name=name, dtype=dtype)
            for name in ("root", "message", "edge_gate", "target_gate", "source_gate")
        )
        self.node_norm = GraphNormalization(norm, name="node_norm", dtype=dtype)
        if update_edges:
            self.edge_norm = GraphNormalization(norm, name="edge_norm", dtype=dtype)

    def build(self, x_shape: Shape, edges_shape: Shape) -> None:
        for dense in (self.root, self.message, self.target_gate, self.source_gate):
            dense.build(x_shape)
        self.edge_gate.build(edges_shape)
        self.node_norm.build((*x_shape[:-1], self.units))
        if self.update_edges:
            self.edge_norm.build((*edges_shape[:-1], self.units))

    def call(
        self,
        x: Tensor,
        edge_index: Tensor,
        edges: Tensor,
        edge_mask: Tensor = None,
        padding_mask: Tensor = None,
        typical: Tensor = None,
        training: bool | None = None,
    ) -> Any:
        source, target = edge_index[..., 0], edge_index[..., 1]
        logits = (
            self.edge_gate(edges)
            + gather_rows(self.target_gate(x), target)
            + gather_rows(self.source_gate(x), source)
        )
        gates = ops.sigmoid(logits)
        messages = gates * gather_rows(self.message(x), source)
        total, weight = (
            ops.cast(sum_at_targets(part, edge_index, edge_mask, x), self.variable_dtype)
            for part in (messages, gates)
        )
        nodes = self.root(x) + ops.cast(total / (weight + 1e-6), self.compute_dtype)
        nodes = ops.relu(self.node_norm(nodes, padding_mask, typical, training=training))
        if not self.update_edges:
            return nodes
        return nodes, ops.relu(self.edge_norm(logits, edge_mask, typical, training=training))

    def compute_output_shape(self, x_shape: Shape, edges_shape: Shape) -> Any:
        nodes = (*x_shape[:-1], self.units)
        return (nodes, (*edges_shape[:-1], self.units)) if self.update_edges else nodes

    def get_config(self) -> dict[str, Any]:
        own = {"units": self.units, "norm": self.norm, "update_edges": self.update_edges}
        return {**super().get_config(), **own}
