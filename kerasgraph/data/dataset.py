"""A list of graphs with their labels."""

import copy
import dataclasses
import functools
import warnings
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import keras
import numpy as np
from numpy.typing import ArrayLike

from kerasgraph.data.batches import GraphBatches
from kerasgraph.data.bulk import describe, featurize
from kerasgraph.data.collate import InputSpec
from kerasgraph.data.descriptors import descriptor_columns
from kerasgraph.data.featurizer import MoleculeFeaturizer, as_smiles, is_molecule
from kerasgraph.data.graph import Graph
from kerasgraph.data.labels import as_labels, as_node_labels, as_weights
from kerasgraph.data.schema import describe_layout, infer_schema

DEFAULT_FEATURIZER = MoleculeFeaturizer()


class InvalidRowsWarning(UserWarning):
    """Some rows hold no valid molecule. `GraphDataset.invalid` lists them.

    Example:
        >>> with warnings.catch_warnings(action="ignore", category=InvalidRowsWarning):
        ...     print(from_smiles(["CCO", "C1CC"]).invalid[0])
        row 1: invalid SMILES: a ring is not closed
    """


class InvalidRow(NamedTuple):
    """A row without a graph: its index, its line in the file if there is one, and why."""

    row: int
    line: int | None
    reason: str

    def __str__(self) -> str:
        place = f"row {self.row}" if self.line is None else f"line {self.line}"
        return f"{place}: {self.reason}"


