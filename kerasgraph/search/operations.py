"""The candidates for a layer. Each mixes nodes, after the layer has projected their features."""

import math
from typing import Any

import keras
from keras import ops

from kerasgraph.layers.common import Shape, Tensor, check_choice, register
from kerasgraph.search.edges import Edges, nonzero


class Operation(keras.layers.Layer):
    """Subclass this to add a candidate to the search.

    `call(h, edges)` maps `h = X W`, of shape `(nodes, units)`, and `Edges` to `(nodes, units)`.
    The layer owns `W`, and adds the bias and the activation. Use `edges.weight` differentiably,
    so that the search can learn which edges to remove. Weights of your own belong in `build`,
    which gets `(None, units)`; pruning cuts each of their axes that has that length.

    Attributes:
        uses_root: If true, the layer adds a second projection, `X V`, to the result.
        output_only: If true, it is a candidate only for the last layer.

    Example:
        >>> @keras.saving.register_keras_serializable("mine")
        ... class TwoHops(Operation):
        ...     def call(self, h, edges):
        ...         weight = edges.normalized(edges.degree)
        ...         return h + edges.sum(edges.sum(h, weight), weight)
    """

    uses_root = False
    output_only = False

    def __init__(self, name: str | None = None, dtype: Any = "float32", **kwargs: Any) -> None:
        super().__init__(name=name or type(self).__name__.lower(), dtype=dtype, **kwargs)

    def build(self, input_shape: Shape) -> None:
        pass


@register
class Linear(Operation):
    """`h`, which ignores the graph.

    Example:
        >>> from kerasgraph.search import GASSIP
        >>> model = GASSIP(operations=[Linear(), GCN()])
    """

    def call(self, h: Tensor, edges: Edges) -> Tensor:
        return h


@register
class Skip(Operation):
    """No layer at all: a candidate for the middle layers, with which the search chooses depth.

    Example:
        >>> from kerasgraph.search import GASSIP
        >>> model = GASSIP(operations=[Skip(), GCN()], num_layers=3)
    """


@register
class GCN(Operation):
    """`D^-1/2 (A + I) D^-1/2 h` (Kipf and Welling, 1609.02907).

    Example:
        >>> from kerasgraph.search import NodeClassifier
        >>> model = NodeClassifier([GCN(), GCN()])
    """

    def call(self, h: Tensor, edges: Edges) -> Tensor:
        return _smooth(h, edges, edges.normalized(edges.degree + 1))


@register
class SAGE(Operation):
    """`D^-1 A h + X V`: GraphSAGE with the mean (Hamilton et al., 1706.02216).

    Example:
        >>> from kerasgraph.search import NodeClassifier
        >>> model = NodeClassifier([SAGE(), SAGE()])
    """

    uses_root = True

    def call(self, h: Tensor, edges: Edges) -> Tensor:
        return edges.sum(h) / nonzero(edges.degree)[:, None]


@register
class ARMA(Operation):
    """`D^-1/2 A D^-1/2 h + X V`: one stack of one step (Bianchi et al., 1901.01343).

    Example:
        >>> from kerasgraph.search import NodeClassifier
        >>> model = NodeClassifier([ARMA(), ARMA()])
    """

    uses_root = True

    def call(self, h: Tensor, edges: Edges) -> Tensor:
        return edges.sum(h, edges.normalized(edges.degree))


@register
class GIN(Operation):
    """`relu((1 + epsilon) h + A h + b) U` (Xu et al., 1810.00826).

    Example:
        >>> from kerasgraph.search import NodeClassifier
        >>> model = NodeClassifier([GIN(), GIN()])
    """

    def build(self, input_shape: Shape) -> None:
        units = input_shape[-1]
        self.epsilon = self.add_weight(shape=(), initializer="zeros", name="epsilon")
        self.bias = self.add_weight(shape=(units,), initializer="zeros", name="bias")
        self.kernel = self.add_weight(shape=(units, units), name="kernel")

    def call(self, h: Tensor, edges: Edges) -> Tensor:
        return ops.matmul(ops.relu((1 + self.epsilon) * h + edges.sum(h) + self.bias), self.kernel)


