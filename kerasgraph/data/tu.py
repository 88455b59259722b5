"""The text format of the TU graph collection (Morris et al. 2020)."""

from pathlib import Path

import numpy as np

from kerasgraph.data.dataset import GraphDataset
from kerasgraph.data.graph import Graph
from kerasgraph.files import PathLike


def read_tu(folder: PathLike, batch_size: int = 32, use_attributes: bool = False) -> GraphDataset:
    """Read a TU classification set from a folder `NAME` of files `NAME_*.txt`.

    Node and edge labels become integer features, and classes are numbered from 0.
    Nodes without labels get their degree as a category.

    Args:
        folder: The set's folder.
        batch_size: The mean number of graphs in a batch.
        use_attributes: Use float node features: the one-hot labels, then the
            set's node attributes.

    Example:
        >>> data = read_tu("tu/MUTAG")  # doctest: +SKIP
    """
    files = _Files(Path(folder))
    classes, labels = np.unique(files.read("graph_labels")[:, 0], return_inverse=True)
    owner = files.read("graph_indicator")[:, 0] - 1
    if (np.diff(owner) < 0).any() or not np.array_equal(np.unique(owner), np.arange(len(labels))):
        raise ValueError(
            f"{files.path('graph_indicator')} must list graphs 1 to {len(labels)}, in order."
        )
    edges = files.read("A") - 1
    bad = ((edges < 0) | (edges >= len(owner))).any(1)
    if edges.shape[1] == 2 and not bad.any():
        bad = owner[edges[:, 0]] != owner[edges[:, 1]]
    if edges.shape[1] != 2 or bad.any():
        raise ValueError(
            f"{files.path('A')}, line {bad.argmax() + 1}: expected two nodes of one graph."
        )

    nodes = files.categories("node_labels", len(owner))
    if nodes is None:
        distinct = np.unique(np.concatenate([edges, edges[:, ::-1]]), axis=0)
        nodes = np.bincount(distinct[:, 0], minlength=len(owner))[:, None]
    if use_attributes:
        one_hot = [np.eye(column.max() + 1)[column] for column in nodes.T]
        nodes = np.hstack([*one_hot, files.read("node_attributes", len(owner), float)])
    edge_features = files.categories("edge_labels", len(edges))

    order = np.argsort(owner[edges[:, 0]], kind="stable")
    node_start = np.searchsorted(owner, np.arange(len(labels) + 1))
    edge_start = np.searchsorted(owner[edges[order, 0]], np.arange(len(labels) + 1))
    graphs = []
    for index in range(len(labels)):
        first, last = node_start[index : index + 2]
        mine = order[edge_start[index] : edge_start[index + 1]]
        features = None if edge_features is None else edge_features[mine]
        try:
            graphs.append(Graph(nodes[first:last], edges[mine].T - first, features))
        except ValueError as error:
            raise ValueError(f"{folder}, graph {index + 1}: {error}") from None
    return GraphDataset(graphs, labels, batch_size, ["class"], [str(name) for name in classes])


class _Files:
    def __init__(self, folder: Path) -> None:
        self._folder = folder.absolute()

    def path(self, part: str) -> Path:
        return self._folder / f"{self._folder.name}_{part}.txt"

    def read(self, part: str, rows: int | None = None, dtype: type = int) -> np.ndarray:
        path = self.path(part)
        if not path.is_file():
            raise FileNotFoundError(f"{path} is missing.")
        try:
            values: np.ndarray = np.loadtxt(
                path, dtype, delimiter=",", ndmin=2, encoding="utf-8-sig"
            )
        except ValueError as error:
            raise ValueError(f"{path}: {error}") from None
        if rows is not None and len(values) != rows:
            raise ValueError(f"{path} has {len(values)} lines, where {rows} were expected.")
        return values

    def categories(self, part: str, rows: int) -> np.ndarray | None:
        """An optional file of labels, renumbered from 0 in each column."""
        if not self.path(part).exists():
            return None
        columns = self.read(part, rows).T
        return np.stack([np.unique(column, return_inverse=True)[1] for column in columns], 1)