class GraphDataset(keras.utils.PyDataset):
    """Graphs and labels, ready for `fit`, `evaluate` and `predict`.

    A row whose SMILES was invalid stays in the dataset, with `None` for its graph:
    training skips it and prediction gives it NaN. As for every Keras dataset,
    `len` and indexing count batches; `num_rows` and `num_graphs` count rows.

    Args:
        graphs: One `Graph` for each row.
        labels: `(rows,)` or `(rows, tasks)`, with NaN where a label is missing.
        batch_size: The mean number of graphs in a batch.
        target_names: A name for each task.
        class_names: For class labels, the name of each class number.
        sample_weight: A weight in the loss for each row, `(rows,)`.
        seed: For the order in which a graph model trains on the rows.
        node_labels: Instead of `labels`: `(nodes,)` or `(nodes, tasks)` for each graph.

    Example:
        >>> rings = [Graph(np.ones((n, 1)), [range(n), np.roll(range(n), 1)]) for n in (3, 4, 5)]
        >>> GraphDataset(rings, labels=[1, 0, 1]).labels.shape
        (3, 1)
    """

    def __init__(
        self,
        graphs: Iterable[Graph | None],
        labels: ArrayLike | None = None,
        batch_size: int = 32,
        target_names: Sequence[str] | None = None,
        class_names: Sequence[str] | None = None,
        sample_weight: ArrayLike | None = None,
        seed: int = 0,
        node_labels: Iterable[ArrayLike] | None = None,
    ) -> None:
        super().__init__()
        self.graphs = list(graphs)
        _check_alike(self.graphs)
        self.batch_size = _check_batch_size(batch_size)
        self.labels = None if labels is None else as_labels(labels, self.num_rows)
        if labels is not None and node_labels is not None:
            raise ValueError("Pass `labels` or `node_labels`, not both.")
        self.node_labels = None if node_labels is None else as_node_labels(node_labels, self.graphs)
        self.class_weight: dict[int, float] = {}
        self.sample_weight = as_weights(sample_weight, self.num_rows)
        self.seed = seed
        self.target_names = None if target_names is None else list(target_names)
        if self.target_names is not None and len(self.target_names) != self.num_tasks:
            raise ValueError(
                f"There are {len(self.target_names)} target names for {self.num_tasks} tasks."
            )
        self.class_names = None if class_names is None else list(class_names)
        self.featurizer: MoleculeFeaturizer | None = None
        self.smiles: list[str] | None = None
        self.lines: list[int] | None = None
        self.errors: list[str | None] = [None if graph else "no graph" for graph in self.graphs]
        self._whole = self.graphs  # subsets keep it, so that all report one schema
        self._described: dict[str, np.ndarray] = {}  # subsets share it, and compute none twice

    @property
    def num_rows(self) -> int:
        return len(self.graphs)

    @property
    def num_graphs(self) -> int:
        """The number of valid rows."""
        return len(self.valid_rows)

    @property
    def num_tasks(self) -> int:
        labels = self.node_labels[0] if self.node_labels else self.labels
        return 0 if labels is None else labels.shape[1]

    @property
    def valid_labels(self) -> np.ndarray | None:
        """The labels of the valid graphs, or of their nodes in turn: `(count, tasks)`."""
        if self.node_labels:
            return np.concatenate(self.node_labels)
        return None if self.labels is None else self.labels[self.valid_rows]

    @property
    def valid_rows(self) -> np.ndarray:
        return np.flatnonzero([graph is not None for graph in self.graphs])

    @property
    def invalid(self) -> list[InvalidRow]:
        return [
            InvalidRow(row, self.lines[row] if self.lines else None, reason)
            for row, reason in enumerate(self.errors)
            if reason
        ]

    @property
    def schema(self) -> dict[str, Any]:
        """The model arguments that describe these graphs: `from_preset(name, **data.schema)`."""
        return infer_schema([graph for graph in self._whole if graph], self.featurizer)

    def subset(self, rows: ArrayLike) -> "GraphDataset":
        """The dataset of the given rows (indices or a boolean mask), in that order."""
        index = np.asarray(rows)
        index = np.arange(self.num_rows)[index if index.size else []]
        part = copy.copy(self)
        for name in (
            "graphs",
            "smiles",
            "lines",
            "errors",
            "labels",
            "node_labels",
            "sample_weight",
        ):
            values = getattr(self, name)
            if isinstance(values, list):
                setattr(part, name, [values[row] for row in index])
            elif values is not None:
                setattr(part, name, values[index])
        return part

    def featurized_by(self, featurizer: MoleculeFeaturizer | None) -> "GraphDataset":
        """The same molecules as `featurizer` sees them; `self` if nothing would change."""
        if self.smiles is None or featurizer in (None, self.featurizer):
            return self
        other = copy.copy(self)
        other.graphs, other.errors = featurize(self.smiles, featurizer)
        other.featurizer, other._described = featurizer, {}
        other.node_labels = None  # its atoms are in another order
        return other

    def descriptors(self, names: Sequence[str]) -> np.ndarray:
        """RDKit's named descriptors, `(rows, names)`. NaN marks an invalid row, or no value."""
        if self.smiles is None or self.featurizer is None:
            raise ValueError("Descriptors are computed from SMILES, and this dataset has none.")
        columns, valid = descriptor_columns(names), self.valid_rows
        texts = [self.smiles[row] for row in valid]
        if new := [text for text in dict.fromkeys(texts) if text not in self._described]:
            self._described |= zip(new, describe(new, self.featurizer).descriptors, strict=True)
        values = np.full((self.num_rows, len(columns)), np.nan, np.float32)
        for row, text in zip(valid, texts, strict=True):
            values[row] = self._described[text][columns]
        return values

    def batches(
        self,
        spec: InputSpec | None = None,
        batch_size: int | None = None,
        row_multiple: int = 1,
        standard_shapes: bool = False,
        shard: tuple[int, int] = (0, 1),
    ) -> GraphBatches:
        """Pack the valid rows. The graph models call this themselves.

        Args:
            spec: The arrays that the model reads; by default all.
            batch_size: Overrides the dataset's.
            row_multiple: The number of devices that a batch must split across.
            standard_shapes: Prefer fixed shapes, which other datasets share, to tight ones.
            shard: This process's number, and how many there are. Each builds its own
                share of every batch's rows.
        """
        return GraphBatches(
            self.graphs,
            *self._labels_and_weights(),
            spec or InputSpec(),
            self.batch_size if batch_size is None else _check_batch_size(batch_size),
            row_multiple,
            standard_shapes,
            shard,
            self.descriptors(spec.descriptors) if spec and spec.descriptors else None,
            bool(self.node_labels),
        )

    def _labels_and_weights(self) -> tuple[np.ndarray | None, np.ndarray]:
        labels = self.labels
        weights = np.ones(self.num_rows) if self.sample_weight is None else self.sample_weight
        if self.node_labels:
            labels = np.concatenate(self.node_labels)
            weights = np.repeat(weights, list(map(len, self.node_labels)))
        if labels is not None and self.class_weight:
            weights = weights * [self.class_weight.get(label, 1.0) for label in labels[:, 0]]
        return labels, weights

    @functools.cached_property
    def _default_batches(self) -> GraphBatches:
        return self.batches()

    def __len__(self) -> int:
        return len(self._default_batches) if any(self.graphs) else 0

    def __getitem__(self, index: int) -> tuple[Any, ...]:
        return self._default_batches[index]

    def __copy__(self) -> "GraphDataset":
        other = object.__new__(type(self))
        other.__dict__.update(self.__dict__)
        other.__dict__.pop("_default_batches", None)
        return other

    def __repr__(self) -> str:
        return (
            f"GraphDataset(rows={self.num_rows}, valid={self.num_graphs}, tasks={self.num_tasks})"
        )


