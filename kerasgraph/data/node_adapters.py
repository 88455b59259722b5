"""A `NodeGraph` from another library's graph. Neither library is imported."""

from typing import Any

import numpy as np

from kerasgraph.data.node_graph import PARTS, NodeGraph


def node_graph_from_pyg(data: Any) -> NodeGraph:
    """From a PyG `Data`: `x`, `edge_index`, and `y` and the three masks where it has them.

    Example:
        >>> graph = node_graph_from_pyg(Planetoid("data", "Cora")[0])  # doctest: +SKIP
    """

    def read(name: str) -> Any:
        tensor = getattr(data, name, None)
        if tensor is None and name in ("x", "edge_index"):
            raise ValueError(f"Expected a PyG Data with `{name}`. Received: {data!r}.")
        return None if tensor is None else tensor.detach().cpu().to_dense().numpy()

    masks = [read(f"{part}_mask") for part in PARTS]
    return NodeGraph(read("x"), read("edge_index").T, read("y"), *masks)


def node_graph_from_spektral(
    graph: Any, train: Any = None, val: Any = None, test: Any = None
) -> NodeGraph:
    """From a Spektral `Graph`, or a `Dataset` of one, whose masks are the default split.

    Labels may be one-hot, with a row of zeros for no label.

    Example:
        >>> graph = node_graph_from_spektral(dataset)  # doctest: +SKIP
    """
    from scipy import sparse

    parts = [
        getattr(graph, name, None) if given is None else given
        for given, name in ((train, "mask_tr"), (val, "mask_va"), (test, "mask_te"))
    ]
    if hasattr(graph, "graphs"):
        if len(graph) != 1:
            raise ValueError(f"Expected a dataset of one graph. Received: {len(graph)} graphs.")
        graph = graph[0]
    if getattr(graph, "x", None) is None or getattr(graph, "a", None) is None:
        raise ValueError(f"Expected a Spektral Graph with `x` and `a`. Received: {graph!r}.")
    labels = graph.y
    if np.ndim(labels) == 2 and labels.shape[1] > 1:
        if (np.count_nonzero(labels, axis=1) > 1).any():
            raise ValueError("A node has several labels, and a NodeGraph takes one class a node.")
        labels = np.where(labels.any(1), labels.argmax(1), -1)
    return NodeGraph(graph.x, sparse.coo_array(graph.a), labels, *parts)
