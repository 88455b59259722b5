"""Predicting numbers for whole graphs."""

from typing import Any

import keras

from kerasgraph.data import GraphDataset
from kerasgraph.layers import TargetScaling
from kerasgraph.layers.common import Tensor, register
from kerasgraph.models.backbone import GraphBackbone
from kerasgraph.models.task import GraphTask


@register
class GraphRegressor(GraphTask):
    """Predicts `(n, num_tasks)` numbers, in the units of the labels.

    The first `fit` on a dataset stores each task's mean and standard deviation.
    Training minimises the loss of the standardised values, so tasks in different
    units weigh alike. Predictions, metrics and the logged loss are in the labels' units.
    It takes the arguments of `GraphTask`.

    Example:
        >>> model = GraphRegressor.from_preset("graphormer_small")
        >>> model.predict(["CCO", "c1ccccc1O"], verbose=0).shape
        (2, 1)
    """

    def __init__(self, backbone: GraphBackbone, num_tasks: int = 1, **kwargs: Any) -> None:
        super().__init__(backbone, num_tasks, {}, **kwargs)

    @staticmethod
    def output_layers(x: Any, arguments: dict[str, Any], dtype: str) -> Any:
        x = keras.layers.Dense(arguments["num_tasks"], name="head_output", dtype=dtype)(x)
        return TargetScaling(name="target_scaling", dtype=dtype)(x)

    def adapt(self, dataset: GraphDataset) -> None:
        """Set the target scaling from a dataset. Call it to fine-tune on labels in other units."""
        self.check_labels(dataset)
        self.get_layer("target_scaling").adapt(dataset.valid_labels)

    def start_training(self, dataset: GraphDataset) -> None:
        super().start_training(dataset)
        if not self.get_layer("target_scaling").adapted.numpy():
            self.adapt(dataset)

    def training_objective(self, loss: Tensor, loss_of: Any, y: Tensor, y_pred: Tensor) -> Tensor:
        standardize = self.get_layer("target_scaling").standardize
        return loss_of(standardize(y), standardize(y_pred))