def from_smiles(
    smiles: Iterable[str],
    labels: ArrayLike | None = None,
    batch_size: int = 32,
    featurizer: MoleculeFeaturizer = DEFAULT_FEATURIZER,
    **options: Any,
) -> GraphDataset:
    """Featurize molecules. Invalid ones keep their rows, and a warning counts them.

    Args:
        smiles: The molecules, as SMILES or RDKit `Mol`s. At least one must be valid.
        labels: `(rows,)` or `(rows, tasks)`, with NaN where a label is missing.
        batch_size: The mean number of graphs in a batch.
        featurizer: A model with another featurizer featurizes the SMILES again.
        **options: Further arguments of `GraphDataset`. `node_labels` follow the atoms of
            each SMILES as it is written, so the molecules are not canonicalised.

    Example:
        >>> from_smiles(["CCO", "c1ccccc1O"], labels=[-0.31, 1.46])
        GraphDataset(rows=2, valid=2, tasks=1)
    """
    dataset = molecule_dataset(smiles, featurizer, labels=labels, batch_size=batch_size, **options)
    require_valid(dataset)
    warn_invalid(dataset)
    return dataset


def molecule_dataset(
    smiles: Iterable[str], featurizer: MoleculeFeaturizer, **options: Any
) -> GraphDataset:
    """Like `from_smiles`, but leaves the reporting of invalid rows to the caller."""
    given = [smiles] if isinstance(smiles, str) else list(smiles)
    texts = [as_smiles(item) for item in given]
    if options.get("node_labels") is not None and any(map(is_molecule, given)):
        raise ValueError("`node_labels` need SMILES, not RDKit molecules, whose atoms may move.")
    if options.get("node_labels") is not None:
        featurizer = dataclasses.replace(featurizer, canonical=False)
    graphs, errors = featurize(texts, featurizer)
    dataset = GraphDataset(graphs, **options)
    dataset.smiles, dataset.errors, dataset.featurizer = texts, errors, featurizer
    return dataset


def require_valid(dataset: GraphDataset, source: str = "The input") -> None:
    if not dataset.num_graphs:
        raise ValueError(f"{source} holds no valid molecule ({_some_invalid(dataset)}).")


def warn_invalid(dataset: GraphDataset, source: str = "The input", stacklevel: int = 3) -> None:
    if dataset.invalid:
        warnings.warn(
            f"{source}: {len(dataset.invalid)} of {dataset.num_rows} rows hold no valid molecule. "
            f"Training skips them and prediction gives them NaN ({_some_invalid(dataset)}).",
            InvalidRowsWarning,
            stacklevel=stacklevel,
        )


def _some_invalid(dataset: GraphDataset) -> str:
    invalid = dataset.invalid
    return "; ".join([*map(str, invalid[:5]), *["..."] * (len(invalid) > 5)]) or "no rows"


def _check_alike(graphs: list[Graph | None]) -> None:
    layouts: dict[str, int] = {}
    for row, graph in enumerate(graphs):
        if graph is None:
            continue
        if not isinstance(graph, Graph):
            raise TypeError(
                f"Row {row} is a {type(graph).__name__}, not a Graph. For SMILES, use from_smiles."
            )
        layouts.setdefault(describe_layout(graph), row)
        if len(layouts) > 1:
            found = ", but ".join(f"graph {row} has {text}" for text, row in layouts.items())
            raise ValueError(f"All graphs need the same features: {found}.")


def _check_batch_size(batch_size: int) -> int:
    if not isinstance(batch_size, int | np.integer) or batch_size < 1:
        raise ValueError(f"batch_size must be a positive integer. Received: {batch_size!r}.")
    return int(batch_size)


def is_packed(x: Any) -> bool:
    """Whether `x` is batches already, which Keras can take as they are."""
    if isinstance(x, GraphDataset | str | Graph | list | tuple | np.ndarray) or is_molecule(x):
        return False
    return not hasattr(x, "tolist")  # such as a pandas column
