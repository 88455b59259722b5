"""Metrics that skip missing (NaN) labels. Labels are `(batch, tasks)`."""

from typing import Any

import keras
from keras import ops

from kerasgraph.backend import private
from kerasgraph.layers.common import Tensor
from kerasgraph.losses import split_missing

__all__ = [
    "MaskedAUC",
    "MaskedAccuracy",
    "MaskedMeanAbsoluteError",
    "MaskedRootMeanSquaredError",
]

# Keras registers by package and class name, and a loss has the same name as a metric.
register = keras.saving.register_keras_serializable(package="kerasgraph.metrics")


class _MaskedMean(keras.metrics.Mean):
    """The weighted mean of `score` over the labels that are present."""

    def update_state(self, y_true: Tensor, y_pred: Tensor, sample_weight: Tensor = None) -> None:
        y_true, y_pred, _, weight = split_missing(y_true, y_pred, sample_weight, self.dtype)
        scores = ops.reshape(self.score(y_true, y_pred), (-1,))
        super().update_state(scores, ops.reshape(weight, (-1,)))

    def score(self, y_true: Tensor, y_pred: Tensor) -> Tensor:
        raise NotImplementedError


@register
class MaskedMeanAbsoluteError(_MaskedMean):
    """The mean absolute error over all tasks, logged as `mae`.

    Example:
        >>> float(MaskedMeanAbsoluteError()([[2.0, float("nan")]], [[0.0, 0.0]]))
        2.0
    """

    def __init__(self, name: str = "mae", dtype: str | None = None) -> None:
        super().__init__(name=name, dtype=dtype)
        private.set_direction(self, "down")

    def score(self, y_true: Tensor, y_pred: Tensor) -> Tensor:
        return ops.abs(y_pred - y_true)


@register
class MaskedRootMeanSquaredError(_MaskedMean):
    """The root of the mean squared error over all tasks, logged as `rmse`.

    Example:
        >>> float(MaskedRootMeanSquaredError()([[2.0, float("nan")]], [[0.0, 0.0]]))
        2.0
    """

    def __init__(self, name: str = "rmse", dtype: str | None = None) -> None:
        super().__init__(name=name, dtype=dtype)
        private.set_direction(self, "down")

    def score(self, y_true: Tensor, y_pred: Tensor) -> Tensor:
        return ops.square(y_pred - y_true)

    def result(self) -> Tensor:
        return ops.sqrt(super().result())


@register
class MaskedAccuracy(_MaskedMean):
    """The share of right answers, logged as `accuracy`.

    With one probability for each label, the answer is whether it is over 0.5; with
    one class number and several probabilities, it is the likeliest class.

    Example:
        >>> float(MaskedAccuracy()([[1.0, float("nan")]], [[0.8, 0.8]]))
        1.0
    """

    def __init__(self, name: str = "accuracy", dtype: str | None = None) -> None:
        super().__init__(name=name, dtype=dtype)
        private.set_direction(self, "up")

    def score(self, y_true: Tensor, y_pred: Tensor) -> Tensor:
        binary = y_true.shape[-1] == y_pred.shape[-1]
        answer = y_pred > 0.5 if binary else ops.argmax(y_pred, axis=-1)[..., None]
        return ops.cast(ops.equal(ops.cast(answer, self.dtype), y_true), self.dtype)


@register
class MaskedAUC(keras.metrics.Metric):
    """ROC-AUC from probabilities, logged as `roc_auc`.

    It is the mean over the tasks in which both classes occur, and NaN if there is
    none. Predictions are counted in bins of equal width in the logit, which keeps
    confident predictions apart.

    Args:
        num_tasks: The number of label columns.
        num_bins: Predictions in one bin count as tied.

    Example:
        >>> float(MaskedAUC()([[0.0], [1.0], [float("nan")]], [[0.2], [0.7], [0.1]]))
        1.0
    """

    _LOGIT_RANGE = 16.0

    def __init__(
        self,
        num_tasks: int = 1,
        num_bins: int = 4096,
        name: str = "roc_auc",
        dtype: str | None = None,
    ) -> None:
        super().__init__(name=name, dtype=dtype)
        private.set_direction(self, "up")
        self.num_tasks = num_tasks
        self.num_bins = num_bins
        self.counts = self.add_variable((num_tasks, 2, num_bins), "zeros", name="counts")

    def update_state(self, y_true: Tensor, y_pred: Tensor, sample_weight: Tensor = None) -> None:
        y_true, y_pred, _, weight = split_missing(y_true, y_pred, sample_weight, self.dtype)
        if y_pred.shape[-1] != self.num_tasks:
            raise ValueError(
                f"MaskedAUC has num_tasks={self.num_tasks}, but the predictions have "
                f"{y_pred.shape[-1]} columns. Pass num_tasks={y_pred.shape[-1]}."
            )
        place = 0.5 + (ops.log(y_pred) - ops.log1p(-y_pred)) / (2 * self._LOGIT_RANGE)
        place = ops.clip(ops.nan_to_num(place * self.num_bins), 0, self.num_bins - 1)
        group = 2 * ops.arange(self.num_tasks, dtype="int32") + ops.cast(y_true > 0.5, "int32")
        cells = ops.reshape(group * self.num_bins + ops.cast(place, "int32"), (-1,))
        size = self.num_tasks * 2 * self.num_bins
        seen = ops.segment_sum(ops.reshape(weight, (-1,)), cells, size)
        self.counts.assign_add(ops.reshape(seen, self.counts.shape))

    def result(self) -> Tensor:
        negative, positive = self.counts[:, 0], self.counts[:, 1]
        beaten = ops.cumsum(negative, axis=1) - negative / 2
        pairs = ops.sum(negative, axis=1) * ops.sum(positive, axis=1)
        areas = ops.divide_no_nan(ops.sum(positive * beaten, axis=1), pairs)
        return ops.sum(areas) / ops.sum(ops.cast(pairs > 0, self.dtype))

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "num_tasks": self.num_tasks, "num_bins": self.num_bins}
