"""A model's loss as a function of one vector of weights."""

import copy
from collections.abc import Callable
from typing import Any

import keras
import numpy as np
from keras import ops

from kerasgraph import backend
from kerasgraph.backend import private
from kerasgraph.layers.common import Tensor
from kerasgraph.surface import vector
from kerasgraph.surface.batches import Batch, read_batches, to_tensors


class LossSurface:
    """The compiled loss over some data, in inference mode, around the current weights.

    The model is never changed. Keep one surface to take several measures, since each
    kind of evaluation is compiled on first use.

    Args:
        model: A built and compiled model.
        x: Arrays, or a finite dataset of batches; for a graph task, what its `fit` takes.
        y: The labels, if `x` does not hold them.
        batch_size: For arrays and graphs.

    Attributes:
        weights: The trainable weights when the surface was made, as one NumPy vector.

    Example:
        >>> model = keras.Sequential([keras.Input((1,)), keras.layers.Dense(1, use_bias=False)])
        >>> model.compile(loss="mse")
        >>> LossSurface(model, np.ones((1, 1)), np.zeros((1, 1))).loss(np.array([3.0]))
        9.0
    """

    def __init__(
        self, model: keras.Model, x: Any, y: Any = None, batch_size: int | None = None
    ) -> None:
        if not model.compiled or not model.trainable_variables:
            raise ValueError("The model must be compiled with a loss and have trainable weights.")
        if any(isinstance(x, keras.layers.TorchModuleWrapper) for x in private.all_layers(model)):
            raise ValueError("The weights of a wrapped torch module cannot be moved for analysis.")
        self.model = model
        self.variables = list(model.trainable_variables)
        self.weights = self._read()
        self.batches = read_batches(model, x, y, batch_size)
        # XLA cannot read a variable of several devices, and `compute_loss` may update a metric.
        self._fixed = [*model.non_trainable_variables, *model.metrics_variables]
        self._loss = backend.jit(self._batch_loss)
        self._gradient = backend.jit(self._batch_gradient)
        self._product = backend.jit(self._batch_product)

    def on(self, batches: list[Batch]) -> "LossSurface":
        """The surface for other batches and the model's present weights, with no new compiling."""
        other = copy.copy(self)
        other.batches, other.weights = batches, self._read()
        return other

    def _read(self) -> np.ndarray:
        return np.concatenate([variable.numpy().ravel() for variable in self.variables])

    def loss(self, weights: np.ndarray) -> float:
        """The mean loss at these weights."""
        return float(self._mean(self._loss, weights)[0])

    def loss_and_gradient(self, weights: np.ndarray) -> tuple[float, np.ndarray]:
        loss, gradient = self._mean(self._gradient, weights)
        return float(loss), gradient

    def hessian_product(self, direction: np.ndarray, at: np.ndarray | None = None) -> np.ndarray:
        """The Hessian at `weights`, or at other weights, times a vector."""
        return self._mean(self._product, self.weights if at is None else at, direction)[0]

    def recorder(self, record: Callable[[Any], Any]) -> Callable[[np.ndarray, Batch], Any]:
        """Compile `record(batch)`, which calls the model, as a function of weights and a batch."""

        def traced(data: Any, fixed: list[Tensor], weights: Tensor) -> Any:
            with self._scope(fixed, weights):
                return record(data)

        compiled = backend.jit(traced)

        def run(weights: np.ndarray, batch: Batch) -> Any:
            point = ops.convert_to_tensor(weights, vector.dtype_for(self.variables))
            fixed = [backend.read(variable) for variable in self._fixed]
            results = compiled(to_tensors(batch[:3]), fixed, point)
            return keras.tree.map_structure(
                lambda t: ops.convert_to_numpy(t).astype(float), results
            )

        return run

    def _scope(self, fixed: list[Tensor], weights: Tensor) -> keras.StatelessScope:
        values = [*vector.unflatten(weights, self.variables), *fixed]
        return private.RecordingScope(list(zip(self.variables + self._fixed, values, strict=True)))

    def _mean(self, function: Callable[..., Any], *vectors: np.ndarray) -> list[np.ndarray]:
        points = [ops.convert_to_tensor(v, vector.dtype_for(self.variables)) for v in vectors]
        fixed = [backend.read(variable) for variable in self._fixed]
        total = sum(batch.size for batch in self.batches)
        sums: list[Any] = []
        for *data, count in self.batches:
            parts = keras.tree.flatten(function(to_tensors(tuple(data)), fixed, *points))
            parts = [ops.convert_to_numpy(part).astype(float) * (count / total) for part in parts]
            sums = [a + b for a, b in zip(sums, parts, strict=True)] if sums else parts
        return sums

    def _batch_loss(self, data: Any, fixed: list[Tensor], weights: Tensor) -> Tensor:
        x, y, sample_weight = data
        with self._scope(fixed, weights):
            y_pred = private.call_model(self.model, x, training=False)
            return private.compute_loss(self.model, x, y, y_pred, sample_weight, training=False)

    def _batch_gradient(self, data: Any, fixed: list[Tensor], weights: Tensor) -> Any:
        return backend.value_and_gradient(lambda w: self._batch_loss(data, fixed, w), weights)

    def _batch_product(self, data: Any, fixed: Any, weights: Tensor, direction: Tensor) -> Tensor:
        def slope(point: Tensor) -> Tensor:
            return vector.dot(self._batch_gradient(data, fixed, point)[1], direction)

        return backend.value_and_gradient(slope, weights)[1]


def as_surface(model: Any, x: Any, y: Any, batch_size: int | None) -> LossSurface:
    """The measures take a model and data, or a surface in place of both."""
    return model if isinstance(model, LossSurface) else LossSurface(model, x, y, batch_size)
