"""Datasets of graphs from Spektral, PyG and networkx, and back to Spektral."""

import warnings
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from kerasgraph.data.dataset import GraphDataset
from kerasgraph.data.graph import Graph

Names = Sequence[str] | str | None


def from_spektral(graphs: Any, label_level: str | None = None, **options: Any) -> GraphDataset:
    """From a Spektral `Dataset`, a list of its `Graph`s, or one of them.

    Without `x`, all nodes are alike. `e` is dense, or has a row for each entry of `a` in
    row-major order. Weights in `a` other than 1 become the last float feature of the edges.

    Args:
        graphs: Each with `a`, and perhaps `x`, `e` and `y`.
        label_level: Whether `y` labels each `"graph"` or each `"node"`. By default its shapes
            decide. One-hot labels stay one-hot.
        **options: Arguments of `GraphDataset`.

    Example:
        >>> data = from_spektral(spektral.datasets.TUDataset("MUTAG"))  # doctest: +SKIP
    """
    from scipy import sparse

    items = [graphs] if hasattr(graphs, "n_nodes") and not hasattr(graphs, "graphs") else graphs
    items = list(getattr(items, "graphs", items))

    def entries(item: Any) -> Any:
        if getattr(item, "a", None) is None:
            raise ValueError(f"expected a Spektral Graph with `a`. Received: {item!r}.")
        matrix = sparse.csr_array(item.a, copy=True)
        matrix.sum_duplicates()
        matrix.eliminate_zeros()
        return matrix.tocoo()

    matrices = each_graph(entries, items)
    weighted = any((matrix.data != 1).any() for matrix in matrices)

    def convert(pair: Any) -> Graph:
        item, a = pair
        edges = item.e[a.row, a.col] if np.ndim(item.e) == 3 else item.e
        if weighted and edges is not None and np.asarray(edges).dtype.kind != "f":
            raise ValueError("it has both weights and integer edge features. Make those floats.")
        if weighted:
            edges = np.column_stack([*([] if edges is None else [edges]), a.data.astype(float)])
        return Graph(_or_alike(item.x, a.shape[0]), [a.row, a.col], edges)

    converted = each_graph(convert, zip(items, matrices, strict=True))
    return labelled(converted, [item.y for item in items], label_level, options)


def to_spektral(dataset: GraphDataset) -> Any:
    """A Spektral `Dataset`, with `x`, a sparse `a`, `e` in its row-major order, and `y`.

    Integer features stay categories: most of Spektral's layers need them one-hot or embedded.

    Example:
        >>> loader = spektral.data.DisjointLoader(to_spektral(load("MUTAG")))  # doctest: +SKIP
    """
    import spektral
    from scipy import sparse

    if dataset.invalid:
        raise ValueError(
            f"Spektral has no place for an invalid row ({dataset.invalid[0]}). Pass "
            "`dataset.subset(dataset.valid_rows)`."
        )
    labels, graphs = dataset.node_labels or dataset.labels, []
    for row, graph in enumerate(filter(None, dataset.graphs)):
        order, size = np.lexsort(graph.edge_index[::-1]), (graph.num_nodes,) * 2
        a = sparse.csr_matrix((np.ones(len(order), np.float32), tuple(graph.edge_index)), size)
        e = None if graph.edge_features is None else graph.edge_features[order]
        y = None if labels is None else labels[row].astype(np.float32)
        graphs.append(spektral.data.Graph(graph.node_features.copy(), a, e, y))

    class Converted(spektral.data.Dataset):
        path = "."  # it exists, so Spektral downloads nothing

        def read(self) -> list[Any]:
            return graphs

    return Converted()


def from_pyg(graphs: Any, label_level: str | None = None, **options: Any) -> GraphDataset:
    """From a PyG dataset, a list of `Data`, a `Batch`, or one `Data`.

    It reads `x` (or else `z`), `edge_index`, `edge_attr` (or else `edge_weight`) and `y`.
    The other arguments are those of `from_spektral`.

    Example:
        >>> data = from_pyg(torch_geometric.datasets.TUDataset("data", "MUTAG"))  # doctest: +SKIP
    """
    if hasattr(graphs, "to_data_list"):
        graphs = graphs.to_data_list()
    items = [graphs] if hasattr(graphs, "stores") else list(graphs)

    def read(item: Any, *names: str) -> Any:
        found = [each for name in names if (each := getattr(item, name, None)) is not None]
        value: Any = found[0] if found else None
        return value.detach().cpu().to_dense().numpy() if hasattr(value, "detach") else value

    def convert(item: Any) -> Graph:
        if len(getattr(item, "stores", ())) != 1 or "adj_t" in item:
            raise ValueError(f"expected a PyG Data with `edge_index`. Received: {item!r}.")
        nodes = _or_alike(read(item, "x", "z"), item.num_nodes or 0)
        return Graph(nodes, read(item, "edge_index"), read(item, "edge_attr", "edge_weight"))

    converted = each_graph(convert, items)
    return labelled(converted, [read(item, "y") for item in items], label_level, options)


