"""Losses that skip missing (NaN) labels. Each is the mean over the labels that are present."""

from typing import Any

import keras
import numpy as np
from keras import ops
from numpy.typing import ArrayLike

from kerasgraph.backend import private
from kerasgraph.layers.common import Tensor, register

__all__ = [
    "MaskedBinaryCrossentropy",
    "MaskedLoss",
    "MaskedMeanAbsoluteError",
    "MaskedMeanSquaredError",
    "MaskedSparseCategoricalCrossentropy",
    "balanced_weights",
]


def split_missing(
    y_true: Tensor, y_pred: Tensor, sample_weight: Tensor, dtype: str
) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    """Labels with 0 for NaN, predictions, which labels count (0 or 1), and their weights."""
    mask = private.get_mask(y_pred)
    y_true = ops.cast(y_true, dtype)
    y_pred = ops.copy(ops.cast(y_pred, dtype))  # a copy has no Keras mask to be applied twice
    if len(y_true.shape) < len(y_pred.shape):
        y_true = y_true[..., None]
    present = ops.logical_not(ops.isnan(y_true))
    if mask is not None:
        present = ops.logical_and(present, mask[..., None])
    weight = counted = ops.cast(present, dtype)
    if sample_weight is not None:
        sample_weight = ops.cast(sample_weight, dtype)
        while len(sample_weight.shape) < len(y_true.shape):
            sample_weight = sample_weight[..., None]
        weight = counted * sample_weight
    return ops.where(present, y_true, 0.0), y_pred, counted, weight


class MaskedLoss(keras.losses.Loss):
    """The base of these losses. A subclass's `call` returns one value for each label.

    Labels are `(batch, tasks)`, and sample weights `(batch,)` or `(batch, tasks)`.
    A batch without any label has loss 0.

    Example:
        >>> class Cubic(MaskedLoss):
        ...     def call(self, y_true, y_pred):
        ...         return ops.abs(y_true - y_pred) ** 3
        >>> float(Cubic()([[2.0, float("nan")]], [[0.0, 0.0]]))
        8.0
    """

    def __call__(self, y_true: Tensor, y_pred: Tensor, sample_weight: Tensor = None) -> Tensor:
        y_true, y_pred, counted, weight = split_missing(y_true, y_pred, sample_weight, self.dtype)
        if self.reduction in ("sum_over_batch_size", "mean"):
            weight = ops.divide_no_nan(weight, ops.mean(counted))
        return super().__call__(y_true, y_pred, weight)


@register
class MaskedMeanSquaredError(MaskedLoss):
    """The squared error, for `(batch, tasks)`.

    Example:
        >>> float(MaskedMeanSquaredError()([[2.0, float("nan")]], [[0.0, 0.0]]))
        4.0
    """

    def call(self, y_true: Tensor, y_pred: Tensor) -> Tensor:
        return ops.square(y_pred - y_true)


@register
class MaskedMeanAbsoluteError(MaskedLoss):
    """The absolute error, for `(batch, tasks)`.

    Example:
        >>> float(MaskedMeanAbsoluteError()([[2.0, float("nan")]], [[0.0, 0.0]]))
        2.0
    """

    def call(self, y_true: Tensor, y_pred: Tensor) -> Tensor:
        return ops.abs(y_pred - y_true)


def balanced_weights(labels: ArrayLike, num_classes: int = 2) -> np.ndarray:
    """Weights under which a task's classes count alike, `(tasks, classes)`, from `(rows, tasks)`.

    A task's labels have a mean weight of 1. A class that does not occur gets 1.

    Example:
        >>> balanced_weights([[0], [0], [0], [1], [float("nan")]]).round(2).tolist()
        [[0.67, 2.0]]
    """
    columns = np.asarray(labels, float).reshape(len(np.asarray(labels)), -1, 1)
    counts = (columns == np.arange(num_classes)).sum(0)
    even = counts.sum(1, keepdims=True) / np.maximum((counts > 0).sum(1, keepdims=True), 1)
    return np.where(counts > 0, even / np.maximum(counts, 1), 1.0)


class _Crossentropy(MaskedLoss):
    def __init__(
        self, from_logits: bool = False, class_weights: ArrayLike | None = None, **kwargs: Any
    ) -> None:
        super().__init__(**kwargs)
        self.from_logits = from_logits
        self.class_weights = None
        if class_weights is not None:
            weights = np.array(class_weights, float, ndmin=2)
            if weights.ndim != 2 or not (np.isfinite(weights) & (weights >= 0)).all():
                raise ValueError(
                    "`class_weights` must be `(classes,)` or `(tasks, classes)` finite numbers, "
                    f"none negative. Received: {class_weights!r}."
                )
            self.class_weights = weights.tolist()

    def weighted(self, losses: Tensor, shares: Tensor) -> Tensor:
        """`shares`, `(batch, tasks, classes)`, says which class each label is."""
        if self.class_weights is None:
            return losses
        if len(self.class_weights[0]) != shares.shape[-1]:
            raise ValueError(
                f"`class_weights` has {len(self.class_weights[0])} classes, but the predictions "
                f"have {shares.shape[-1]}."
            )
        return losses * ops.sum(shares * ops.convert_to_tensor(self.class_weights, self.dtype), -1)

    def get_config(self) -> dict[str, Any]:
        own = {"from_logits": self.from_logits, "class_weights": self.class_weights}
        return {**super().get_config(), **own}


@register
class MaskedBinaryCrossentropy(_Crossentropy):
    """Cross-entropy for 0/1 labels and probabilities (or logits), both `(batch, tasks)`.

    `class_weights` are those of 0 and 1, `(2,)` or `(tasks, 2)`; see `balanced_weights`.

    Example:
        >>> round(float(MaskedBinaryCrossentropy()([[1.0, float("nan")]], [[0.5, 0.9]])), 3)
        0.693
    """

    def call(self, y_true: Tensor, y_pred: Tensor) -> Tensor:
        losses = ops.binary_crossentropy(y_true, y_pred, from_logits=self.from_logits)
        return self.weighted(losses, ops.stack([1 - y_true, y_true], -1))


@register
class MaskedSparseCategoricalCrossentropy(_Crossentropy):
    """Cross-entropy for class numbers, `(batch, 1)`, and probabilities, `(batch, classes)`.

    `class_weights` has a weight for each class; see `balanced_weights`.

    Example:
        >>> loss = MaskedSparseCategoricalCrossentropy()
        >>> round(float(loss([[1.0], [float("nan")]], [[0.5, 0.5], [0.9, 0.1]])), 3)
        0.693
    """

    def call(self, y_true: Tensor, y_pred: Tensor) -> Tensor:
        classes = ops.cast(y_true[..., 0], "int32")
        losses = ops.sparse_categorical_crossentropy(classes, y_pred, self.from_logits)[..., None]
        shares = ops.one_hot(classes[..., None], y_pred.shape[-1], dtype=self.dtype)
        return self.weighted(losses, shares)
