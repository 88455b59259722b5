"""The record of one graph."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

MAX_NODES = 1024
"""The largest graph accepted. Attention and distances cost the square of the size."""


class Graph:
    """An undirected graph with features on its nodes and, optionally, its edges.

    Integer features are categories, which a model embeds; float features are
    measurements, which it projects. Edges may be listed in one direction or in
    both, and more than once: each is stored once in each direction.

    Args:
        node_features: `(nodes, columns)`, or `(nodes,)` for one column.
        edge_index: `(2, edges)`, with nodes numbered from 0. `None` for no edges.
        edge_features: `(edges, columns)`, `(edges,)` or `None`.

    Example:
        >>> path = Graph([[0.5], [1.0], [2.0]], edge_index=[[0, 1], [1, 2]])
        >>> path.num_nodes, path.num_edges
        (3, 4)
    """

    __slots__ = ("cache", "edge_features", "edge_index", "node_features")

    def __init__(
        self,
        node_features: ArrayLike,
        edge_index: ArrayLike | None = None,
        edge_features: ArrayLike | None = None,
    ) -> None:
        self.node_features = _as_features(node_features, "node_features")
        check_size(self.num_nodes)
        edges = _as_edges(edge_index, self.num_nodes)
        features = None
        if edge_features is not None:
            features = _as_features(edge_features, "edge_features")
            if len(features) != edges.shape[1]:
                raise ValueError(
                    f"edge_features has {len(features)} rows, but edge_index lists "
                    f"{edges.shape[1]} edges."
                )
        self.edge_index, self.edge_features = _symmetrize(edges, features)
        self.cache: dict[Any, np.ndarray] = {}

    @classmethod
    def unchecked(
        cls, node_features: np.ndarray, edge_index: np.ndarray, edge_features: np.ndarray | None
    ) -> "Graph":
        """From arrays that are in the stored form already: 32 bits, each edge then its reverse."""
        graph = cls.__new__(cls)
        graph.node_features, graph.edge_index = node_features, edge_index
        graph.edge_features, graph.cache = edge_features, {}
        return graph

    @property
    def num_nodes(self) -> int:
        return len(self.node_features)

    @property
    def num_edges(self) -> int:
        """The number of directed edges: two for a bond, one for a self-loop."""
        return self.edge_index.shape[1]

    def __repr__(self) -> str:
        return f"Graph(num_nodes={self.num_nodes}, num_edges={self.num_edges})"


def check_size(num_nodes: int) -> None:
    """Refuse an empty graph, or one over `MAX_NODES`."""
    if num_nodes == 0:
        raise ValueError("A graph needs at least one node.")
    if num_nodes > MAX_NODES:
        raise ValueError(f"The graph has {num_nodes} nodes, over the limit of {MAX_NODES}.")


def _as_features(values: ArrayLike, name: str) -> np.ndarray:
    array = np.asarray(values)
    if array.ndim == 1:
        array = array[:, None]
    if array.ndim != 2 or array.shape[1] == 0 or array.dtype.kind not in "biuf":
        raise ValueError(
            f"{name} must be numbers of shape (count, columns). "
            f"Received: shape {array.shape}, dtype {array.dtype}."
        )
    if array.dtype.kind == "f":
        with np.errstate(over="ignore"):
            array = array.astype(np.float32)
        bad, rule = ~np.isfinite(array), "must be finite"
    else:
        bad = (array < 0) | (array > np.iinfo(np.int32).max)
        rule = "are categories, numbered from 0 (pass floats for measurements)"
    if bad.any():
        row, column = np.argwhere(bad)[0]
        raise ValueError(f"{name}[{row}, {column}] is {array[row, column]}; the values {rule}.")
    return array if array.dtype.kind == "f" else array.astype(np.int32)


def _as_edges(edge_index: ArrayLike | None, num_nodes: int) -> np.ndarray:
    edges = np.asarray([] if edge_index is None else edge_index)
    if edges.size == 0:
        return np.zeros((2, 0), np.int32)
    if edges.ndim != 2 or len(edges) != 2 or edges.dtype.kind not in "iu":
        raise ValueError(
            "edge_index must be integers of shape (2, edges); transpose a list of pairs. "
            f"Received: shape {edges.shape}, dtype {edges.dtype}."
        )
    if edges.min() < 0 or edges.max() >= num_nodes:
        edge = np.flatnonzero(((edges < 0) | (edges >= num_nodes)).any(0))[0]
        raise ValueError(
            f"Edge {edge} joins nodes {edges[0, edge]} and {edges[1, edge]}, but the graph's "
            f"nodes are 0 to {num_nodes - 1}."
        )
    return edges.astype(np.int32)


def _symmetrize(
    edges: np.ndarray, features: np.ndarray | None
) -> tuple[np.ndarray, np.ndarray | None]:
    """List each edge where it first appears, followed by its reverse."""
    pair = edges.min(0) * MAX_NODES + edges.max(0)
    _, first, group = np.unique(pair, return_index=True, return_inverse=True)
    if features is not None and len(first) < len(pair):
        differs = (features != features[first[group]]).any(1)
        if differs.any():
            source, target = edges[:, differs.argmax()]
            raise ValueError(
                f"The edge between nodes {source} and {target} is listed more than once, with "
                "different features. Graphs are undirected: give each edge one set of features."
            )
    origin = np.repeat(np.sort(first), 2)
    both = edges[:, origin]
    both[:, 1::2] = both[::-1, 1::2].copy()
    keep = both[0] != both[1]
    keep[::2] = True
    return both[:, keep], None if features is None else features[origin[keep]]
