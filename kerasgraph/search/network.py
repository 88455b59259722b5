"""What the supernet and a derived model share: a stack of layers that reads a `NodeGraph`."""

import math
import numbers
from collections.abc import Sequence
from typing import Any

import keras
import numpy as np
from keras import ops

from kerasgraph import backend
from kerasgraph.data import NodeGraph
from kerasgraph.files import check_version
from kerasgraph.layers.common import Tensor, check_choice
from kerasgraph.models.graph_model import plain
from kerasgraph.search.edges import Edges
from kerasgraph.search.features import NORMALIZATIONS, NodeFeatures, choose_normalization
from kerasgraph.search.graph_layer import GraphLayer
from kerasgraph.search.operations import Operation, new_operation

NETWORK_VERSION = 1
_SHARPENING = 2.0  # multiplies the logits of the consistency targets


class NodeNetwork(keras.Model):
    """Makes its weights when it first sees a graph, and keeps that graph's sizes in `problem`.

    The whole graph is one batch, so an epoch is one step. It computes in 32 bits under any
    dtype policy, as sums over many edges lose too much in 16.
    """

    def __init__(
        self,
        operations: Sequence[Any],
        arguments: dict[str, Any],
        problem: dict[str, Any] | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(dtype="float32", **kwargs)
        check_choice("normalization", arguments["normalization"], NORMALIZATIONS)
        check_fraction("dropout", arguments["dropout"])
        for name in ("l2", "consistency"):
            check_amount(name, arguments[name])
        # Templates, which each layer copies. Keras must not count them among the layers.
        object.__setattr__(self, "templates", [new_operation(given) for given in operations])
        self.arguments = plain(arguments)
        self.problem: Any = None
        self.check_arguments()
        if problem is not None:
            self.make_weights(problem)
            self.build()

    def check_arguments(self) -> None:
        raise NotImplementedError

    def plan(self) -> tuple[list[list[Operation]], list[int], str | None]:
        """Each layer's candidates, the hidden layers' widths, and the kind of masks."""
        raise NotImplementedError

    def adapt(self, graph: NodeGraph) -> None:
        """Create the weights for a graph, as the first `fit` does. Later calls do nothing."""
        if self.problem is None:
            self.make_weights(self.describe(graph))
            self.build()
            self.features.adapt(graph)

    def describe(self, graph: NodeGraph) -> dict[str, Any]:
        chosen = self.arguments["normalization"]
        return {
            "num_features": graph.num_features,
            "class_names": graph.class_names[: graph.num_classes],
            "normalization": choose_normalization(graph) if chosen == "auto" else chosen,
        }

    def make_weights(self, problem: dict[str, Any]) -> None:
        self.problem = plain(problem)
        candidates, widths, masks = self.plan()
        sizes = [problem["num_features"], *widths, len(problem["class_names"])]
        self.features = NodeFeatures(problem["normalization"], name="features")
        self.features.build((None, sizes[0]))
        self.stack = []
        for n, operations in enumerate(candidates):
            copies = [new_operation(operation) for operation in operations]
            options = (n < len(widths), self.arguments["dropout"], self.arguments["l2"], masks)
            self.stack.append(GraphLayer(sizes[n + 1], copies, *options, name=f"layer_{n}"))
            self.stack[-1].build((None, sizes[n]))

    def build(self, input_shape: Any = None) -> None:
        if self.problem is None:
            raise ValueError(f"This {type(self).__name__} has seen no graph. Call `fit(graph)`.")

    @property
    def class_names(self) -> list[str]:
        """The class of each column of the predictions."""
        self.build()
        return list(self.problem["class_names"])

    def logits(
        self,
        inputs: dict[str, Tensor],
        mixtures: Sequence[Tensor] | None = None,
        edge_weights: Tensor = None,
        training: bool | None = False,
    ) -> Tensor:
        """`(nodes, classes)` for every node."""
        pairs = inputs["edges"]
        weight = ops.ones_like(pairs[:, 0], "float32") if edge_weights is None else edge_weights
        edges, x = Edges.undirected(pairs, weight, count_nodes(inputs)), self.features(inputs)
        for n, layer in enumerate(self.stack):
            x = layer(x, edges, mixture=mixtures and mixtures[n], training=training)
        return x

    def call(self, inputs: dict[str, Tensor], training: bool | None = None) -> Tensor:
        choices = self.choices(training)
        outputs = ops.softmax(self.logits(inputs, *choices, training=training))
        if training and self.arguments["consistency"]:
            targets = ops.softmax(_SHARPENING * ops.stop_gradient(self.logits(inputs, *choices)))
            distance = ops.mean(ops.sum(ops.square(outputs - targets), -1))
            self.add_loss(self.arguments["consistency"] * distance)
        return ops.take(outputs, inputs["nodes"], axis=0)

    def choices(self, training: bool | None = False) -> tuple[Any, Tensor]:
        """The `mixtures` and `edge_weights` of a call."""
        return None, None

    def compute_loss(
        self,
        x: Any = None,
        y: Tensor = None,
        y_pred: Tensor = None,
        sample_weight: Tensor = None,
        training: bool = True,
    ) -> Tensor:
        """The cross-entropy and the penalties, unless `compile` was given a loss."""
        if self.loss is not None:
            return super().compute_loss(x, y, y_pred, sample_weight, training)
        loss = keras.losses.SparseCategoricalCrossentropy(dtype="float32")(y, y_pred, sample_weight)
        return sum(self.losses, loss)

    def inputs_of(self, graph: NodeGraph, nodes: np.ndarray | None = None) -> dict[str, np.ndarray]:
        """What `model(...)` takes to predict those nodes, by default all."""
        self.build()
        if graph.num_features != self.problem["num_features"]:
            raise ValueError(
                f"The model reads {self.problem['num_features']} features, and the graph's nodes "
                f"have {graph.num_features}."
            )
        nodes = np.arange(graph.num_nodes, dtype=np.int32) if nodes is None else nodes
        return {**self.features.arrays(graph), "edges": graph.edges, "nodes": nodes}

    def labels_of(self, graph: NodeGraph, part: str) -> np.ndarray:
        """A part's labels as columns of the predictions, or -1 for a class that has none."""
        columns = {name: column for column, name in enumerate(self.class_names)}
        known = np.array([columns.get(name, -1) for name in graph.class_names], np.int32)
        return known[graph.labels[graph.part(part)]]

    def batch(self, graph: NodeGraph, part: str) -> "WholeGraph":
        labels = self.labels_of(graph, part)
        if labels.min() < 0:
            node = graph.part(part)[labels.argmin()]
            name = graph.class_names[graph.labels[node]]
            raise ValueError(
                f"Node {graph.ids[node]} ({part}) has class {name!r}, and the model knows "
                f"{self.class_names}. `accuracy` counts such nodes as wrong."
            )
        return WholeGraph(self.inputs_of(graph, graph.part(part)), labels)

    def fit(self, x: Any = None, *args: Any, validation_data: Any = None, **kwargs: Any) -> Any:
        """`keras.Model.fit` on a `NodeGraph`'s training nodes.

        A graph as `validation_data` stands for its validation nodes. A model that is not
        compiled gets Adam at 0.01, the accuracy as a metric, and XLA where the backend has it.
        """
        if isinstance(x, NodeGraph):
            self.adapt(x)
            x, kwargs["shuffle"] = self.batch(x, "train"), False
        elif not isinstance(x, WholeGraph):
            raise ValueError(f"`fit` takes a kerasgraph.data.NodeGraph. Received: {type(x)}.")
        if isinstance(validation_data, NodeGraph):
            validation_data = self.batch(validation_data, "val")
        self.compile_by_default()
        return super().fit(x, *args, validation_data=validation_data, **kwargs)

    def compile_by_default(self) -> None:
        if not self.compiled:
            accuracy = keras.metrics.SparseCategoricalAccuracy("accuracy")
            self.compile(
                keras.optimizers.Adam(0.01),
                "sparse_categorical_crossentropy",
                metrics=[accuracy],
                jit_compile=backend.SUPPORTS_XLA,
                auto_scale_loss=False,
            )
        if not self.optimizer.built:  # in time for BackupAndRestore to fill it
            self.optimizer.build(self.trainable_variables)

    def evaluate(self, x: Any = None, *args: Any, part: str = "test", **kwargs: Any) -> Any:
        """`keras.Model.evaluate` on the `"test"`, `"val"` or `"train"` nodes of a `NodeGraph`."""
        if isinstance(x, NodeGraph):
            x = self.batch(x, part)
            self.compile_by_default()
        return super().evaluate(x, *args, **kwargs)

    def predict(self, x: Any, *args: Any, **kwargs: Any) -> Any:
        """The `(nodes, classes)` probabilities for a `NodeGraph`."""
        x = WholeGraph(self.inputs_of(x)) if isinstance(x, NodeGraph) else x
        return super().predict(x, *args, **kwargs)

    def accuracy(self, graph: NodeGraph, part: str = "test") -> float:
        """The share of a part's nodes that are classified correctly."""
        predicted = self.predict(graph, verbose=0).argmax(1)[graph.part(part)]
        return float(np.mean(predicted == self.labels_of(graph, part)))

    def get_config(self) -> dict[str, Any]:
        return {
            "format_version": NETWORK_VERSION,
            "operations": [keras.saving.serialize_keras_object(x) for x in self.templates],
            **plain(self.arguments),
            "problem": plain(self.problem),
            "name": self.name,
            "trainable": self.trainable,
        }

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> Any:
        config = dict(config)
        check_version(config.pop("format_version"), NETWORK_VERSION, f"This {cls.__name__}")
        return cls(**config)


class WholeGraph(keras.utils.PyDataset):
    """One batch, whose arrays Keras must not cut into rows."""

    def __init__(self, *item: Any) -> None:
        super().__init__()
        self.item = item

    def __len__(self) -> int:
        return 1

    def __getitem__(self, index: int) -> Any:
        return self.item


def count_nodes(inputs: dict[str, Tensor]) -> Tensor:
    return ops.shape(inputs["features" if "features" in inputs else "row_sizes"])[0]


def check_amount(name: str, value: Any) -> None:
    if not isinstance(value, numbers.Real) or not 0 <= float(value) < math.inf:
        raise ValueError(f"`{name}` must be a number from 0 up. Received: {value!r}.")


def check_fraction(name: str, value: Any) -> None:
    if not isinstance(value, numbers.Real) or not 0 <= float(value) < 1:
        raise ValueError(f"`{name}` must be a fraction, from 0 to below 1. Received: {value!r}.")
