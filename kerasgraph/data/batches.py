"""Packed batches, as Keras reads them."""

import math
from collections.abc import Sequence
from typing import Any

import keras
import numpy as np

from kerasgraph.data.collate import InputSpec, collate
from kerasgraph.data.graph import Graph
from kerasgraph.data.packing import BatchPlan, Packing, Shape

KEPT_BYTES = 512 << 20
"""How much of a dataset's distances, paths and walks is kept. The rest is computed each epoch."""


class GraphBatches(keras.utils.PyDataset):
    """The batches of a `GraphDataset`; `GraphDataset.batches` makes one.

    An item is `(inputs,)` without labels, and `(inputs, labels, weights)` with
    them. Labels are `(rows * slots, tasks)`, or `(rows * nodes, tasks)` for nodes.
    Padding has weight 0.

    Example:
        >>> from kerasgraph.data import from_smiles
        >>> inputs, labels, weights = from_smiles(["CCO", "CN"], [0, 1]).batches()[0]
        >>> int(inputs["padding_mask"].sum()), int(weights.sum())
        (5, 2)
    """

    def __init__(
        self,
        graphs: Sequence[Graph | None],
        labels: np.ndarray | None,
        weights: np.ndarray | None,
        spec: InputSpec,
        batch_size: int,
        row_multiple: int,
        standard_shapes: bool,
        shard: tuple[int, int] = (0, 1),
        descriptors: np.ndarray | None = None,
        of_nodes: bool = False,
    ) -> None:
        super().__init__()
        self._graphs = [graph for graph in graphs if graph is not None]
        if not self._graphs:
            raise ValueError("The dataset holds no valid graph.")
        self._positions = np.flatnonzero([graph is not None for graph in graphs])
        self._num_rows = len(graphs)
        self._of_nodes = of_nodes  # then `labels` and `weights` have a row for each node
        kept = slice(None) if of_nodes else self._positions
        self._labels = None if labels is None else labels[kept].astype(np.float32)
        self._weights = np.ones(len(self._graphs)) if weights is None else weights[kept]
        self._descriptors = None if descriptors is None else descriptors[self._positions]
        self._spec = spec
        self._distributed = row_multiple > 1
        self._shard = shard
        nodes = np.array([graph.num_nodes for graph in self._graphs])
        self._starts = np.cumsum([0, *nodes])
        self._num_kept = np.searchsorted(np.cumsum(spec.structure_bytes(nodes)), KEPT_BYTES)
        self._packing = Packing(
            nodes,
            np.array([graph.num_edges for graph in self._graphs]),
            batch_size,
            math.lcm(row_multiple, shard[1]),
            standard_shapes,
        )
        self._plans = self._packing.plan(np.random.default_rng(0), shuffle_batches=False)
        self._labels_per_batch = self._packing.graphs_per_batch
        if self._labels is not None:
            self._labels_per_batch *= float((~np.isnan(self._labels)).sum() / len(nodes))

    @property
    def shapes(self) -> list[Shape]:
        """The distinct shapes of the batches. Each is compiled once."""
        return self._packing.shapes

    def shuffle(self, seed: int | Sequence[int]) -> None:
        """Deal the graphs into new batches, of the same shapes."""
        self._plans = self._packing.plan(np.random.default_rng(seed), shuffle_batches=True)

    def __len__(self) -> int:
        return len(self._plans)

    def __getitem__(self, index: int) -> tuple[Any, ...]:
        plan = self._plans[index].share(*self._shard)
        inputs = collate(self._graphs, plan, self._spec)
        members = _slots(plan)
        for member in members[members >= self._num_kept]:
            self._graphs[member].cache.clear()
        if self._descriptors is not None:
            values = np.where(members[:, None] >= 0, self._descriptors[members], np.float32(0))
            inputs["descriptors"] = values.reshape(plan.shape.rows, plan.shape.graphs, -1)
        if self._spec.names is None or "label_quota" in self._spec.names:
            quota = self._labels_per_batch / self._plans[index].shape.rows
            inputs["label_quota"] = np.full(plan.shape.rows, quota, np.float32)
        if self._distributed:  # tf.distribute's `fit` sums its first batch, and cannot sum booleans
            inputs = {k: v.astype(np.int32) if v.dtype == bool else v for k, v in inputs.items()}
        if self._labels is None:
            return (inputs,)
        items = self._nodes(plan) if self._of_nodes else members
        labels = np.where(items[:, None] >= 0, self._labels[items], np.float32(0))
        return inputs, labels, np.where(items >= 0, self._weights[items], 0).astype(np.float32)

    def _nodes(self, plan: BatchPlan) -> np.ndarray:
        """The node in each place of a batch, counted through all graphs, or -1."""
        places = np.full((plan.shape.rows, plan.shape.nodes), -1)
        for row, graphs in zip(places, plan.rows, strict=False):
            nodes = [n for graph in graphs for n in range(*self._starts[graph : graph + 2])]
            row[: len(nodes)] = nodes
        return places.ravel()

    def unpack_graphs(self, outputs: np.ndarray) -> np.ndarray:
        """Put the concatenated graph outputs of all batches in the dataset's order.

        Empty slots are dropped, and a row without a valid graph gets NaN.
        """
        members = np.concatenate([_slots(plan) for plan in self._plans])
        if len(outputs) != len(members):
            raise ValueError(
                f"Expected one output for each of the {len(members)} graph slots in all "
                f"batches. Received: {len(outputs)}."
            )
        result = np.full((self._num_rows, *outputs.shape[1:]), np.nan, np.float32)
        result[self._positions[members[members >= 0]]] = outputs[members >= 0]
        return result

    def unpack_nodes(self, outputs: Sequence[np.ndarray]) -> list[np.ndarray | None]:
        """Cut each batch's `(rows, nodes, ...)` output into one array for each graph."""
        result: list[np.ndarray | None] = [None] * self._num_rows
        for plan, output in zip(self._plans, outputs, strict=True):
            for row, members in zip(output, plan.rows, strict=False):
                ends = np.cumsum([self._graphs[member].num_nodes for member in members])
                for member, nodes in zip(members, np.split(row, ends), strict=False):
                    result[self._positions[member]] = nodes
        return result

    def unpack_flat_nodes(self, outputs: np.ndarray) -> list[np.ndarray | None]:
        """`unpack_nodes`, for the concatenated `(rows * nodes, ...)` outputs of all batches."""
        shapes = [(plan.shape.rows, plan.shape.nodes) for plan in self._plans]
        parts = np.split(outputs, np.cumsum(np.prod(shapes, 1))[:-1])
        return self.unpack_nodes(
            [p.reshape(*shape, *p.shape[1:]) for p, shape in zip(parts, shapes, strict=True)]
        )

    def placements(self, index: int) -> list[tuple[int, int, int]]:
        """For each graph in a batch: its row in the dataset, and its row and slot in the batch."""
        return [
            (int(self._positions[member]), row, slot)
            for row, members in enumerate(self._plans[index].rows)
            for slot, member in enumerate(members)
        ]


def _slots(plan: BatchPlan) -> np.ndarray:
    """The graph in each slot of a batch, or -1."""
    members = np.full((plan.shape.rows, plan.shape.graphs), -1)
    for row, graphs in enumerate(plan.rows):
        members[row, : len(graphs)] = graphs
    return members.ravel()
