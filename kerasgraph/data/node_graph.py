"""One large graph whose nodes are to be classified."""

import copy
import hashlib
from collections.abc import Sequence
from typing import Any

import numpy as np

PARTS = ("train", "val", "test")
SPARSE_BELOW = 0.1  # the share of nonzero features under which they are stored as sparse
_PART_NAMES = {"training": "train", "valid": "val", "validation": "val", "testing": "test"}


def part_name(text: str) -> str:
    """`train`, `val` or `test` for their usual spellings, and any other text in lower case."""
    return _PART_NAMES.get(text.lower(), text.lower())


class NodeGraph:
    """An undirected graph with features on its nodes, and labels on some.

    Args:
        features: `(nodes, width)`, an array or a SciPy sparse matrix.
        edges: `(edges, 2)` positions of nodes, or a SciPy sparse adjacency matrix. An edge may
            come in either direction, in both, or repeatedly. Self-loops are set aside, as each
            operation has its own rule for a node's own features. Weights are not used.
        labels: `(nodes,)` class numbers or names, with -1, NaN, `None` or `""` for no label.
        train: Positions or a boolean mask, like `val` and `test`. Unlabelled nodes are left out.
        ids: The nodes' names. By default their positions.

    Attributes:
        features: A float32 array, or a CSR matrix if under a tenth of the entries are nonzero.
        edges: `(edges, 2)`, each once, with the lower position first.
        labels: Class numbers, or -1. Names are numbered in sorted order, and those that no
            training or validation node has come last.
        notes: What was merged or left out, in words.

    Example:
        >>> graph = NodeGraph(np.eye(3), [(0, 1), (1, 0), (2, 2)], ["a", "b", None], [0], [1])
        >>> graph.edges.tolist(), graph.labels.tolist(), graph.class_names
        ([[0, 1]], [0, 1, -1], ['a', 'b'])
    """

    def __init__(
        self,
        features: Any,
        edges: Any,
        labels: Any = None,
        train: Any = None,
        val: Any = None,
        test: Any = None,
        ids: Sequence[Any] | None = None,
    ) -> None:
        self.notes: list[str] = []
        self.features = _features(features)
        self.num_nodes, self.num_features = self.features.shape
        self.ids = [str(name) for name in (range(self.num_nodes) if ids is None else ids)]
        if not len(self.ids) == len(set(self.ids)) == self.num_nodes:
            raise ValueError(f"`ids` must be {self.num_nodes} different names, one for each node.")
        self.edges = self._undirected(edges)
        self.labels, names = _labels(labels, self.num_nodes)
        self._named = bool(names)
        self.class_names = names or [str(number) for number in range(self.labels.max() + 1)]
        self._split(train, val, test)

    def __repr__(self) -> str:
        sizes = "/".join(str(len(nodes)) for nodes in self.parts.values())
        return (
            f"NodeGraph({self.num_nodes} nodes, {self.num_edges} edges, "
            f"{self.num_features} features, train/val/test {sizes})"
        )

    @property
    def num_edges(self) -> int:
        return len(self.edges)

    @property
    def num_classes(self) -> int:
        """Counted on the training and validation nodes, so that no test label shapes a model."""
        known = np.concatenate([self.part("train"), self.parts["val"]])
        return int(self.labels[known].max()) + 1

    @property
    def digest(self) -> str:
        """Changes when the edges do."""
        return hashlib.sha256(self.edges.astype("<i4").tobytes()).hexdigest()[:16]

    def part(self, name: str) -> np.ndarray:
        """The positions of the `"train"`, `"val"` or `"test"` nodes. Raises if there is none."""
        if name not in PARTS:
            raise ValueError(f"`part` must be one of {PARTS}. Received: {name!r}.")
        if not len(self.parts[name]):
            raise ValueError(
                f"The graph's {name!r} split is empty: it holds no labelled node. Give it some, "
                "or use `with_random_split`."
            )
        return self.parts[name]

    def with_edges(self, edges: Any) -> "NodeGraph":
        """The same nodes, with other edges."""
        result = copy.copy(self)
        result.notes = []
        result.edges = result._undirected(edges)
        return result

    def with_random_split(
        self, fractions: Sequence[float] = (0.5, 0.25, 0.25), seed: int = 0
    ) -> "NodeGraph":
        """The same graph, with its labelled nodes dealt into train, val and test."""
        if len(fractions) != 3 or min(fractions) < 0 or not np.isclose(sum(fractions), 1):
            raise ValueError(f"`fractions` must be three shares of 1. Received: {fractions}.")
        nodes = np.random.default_rng(seed).permutation(np.flatnonzero(self.labels >= 0))
        result = copy.copy(self)
        result.notes = list(self.notes)
        result._split(*np.split(nodes, np.rint(np.cumsum(fractions)[:2] * len(nodes)).astype(int)))
        return result

    def _undirected(self, edges: Any) -> np.ndarray:
        count = self.num_nodes
        if hasattr(edges, "tocoo"):
            if edges.shape != (count, count):
                raise ValueError(f"The adjacency matrix is {edges.shape}, for {count} nodes.")
            edges = np.stack(edges.nonzero(), 1)
        pairs = np.asarray(edges) if np.size(edges) else np.zeros((0, 2), int)
        if pairs.ndim != 2 or pairs.shape[1] != 2 or pairs.dtype.kind not in "iu":
            raise ValueError(
                "`edges` must be whole numbers of shape (edges, 2), or a SciPy sparse matrix. "
                f"Received: {pairs.dtype} of shape {pairs.shape}."
            )
        outside = np.flatnonzero(((pairs < 0) | (pairs >= count)).any(1))
        if len(outside):
            raise ValueError(
                f"Edge {outside[0]}, {pairs[outside[0]].tolist()}, leads to an unknown node. "
                f"The nodes are 0 to {count - 1}."
            )
        low, high = np.sort(pairs.astype(np.int64), 1).T
        keys = np.unique((low * count + high)[low != high])
        if loops := int((low == high).sum()):
            self.notes.append(f"Set aside {loops} self-loop(s).")
        if repeats := len(pairs) - loops - len(keys):
            self.notes.append(f"Merged {repeats} reversed or repeated edge(s).")
        return np.stack(np.divmod(keys, count), 1).astype(np.int32)

    def _split(self, *given: Any) -> None:
        self.parts: dict[str, np.ndarray] = {}
        for name, chosen in zip(PARTS, given, strict=True):
            nodes = _positions(name, chosen, self.num_nodes)
            for other, taken in self.parts.items():
                if len(both := np.intersect1d(nodes, taken)):
                    raise ValueError(f"Node {self.ids[both[0]]} is in both {other} and {name}.")
            self.parts[name] = nodes[self.labels[nodes] >= 0]
            if unlabelled := len(nodes) - len(self.parts[name]):
                self.notes.append(f"Left {unlabelled} unlabelled node(s) out of {name}.")
        if self._named:
            names = self.class_names
            seen = set(self.labels[np.concatenate([self.parts["train"], self.parts["val"]])])
            order = sorted(range(len(names)), key=lambda n: (n not in seen, _natural(names[n])))
            self.class_names = [names[n] for n in order]
            self.labels = np.append(np.argsort(order), -1)[self.labels].astype(np.int32)


