"""Checking the labels and weights that a dataset is given."""

from collections.abc import Iterable, Sequence

import numpy as np
from numpy.typing import ArrayLike

from kerasgraph.data.graph import Graph


def as_labels(labels: ArrayLike, num_rows: int, item: str = "graph") -> np.ndarray:
    try:
        array = np.array(labels, np.float64)
    except (TypeError, ValueError) as error:
        raise ValueError(f"Labels must be numbers, with NaN for missing ones: {error}") from None
    if array.ndim not in (1, 2) or len(array) != num_rows:
        raise ValueError(
            f"Expected labels of shape ({num_rows},) or ({num_rows}, tasks), one row for each "
            f"{item}. Received: shape {array.shape}."
        )
    array = array[:, None] if array.ndim == 1 else array
    huge = np.abs(array) > np.finfo(np.float32).max
    if huge.any():
        row, task = np.argwhere(huge)[0]
        raise ValueError(f"The label in row {row}, task {task}, is {array[row, task]}.")
    return array


def as_weights(weights: ArrayLike | None, num_rows: int) -> np.ndarray | None:
    if weights is None:
        return None
    array = np.array(weights, np.float64)
    if array.shape != (num_rows,) or not (np.isfinite(array) & (array >= 0)).all():
        raise ValueError(f"sample_weight must be {num_rows} finite numbers, none negative.")
    return array


def as_node_labels(labels: Iterable[ArrayLike], graphs: Sequence[Graph | None]) -> list[np.ndarray]:
    """`(nodes, tasks)` for each row. A row without a graph has no nodes."""
    given, arrays = list(labels), {}
    if len(given) != len(graphs):
        raise ValueError(
            f"Expected an array of node labels for each of the {len(graphs)} graphs. "
            f"Received: {len(given)}."
        )
    for row, (values, graph) in enumerate(zip(given, graphs, strict=True)):
        if graph is not None:
            try:
                arrays[row] = as_labels(values, graph.num_nodes, "node")
            except ValueError as error:
                raise ValueError(f"Graph {row}: {error}") from None
    rows_by_width = {array.shape[1]: row for row, array in arrays.items()}
    if len(rows_by_width) > 1:
        found = ", but ".join(f"graph {row} has {width}" for width, row in rows_by_width.items())
        raise ValueError(f"All graphs need the same number of label columns: {found}.")
    nothing = np.zeros((0, next(iter(rows_by_width), 1)))
    return [arrays.get(row, nothing) for row in range(len(graphs))]
