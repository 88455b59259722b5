"""Node features, dense or sparse, from the host to the first projection."""

from typing import Any, NamedTuple

import keras
import numpy as np
from keras import ops

from kerasgraph.data import NodeGraph
from kerasgraph.layers.common import Shape, Tensor
from kerasgraph.search import sparse
from kerasgraph.search.edges import nonzero

NORMALIZATIONS = ("auto", "rows", "columns", "none")


class SparseRows(NamedTuple):
    """A matrix's nonzero entries. `row_sizes` has one count for each row."""

    values: Tensor
    rows: Tensor
    columns: Tensor
    row_sizes: Tensor

    def times(self, kernel: Tensor) -> Tensor:
        count = ops.shape(self.row_sizes)[0]
        return sparse.product(self.values, self.rows, self.columns, kernel, count)


def choose_normalization(graph: NodeGraph) -> str:
    """Rows for counts of words, columns for measurements, and nothing for other sparse data."""
    if isinstance(graph.features, np.ndarray):
        return "columns"
    return "rows" if (graph.features.data > 0).all() else "none"


class NodeFeatures(keras.layers.Layer):
    """Scales each row to an absolute sum of 1, or standardises each column, or does neither."""

    def __init__(self, normalization: str, **kwargs: Any) -> None:
        super().__init__(dtype="float32", **kwargs)
        self.normalization = normalization

    def build(self, input_shape: Shape) -> None:
        if self.normalization == "columns":
            options = {"shape": input_shape[-1:], "trainable": False}
            self.mean = self.add_weight(name="mean", initializer="zeros", **options)
            self.deviation = self.add_weight(name="deviation", initializer="ones", **options)

    def adapt(self, graph: NodeGraph) -> None:
        if self.normalization == "columns":
            x = self.arrays(graph)["features"]
            self.mean.assign(x.mean(0, dtype=float))
            self.deviation.assign(np.where(np.ptp(x, 0) > 0, x.std(0, dtype=float), 1))

    def arrays(self, graph: NodeGraph) -> dict[str, np.ndarray]:
        """The graph's features, as this layer reads them."""
        x = graph.features
        if isinstance(x, np.ndarray) or self.normalization == "columns":
            return {"features": x if isinstance(x, np.ndarray) else x.toarray()}
        sizes = np.diff(x.indptr).astype(np.int32)
        rows = np.repeat(np.arange(len(sizes), dtype=np.int32), sizes)
        return SparseRows(x.data, rows, x.indices.astype(np.int32), sizes)._asdict()

    def call(self, inputs: dict[str, Tensor]) -> Tensor:
        if "features" not in inputs:
            x = SparseRows(*(inputs[name] for name in SparseRows._fields))
            if self.normalization != "rows":
                return x
            sums = ops.segment_sum(ops.abs(x.values), x.rows, ops.shape(x.row_sizes)[0])
            return x._replace(values=x.values / ops.take(nonzero(sums), x.rows, axis=0))
        dense = inputs["features"]
        if self.normalization == "rows":
            return dense / nonzero(ops.sum(ops.abs(dense), -1, keepdims=True))
        if self.normalization == "columns":
            return (dense - self.mean) / self.deviation
        return dense
