"""One layer of the supernet, or of a derived network."""

from collections.abc import Sequence
from typing import Any

import keras
from keras import ops

from kerasgraph.layers.common import Shape, Tensor
from kerasgraph.search.edges import Edges
from kerasgraph.search.features import SparseRows
from kerasgraph.search.operations import Operation, Skip

_FIRST_SCORE = 2.0
_MASK_PENALTY = 1e-2  # on a mask's mean: the training loss alone would open every mask


class GraphLayer(keras.layers.Layer):
    """`activation(sum_o mixture_o operation_o(X W) + b)`.

    The candidates share their projections. A layer then costs one product with its input,
    and any one candidate, taken alone, works on weights that have been trained.

    Args:
        masks: `"units"` or `"weights"` learns a soft mask on each output or on each entry of the
            kernel. `"fixed"` keeps some entries at zero.
    """

    def __init__(
        self,
        units: int,
        operations: Sequence[Operation],
        hidden: bool,
        dropout: float,
        l2: float,
        masks: str | None,
        **kwargs: Any,
    ) -> None:
        super().__init__(dtype="float32", **kwargs)
        self.units, self.hidden, self.l2 = units, hidden, l2
        self.masks = None if masks == "units" and not hidden else masks
        self.candidates = list(operations)
        self.projections = 1 + any(operation.uses_root for operation in operations)
        self.drop = keras.layers.Dropout(dropout, dtype="float32")

    def build(self, input_shape: Shape) -> None:
        shape = (input_shape[-1], self.projections * self.units)
        self.kernel = self.add_weight(
            shape=shape, regularizer=keras.regularizers.L2(self.l2 / 2), name="kernel"
        )
        self.bias = self.add_weight(shape=(self.units,), initializer="zeros", name="bias")
        if self.masks == "fixed":
            self.kept = self.add_weight(
                shape=shape, initializer="ones", dtype="bool", trainable=False, name="kept"
            )
        elif self.masks:
            self.scores = self.add_weight(
                shape=shape if self.masks == "weights" else (self.units,),
                initializer=keras.initializers.Constant(_FIRST_SCORE),
                regularizer=lambda scores: _MASK_PENALTY * ops.mean(ops.sigmoid(scores)),
                name="scores",
            )
        for operation in self.candidates:
            operation.build((None, self.units))

    def masked_kernel(self) -> Tensor:
        if self.masks == "fixed":
            return self.kernel * ops.cast(self.kept, "float32")
        return self.kernel * (ops.sigmoid(self.scores) if self.masks == "weights" else 1.0)

    def call(
        self, x: Tensor, edges: Edges, mixture: Tensor = None, training: bool | None = None
    ) -> Tensor:
        if isinstance(x, SparseRows):
            dropped = x._replace(values=self.drop(x.values, training=training))
            projected = dropped.times(self.masked_kernel())
        else:
            projected = ops.matmul(self.drop(x, training=training), self.masked_kernel())
        h, root = projected[:, : self.units], projected[:, self.units :]
        total, skipped = 0.0, 0.0
        for index, operation in enumerate(self.candidates):
            share = 1.0 if mixture is None else mixture[index]
            if isinstance(operation, Skip):
                skipped = share * x
                continue
            output = operation(h, edges, training=training) + self.bias
            total = total + share * (output + root if operation.uses_root else output)
        total = ops.relu(total) if self.hidden else total
        return (total * ops.sigmoid(self.scores) if self.masks == "units" else total) + skipped
