"""Predicting something for each node of many graphs."""

import keras

from kerasgraph.models.graph_classifier import GraphClassifier
from kerasgraph.models.graph_regressor import GraphRegressor

# Keras registers by package and class name, and `kerasgraph.search` has a NodeClassifier too.
register = keras.saving.register_keras_serializable(package="kerasgraph.models")


@register
class NodeClassifier(GraphClassifier):
    """A `GraphClassifier` whose head reads each node. It takes the same arguments.

    It trains on a dataset's `node_labels`, or on a `y` with an array for each graph. Padding
    and NaN labels enter no loss or metric. `predict` returns a list with `(nodes, outputs)`
    for each graph, or `None` for an invalid one. Atoms are in the order of the SMILES.

    Example:
        >>> model = NodeClassifier.from_preset("gradformer_small", num_classes=4)
        >>> [each.shape for each in model.predict(["CCO", "C"], verbose=0)]
        [(3, 4), (1, 4)]
    """

    LABELS_NODES = True


@register
class NodeRegressor(GraphRegressor):
    """A `GraphRegressor` whose head reads each node. Its data is that of `NodeClassifier`.

    Example:
        >>> NodeRegressor.from_preset("gradformer_small").predict(["CCO"], verbose=0)[0].shape
        (3, 1)
    """

    LABELS_NODES = True