def from_networkx(
    graphs: Any,
    labels: ArrayLike | str | None = None,
    node_features: Names = None,
    edge_features: Names = None,
    node_labels: str | None = None,
    **options: Any,
) -> GraphDataset:
    """From one or more networkx graphs, whose nodes keep their order.

    Args:
        graphs: Directed ones lose their directions.
        labels: `(graphs,)` or `(graphs, tasks)`, or the name of a graph attribute.
        node_features: The attributes, numbers or vectors, that become columns. Integers are
            categories, unless floats are among them. Without any, all nodes are alike, and a
            warning names the attributes left out; `()` leaves them out silently.
        edge_features: The same, for the edges.
        node_labels: The attribute that labels the nodes. A node may lack it.
        **options: Arguments of `GraphDataset`.

    Example:
        >>> import networkx as nx
        >>> from_networkx([nx.path_graph(3), nx.cycle_graph(3)], labels=[0, 1]).graphs
        [Graph(num_nodes=3, num_edges=4), Graph(num_nodes=3, num_edges=6)]
    """
    items = [graphs] if hasattr(graphs, "adj") else list(graphs)
    for index, item in enumerate(items):
        if not hasattr(item, "adj"):
            raise TypeError(f"Graph {index} is a {type(item).__name__}, not a networkx graph.")
    nodes = [[(f"node {n!r}", found) for n, found in item.nodes(data=True)] for item in items]
    edges = [[(f"edge {(u, v)!r}", found) for u, v, found in g.edges(data=True)] for g in items]
    x = _attributes(nodes, node_features, "node_features", ignore=node_labels)
    e = _attributes(edges, edge_features, "edge_features")

    def convert(index: int) -> Graph:
        number = {node: position for position, node in enumerate(items[index])}
        pairs = np.array([(number[u], number[v]) for u, v in items[index].edges()], int).T
        return Graph(_or_alike(x[index], len(number)), pairs, e[index])

    if isinstance(labels, str):
        owners = [[("it", item.graph)] for item in items]
        labels = np.concatenate(_attributes(owners, labels, "labels"))
    if node_labels is not None:
        options["node_labels"] = [[a.get(node_labels, np.nan) for _, a in own] for own in nodes]
    return GraphDataset(each_graph(convert, range(len(items))), labels, **options)


def each_graph(convert: Callable[[Any], Any], items: Iterable[Any]) -> list[Any]:
    """Convert them all. An error names the graph."""
    converted = []
    for index, item in enumerate(items):
        try:
            converted.append(convert(item))
        except ValueError as error:
            raise ValueError(f"Graph {index}: {error}") from None
    if not converted:
        raise ValueError("There are no graphs.")
    return converted


def labelled(
    graphs: list[Graph], labels: list[Any], level: str | None, options: dict[str, Any]
) -> GraphDataset:
    """A dataset, from each graph's own label, its nodes' labels, or `None`."""
    if level not in (None, "graph", "node"):
        raise ValueError(f"`label_level` is 'graph' or 'node'. Received: {level!r}.")
    known = {row: np.asarray(y) for row, y in enumerate(labels) if y is not None}
    if not known or "labels" in options or "node_labels" in options:
        return GraphDataset(graphs, **options)
    if level is None and all(y.shape[:1] == (graphs[i].num_nodes,) for i, y in known.items()):
        shapes = {y.shape for y in known.values()}
        first = next(iter(shapes))
        if len(shapes) == 1 and len(first) == 1 and first[0] > 1:
            raise ValueError(
                f"Each graph has {first[0]} nodes and as many labels. Pass label_level='node' "
                "or 'graph'."
            )
        level = "node" if len(shapes) > 1 or first[0] > 1 else "graph"
    example = next(iter(known.values()))
    if level == "node":
        blanks = (np.full((graph.num_nodes, *example.shape[1:]), np.nan) for graph in graphs)
        per_node = [known.get(row, blank) for row, blank in enumerate(blanks)]
        return GraphDataset(graphs, node_labels=per_node, **options)
    for row, y in known.items():
        if y.size != example.size:
            raise ValueError(f"Graph {row} has {y.size} label(s), and the first {example.size}.")
    blank = np.full(example.size, np.nan)
    return GraphDataset(
        graphs, [known.get(r, blank).ravel() for r in range(len(graphs))], **options
    )


def _or_alike(features: Any, count: int) -> Any:
    if features is None:
        return np.zeros(count, int)
    return features.toarray() if hasattr(features, "toarray") else features


def _attributes(
    owners: list[list[tuple[str, dict[str, Any]]]], names: Names, argument: str, ignore: Any = None
) -> list[Any]:
    """For each graph, a row of the named attributes for each owner. All get one dtype."""
    if names is None:
        unused = {str(n) for own in owners for _, found in own for n in found if n != ignore}
        if unused:
            message = f"The attributes {sorted(unused)} are left out. Name them in `{argument}`."
            warnings.warn(message, stacklevel=3)
    rows: list[np.ndarray] = []
    for index, own in enumerate(owners if names else ()):
        for owner, found in own:
            parts = []
            for name in [names] if isinstance(names, str) else names or ():
                parts.append(np.ravel(found.get(name, "")))
                if parts[-1].dtype.kind not in "biuf":
                    has = f"{found[name]!r} for" if name in found else "no attribute"
                    raise ValueError(
                        f"Graph {index}: {owner} has {has} {name!r}. Give it a number."
                    )
            rows.append(np.concatenate(parts))
            if len(rows[-1]) != len(rows[0]):
                raise ValueError(
                    f"Graph {index}: {owner} has {len(rows[-1])} numbers in {names!r}, and the "
                    f"first has {len(rows[0])}."
                )
    if not rows:
        return [None] * len(owners)
    return np.split(np.array(rows), np.cumsum(list(map(len, owners)))[:-1])
