"""Weighted edges, and sums over them. Nothing here is nodes by nodes."""

from typing import NamedTuple

from keras import ops

from kerasgraph.layers.common import Tensor
from kerasgraph.search import sparse


class Edges(NamedTuple):
    """A graph's edges in both directions, without self-loops, as an `Operation` receives them.

    Attributes:
        source: `(edges,)` positions of nodes, like `target`.
        weight: `(edges,)`, from 0 to 1. The search learns it, and 0 must mean no edge.
        degree: `(nodes,)`, the sum of the weights at each node.

    Example:
        >>> edges = Edges.undirected(ops.array([[0, 1]]), ops.array([0.5]), num_nodes=3)
        >>> ops.convert_to_numpy(edges.sum(ops.array([[2.0], [4.0], [6.0]]))).tolist()
        [[2.0], [1.0], [0.0]]
    """

    source: Tensor
    target: Tensor
    weight: Tensor
    degree: Tensor

    @classmethod
    def undirected(cls, pairs: Tensor, weight: Tensor, num_nodes: Tensor) -> "Edges":
        """From `(edges, 2)` pairs, each of whose two directions gets the pair's weight."""
        first, second, weight = pairs[:, 0], pairs[:, 1], ops.concatenate([weight, weight])
        source, target = ops.concatenate([first, second]), ops.concatenate([second, first])
        return cls(source, target, weight, ops.segment_sum(weight, target, num_nodes))

    def at_sources(self, x: Tensor) -> Tensor:
        """`(nodes, ...)` to `(edges, ...)`."""
        return ops.take(x, self.source, axis=0)

    def at_targets(self, x: Tensor) -> Tensor:
        """`(nodes, ...)` to `(edges, ...)`."""
        return ops.take(x, self.target, axis=0)

    def collect(self, messages: Tensor) -> Tensor:
        """Add up `(edges, ...)` at the edges' targets, without their weights."""
        return ops.segment_sum(messages, self.target, ops.shape(self.degree)[0])

    def sum(self, x: Tensor, weight: Tensor = None) -> Tensor:
        """`A x` for `(nodes, width)`, with the edges' weights in `A`, or the ones given."""
        weight = self.weight if weight is None else weight
        return sparse.product(weight, self.target, self.source, x, ops.shape(self.degree)[0])

    def normalized(self, degree: Tensor) -> Tensor:
        """The entries of `D^-1/2 A D^-1/2`, for that diagonal of `D`."""
        scale = ops.rsqrt(nonzero(degree))
        return self.at_sources(scale) * self.weight * self.at_targets(scale)


def nonzero(divisor: Tensor) -> Tensor:
    """1 in place of 0, or of so little that the square in a quotient's gradient would be 0."""
    return ops.where(divisor > 1e-12, divisor, ops.ones_like(divisor))