def _natural(name: str) -> tuple[int, str]:
    """Sorts 2 before 10."""
    return len(name) * name.isdigit(), name


def _features(given: Any) -> Any:
    from scipy import sparse

    matrix: Any = given if sparse.issparse(given) else np.asarray(given)
    if matrix.ndim != 2 or 0 in matrix.shape or matrix.dtype.kind not in "biuf":
        raise ValueError(
            "`features` must be numbers of shape (nodes, width), with at least one of each. "
            f"Received: {matrix.dtype} of shape {matrix.shape}."
        )
    with np.errstate(over="ignore"):
        matrix = matrix.astype(np.float32)
    nonzero = matrix.count_nonzero() if sparse.issparse(matrix) else np.count_nonzero(matrix)
    if nonzero < SPARSE_BELOW * matrix.shape[0] * matrix.shape[1]:
        matrix = sparse.csr_array(matrix)
        matrix.sum_duplicates()
        matrix.eliminate_zeros()
    elif sparse.issparse(matrix):
        matrix = matrix.toarray()
    if not np.isfinite(matrix.data if sparse.issparse(matrix) else matrix).all():
        entries = sparse.coo_array(matrix)
        first = np.flatnonzero(~np.isfinite(entries.data))[0]
        raise ValueError(
            f"Feature {entries.col[first]} of node {entries.row[first]} is {entries.data[first]}. "
            "Features must be finite."
        )
    return matrix


def _labels(given: Any, count: int) -> tuple[np.ndarray, list[str]]:
    """Class numbers, and the names if they came as names."""
    values = np.full(count, -1) if given is None else np.asarray(given, object)
    if values.shape not in ((count,), (count, 1)):
        raise ValueError(f"`labels` must have shape ({count},). Received: {values.shape}.")
    cells = [None if x in (None, "", -1) or x != x else x for x in values.ravel().tolist()]
    present = {cell for cell in cells if cell is not None}
    if any(isinstance(cell, str) for cell in present):
        names = sorted(set(map(str, present)), key=_natural)
        numbers = {name: number for number, name in enumerate(names)}
        return np.array([-1 if x is None else numbers[str(x)] for x in cells], np.int32), names
    if wrong := [cell for cell in present if not 0 <= cell < max(count, 1000) or cell % 1]:
        raise ValueError(f"Classes are numbered from 0, or named by text. Received: {wrong[0]}.")
    return np.array([-1 if cell is None else cell for cell in cells], np.int32), []


def _positions(name: str, given: Any, count: int) -> np.ndarray:
    nodes = np.zeros(0, int) if given is None or not np.size(given) else np.asarray(given)
    if nodes.dtype == bool and nodes.shape == (count,):
        nodes = np.flatnonzero(nodes)
    if nodes.ndim != 1 or nodes.dtype.kind not in "iu" or ((nodes < 0) | (nodes >= count)).any():
        raise ValueError(f"`{name}` must be a mask of {count} nodes, or positions below {count}.")
    return np.unique(nodes).astype(np.int32)
