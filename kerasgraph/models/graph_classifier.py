"""Classifying whole graphs."""

from collections.abc import Sequence
from typing import Any

import keras
import numpy as np

from kerasgraph.data import GraphDataset
from kerasgraph.layers.common import register
from kerasgraph.models.backbone import GraphBackbone
from kerasgraph.models.task import GraphTask


@register
class GraphClassifier(GraphTask):
    """Predicts probabilities: of one or more yes/no tasks, or of one task's classes.

    | Labels | Arguments | Predictions | Loss |
    |---|---|---|---|
    | 0, 1 or NaN | `num_tasks=T` | `(n, T)` | `MaskedBinaryCrossentropy` |
    | 0 to K - 1, or NaN | `num_classes=K` | `(n, K)` | `MaskedSparseCategoricalCrossentropy` |

    Args:
        backbone: As for `GraphTask`, like `num_tasks` and `**kwargs`.
        num_classes: The number of classes, for a softmax output.
        class_names: A name for each class. `fit` takes them from its dataset.
        logits: Predict logits instead, for a loss with `from_logits=True`.

    Example:
        >>> model = GraphClassifier.from_preset("gradformer_small", num_tasks=2)
        >>> model.predict(["CCO", "c1ccccc1O", "C"], verbose=0).shape
        (3, 2)
    """

    OUTPUT_ARGUMENTS = ("num_tasks", "num_classes")

    def __init__(
        self,
        backbone: GraphBackbone,
        num_tasks: int = 1,
        num_classes: int | None = None,
        class_names: Sequence[str] | None = None,
        logits: bool = False,
        **kwargs: Any,
    ) -> None:
        if num_classes is not None and (num_classes < 2 or num_tasks != 1):
            raise ValueError(
                "`num_classes` must be at least 2, and is for one task. For yes/no tasks, pass "
                f"only `num_tasks`. Received: num_classes={num_classes}, num_tasks={num_tasks}."
            )
        own = {"num_classes": num_classes, "class_names": class_names, "logits": logits}
        super().__init__(backbone, num_tasks, own, **kwargs)

    @staticmethod
    def output_layers(x: Any, arguments: dict[str, Any], dtype: str) -> Any:
        units = arguments["num_classes"] or arguments["num_tasks"]
        activation = "softmax" if arguments["num_classes"] else "sigmoid"
        return keras.layers.Dense(
            units, None if arguments["logits"] else activation, name="head_output", dtype=dtype
        )(x)

    @property
    def num_classes(self) -> int | None:
        count: int | None = self.arguments["num_classes"]
        return count

    @property
    def class_names(self) -> list[str] | None:
        names = self.arguments["class_names"]
        return None if names is None else list(names)

    def check_labels(self, dataset: GraphDataset) -> None:
        if dataset.num_tasks != self.num_classes:  # one-hot labels have a column a class
            super().check_labels(dataset)
        given = dataset.valid_labels if dataset.node_labels else dataset.labels
        labels = np.nan_to_num(np.asarray(given))
        if self.num_classes and dataset.num_tasks == 1:
            wrong, rule = ~np.isin(labels, range(self.num_classes)), f"0 to {self.num_classes - 1}"
        else:
            wrong, rule = (labels < 0) | (labels > 1), "0 or 1"
        if wrong.any():
            row, task = np.argwhere(wrong)[0]
            value, place = labels[row, task], f"row {row}"
            if dataset.node_labels:
                starts = np.cumsum([0, *map(len, dataset.node_labels)])
                graph = np.searchsorted(starts, row, "right") - 1
                place = f"graph {graph}, node {row - starts[graph]}"
            raise ValueError(
                f"The label in {place}, task {task}, is {value:g}, but this model's "
                f"labels are {rule}. For more classes pass `num_classes`; for measurements use "
                "GraphRegressor."
            )
        if self.class_names and dataset.class_names not in (None, self.class_names):
            raise ValueError(
                f"The model's classes are {self.class_names}, but the dataset's are "
                f"{dataset.class_names}, so their numbers would not mean the same."
            )

    def start_training(self, dataset: GraphDataset) -> None:
        super().start_training(dataset)
        self.arguments["class_names"] = self.class_names or dataset.class_names