@register
class GAT(Operation):
    """A mean over a node and its neighbours, by attention (Velickovic et al., 1710.10903).

    The share of `j` at `i` is proportional to `A_ij exp(leaky_relu(a . h_j + b . h_i))`.

    Args:
        heads: Their greatest common divisor with the units is used, so any width will do.
        dropout: Of the shares.

    Example:
        >>> from kerasgraph.search import NodeClassifier
        >>> model = NodeClassifier([GAT(heads=8), GAT(heads=1)])
    """

    def __init__(self, heads: int = 1, dropout: float = 0.0, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.heads, self.dropout = heads, dropout
        self.drop = keras.layers.Dropout(dropout, dtype=self.dtype_policy)

    def build(self, input_shape: Shape) -> None:
        self.source_kernel = self.add_weight(shape=input_shape[-1:], name="source_kernel")
        self.target_kernel = self.add_weight(shape=input_shape[-1:], name="target_kernel")

    def call(self, h: Tensor, edges: Edges, training: bool | None = None) -> Tensor:
        units = h.shape[-1]
        heads = math.gcd(self.heads, units)
        h = ops.reshape(h, (-1, heads, units // heads))
        sent, taken = (
            ops.sum(h * ops.reshape(kernel, (heads, -1)), -1)
            for kernel in (self.source_kernel, self.target_kernel)
        )
        own = ops.leaky_relu(sent + taken, 0.2)
        scores = ops.leaky_relu(edges.at_sources(sent) + edges.at_targets(taken), 0.2)
        # A node's own score is the reference, so no sum is below 1 and no maximum is needed.
        odds = ops.exp(ops.minimum(scores - edges.at_targets(own), 30.0)) * edges.weight[:, None]
        own_share = 1 / (1 + edges.collect(odds))
        shares = self.drop(odds * edges.at_targets(own_share), training=training)
        mean = edges.sum(h, shares) + h * self.drop(own_share, training=training)[..., None]
        return ops.reshape(mean, (-1, units))

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "heads": self.heads, "dropout": self.dropout}


@register
class APPNP(Operation):
    """`z <- (1 - restart) S z + restart h`, `steps` times (Gasteiger et al., 1810.05997).

    `S` is GCN's matrix. It is offered to the last layer only, where rows are narrow.

    Example:
        >>> from kerasgraph.search import NodeClassifier
        >>> model = NodeClassifier([Linear(), APPNP(steps=5)])
    """

    output_only = True

    def __init__(self, steps: int = 10, restart: float = 0.1, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.steps, self.restart = steps, restart

    def call(self, h: Tensor, edges: Edges) -> Tensor:
        weight, z = edges.normalized(edges.degree + 1), h
        for _ in range(self.steps):
            z = (1 - self.restart) * _smooth(z, edges, weight) + self.restart * h
        return z

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "steps": self.steps, "restart": self.restart}


def _smooth(h: Tensor, edges: Edges, weight: Tensor) -> Tensor:
    return edges.sum(h, weight) + h / (edges.degree + 1)[:, None]


OPERATIONS = {
    kind.__name__.lower(): kind for kind in (GCN, GAT, SAGE, GIN, ARMA, Linear, APPNP, Skip)
}


def new_operation(given: Any) -> Operation:
    """A fresh operation from a name, a subclass, an instance or a stored configuration."""
    if isinstance(given, str):
        given = OPERATIONS[check_choice("operations", given.lower(), tuple(OPERATIONS))]
    if isinstance(given, type) and issubclass(given, Operation):
        return given()
    if isinstance(given, Operation):
        return type(given).from_config(given.get_config())
    if hasattr(given, "items"):
        return new_operation(keras.saving.deserialize_keras_object(dict(given)))
    raise ValueError(
        f"An operation is a name or a kerasgraph.search.Operation. Received: {given!r}."
    )
