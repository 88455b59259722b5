"""How a graph task trains, evaluates and predicts on packed batches."""

import copy
from typing import TYPE_CHECKING, Any

import keras
import numpy as np
from keras import ops

from kerasgraph.backend import devices, private
from kerasgraph.callbacks import with_first
from kerasgraph.data import GraphBatches, GraphDataset, random_split
from kerasgraph.data.dataset import is_packed
from kerasgraph.data.labels import as_weights
from kerasgraph.layers.common import Tensor
from kerasgraph.models.graph_model import GraphModel

# At run time this is a plain mixin: Keras rewrites the bases of a functional model's ancestors.
if TYPE_CHECKING:
    _Base = GraphModel
else:
    _Base = object


class TaskTraining(_Base):
    """Packs the data that `fit`, `evaluate` and `predict` receive, and masks the padding."""

    loss_mean: keras.metrics.Mean

    def check_labels(self, dataset: GraphDataset) -> None:
        """Raise unless the dataset's labels suit the outputs."""
        if dataset.num_tasks != self.arguments["num_tasks"]:
            raise ValueError(
                f"The model has num_tasks={self.arguments['num_tasks']}, but the dataset has "
                f"{dataset.num_tasks} label column(s) ({dataset.target_names or 'unnamed'})."
            )

    def start_training(self, dataset: GraphDataset) -> None:
        """Take what the model keeps from its training data."""
        if len(dataset.target_names or ()) == self.arguments["num_tasks"]:
            self.arguments["target_names"] = dataset.target_names
        if names := self.batch_spec.descriptors:
            scaling = self.get_layer("descriptor_scaling")
            if not scaling.adapted.numpy():
                scaling.adapt(dataset.descriptors(names))

    def fit(
        self,
        x: Any = None,
        y: Any = None,
        batch_size: int | None = None,
        epochs: int = 1,
        verbose: Any = "auto",
        callbacks: Any = None,
        validation_split: float = 0.0,
        validation_data: Any = None,
        shuffle: bool = True,
        class_weight: dict[int, float] | None = None,
        sample_weight: Any = None,
        *args: Any,
        validation_batch_size: int | None = None,
        **kwargs: Any,
    ) -> keras.callbacks.History:
        """`keras.Model.fit`, which also takes a `GraphDataset`, or SMILES or graphs with `y`.

        The batches of an epoch depend only on the dataset's `seed` and the optimizer's
        step count, so a resumed run sees those of an unbroken one.
        """
        devices.refuse_unsynchronised("`fit`")
        validation_batch_size = validation_batch_size or batch_size
        if not is_packed(x):
            dataset = self.labelled(x, y, sample_weight, class_weight)
            if validation_split and validation_data is None:
                fractions = (1 - validation_split, validation_split)
                dataset, validation_data = random_split(dataset, fractions, dataset.seed)
            x = self.batches(dataset, batch_size)
            self.start_training(dataset)
            if shuffle:
                callbacks = with_first(_Reshuffle(x, dataset.seed), callbacks, self)
            y = batch_size = class_weight = sample_weight = None
            validation_split, shuffle = 0.0, False
        if validation_data is not None:
            parts = validation_data if isinstance(validation_data, tuple) else (validation_data,)
            if not is_packed(parts[0]):
                validation_data = self.batches(self.labelled(*parts), validation_batch_size)
                validation_batch_size = None
        return super().fit(
            x,
            y,
            batch_size,
            epochs,
            verbose,
            callbacks,
            validation_split,
            validation_data,
            shuffle,
            class_weight,
            sample_weight,
            *args,
            validation_batch_size=validation_batch_size,
            **kwargs,
        )

    def evaluate(
        self,
        x: Any = None,
        y: Any = None,
        batch_size: int | None = None,
        verbose: Any = "auto",
        sample_weight: Any = None,
        *args: Any,
        **kwargs: Any,
    ) -> Any:
        """`keras.Model.evaluate`. The loss is the mean over all labels that are present."""
        if not is_packed(x):
            x = self.batches(self.labelled(x, y, sample_weight), batch_size)
            y = batch_size = sample_weight = None
        return super().evaluate(x, y, batch_size, verbose, sample_weight, *args, **kwargs)

    def predict(self, x: Any, batch_size: int | None = None, *args: Any, **kwargs: Any) -> Any:
        """One row for each input, in input order. An invalid molecule gets NaN."""
        if isinstance(x, GraphBatches):
            unpack = x.unpack_flat_nodes if self.LABELS_NODES else x.unpack_graphs
            return unpack(super().predict(x, None, *args, **kwargs))
        if is_packed(x):
            return super().predict(x, batch_size, *args, **kwargs)
        dataset = self.as_dataset(x)
        if not dataset.num_graphs and self.LABELS_NODES:
            return [None] * dataset.num_rows
        if not dataset.num_graphs:
            return np.full((dataset.num_rows, self.output.shape[-1]), np.nan, np.float32)
        dataset = copy.copy(dataset)
        dataset.labels = dataset.node_labels = None
        batches = self.batches(dataset, batch_size, standard_shapes=True)
        return self.predict(batches, None, *args, **kwargs)

    @property
    def metrics(self) -> list[keras.Metric]:
        # Keras weights each batch's loss by its rows; `loss_mean` weights it by its labels.
        others = [metric for metric in super().metrics if metric.name != "loss"]
        return [self.loss_mean, *others] if self.compiled else others

    def compute_loss(
        self,
        x: Any = None,
        y: Tensor = None,
        y_pred: Tensor = None,
        sample_weight: Tensor = None,
        training: bool = True,
    ) -> Tensor:
        y, real = _real_labels(self.occupied(x), y)
        count = ops.sum(ops.cast(ops.logical_and(real[:, None], ~ops.isnan(y)), "float32"))
        compute = super().compute_loss

        def masked_loss(labels: Tensor, predictions: Tensor) -> Tensor:
            predictions = ops.copy(predictions)
            private.set_mask(predictions, real)
            return compute(x, labels, predictions, private.spare_copy(sample_weight), training)

        loss = masked_loss(y, y_pred)
        # The count is never 0, which would look like the start of an epoch.
        self.loss_mean.update_state(loss * devices.num_replicas(), count + 1e-12)
        if not training:
            return loss
        loss = self.training_objective(loss, masked_loss, y, y_pred)
        # Batches differ in their numbers of labels, and every label should weigh the same.
        return (
            loss * count / ops.maximum(ops.sum(x["label_quota"]), 1e-12)
            if "label_quota" in x
            else loss
        )

    def occupied(self, x: Any) -> Tensor:
        """Which places of a batch hold something that has a row of labels."""
        return x["padding_mask" if self.LABELS_NODES else "graph_mask"]

    def training_objective(self, loss: Tensor, loss_of: Any, y: Tensor, y_pred: Tensor) -> Tensor:
        """What training minimises, given the logged `loss = loss_of(y, y_pred)`."""
        return loss

    def compute_metrics(
        self, x: Any, y: Tensor, y_pred: Tensor, sample_weight: Tensor = None
    ) -> dict[str, Tensor]:
        y, real = _real_labels(self.occupied(x), y)
        mask = ops.cast(real, "float32")
        weight = mask if sample_weight is None else mask * ops.cast(sample_weight, "float32")
        private.update_compiled_metrics(self, y, ops.copy(y_pred), mask, weight)
        result: dict[str, Tensor] = self.get_metrics_result()
        return result

    def labelled(
        self, x: Any, y: Any = None, sample_weight: Any = None, class_weight: Any = None
    ) -> GraphDataset:
        """The arguments of `fit` as one dataset, checked against the model."""
        if isinstance(x, GraphDataset) and x.num_tasks and bool(x.node_labels) != self.LABELS_NODES:
            has, task = ("nodes", "Node") if x.node_labels else ("whole graphs", "Graph")
            raise ValueError(
                f"The dataset labels {has}. Use a {task}Classifier or a {task}Regressor."
            )
        dataset = copy.copy(self.as_dataset(x, y))
        if (labels := dataset.valid_labels) is None:
            raise ValueError("Training and evaluation need labels, and the dataset has none.")
        self.check_labels(dataset)
        missing = np.isnan(labels)
        if (missing.any(1) & ~missing.all(1)).any():
            for item in [self.loss, *private.compiled_metric_arguments(self)]:
                if isinstance(item, str) or getattr(item, "__module__", "").startswith("keras."):
                    raise ValueError(
                        f"Some labels are missing, which {getattr(item, 'name', item)!r} cannot "
                        "skip. Compile with kerasgraph.losses and kerasgraph.metrics."
                    )
        if sample_weight is not None:
            dataset.sample_weight = as_weights(sample_weight, dataset.num_rows)
        if class_weight is not None:
            if dataset.num_tasks != 1:
                raise ValueError("`class_weight` needs a dataset with one column of labels.")
            dataset.class_weight = dict(class_weight)
        return dataset


def _real_labels(occupied: Tensor, y: Tensor) -> tuple[Tensor, Tensor]:
    """Which places are occupied and have a label, and the labels with 0 in the others."""
    y = ops.cast(y, "float32")
    y = y[:, None] if len(y.shape) == 1 else y
    occupied = ops.reshape(ops.cast(occupied, "bool"), (-1,))
    real = ops.logical_and(occupied, ops.any(~ops.isnan(y), axis=-1))
    return ops.where(real[:, None], y, 0.0), real


class _Reshuffle(keras.callbacks.Callback):
    def __init__(self, batches: GraphBatches, seed: int) -> None:
        super().__init__()
        self._batches, self._seed = batches, seed

    def on_epoch_begin(self, epoch: int, logs: Any = None) -> None:
        self._batches.shuffle(
            [self._seed, int(ops.convert_to_numpy(self.model.optimizer.iterations))]
        )
