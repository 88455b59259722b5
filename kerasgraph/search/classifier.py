"""The plain network that a search derives."""

import math
from collections.abc import Sequence
from typing import Any

from kerasgraph.layers.common import register
from kerasgraph.optimizers.base import check_count
from kerasgraph.search.network import NodeNetwork
from kerasgraph.search.operations import Operation, Skip


@register
class NodeClassifier(NodeNetwork):
    """A stack of one operation a layer, with ReLU between, that classifies a graph's nodes.

    `fit`, `evaluate`, `predict` and `accuracy` take a `NodeGraph`. It has Keras's own train step,
    and works on any graph with the same features.

    Args:
        operations: A name or an `Operation` for each layer.
        widths: The units of each layer but the last, or one number for all.
        dropout: On each layer's inputs.
        l2: The penalty is half of this times the kernels' sum of squares.
        consistency: The weight of a loss on all nodes: the squared distance from the predictions
            under dropout to those without it, sharpened. It reads no label.
        normalization: Of the features: `"rows"` to a sum of 1, `"columns"` to a mean of 0 and a
            deviation of 1, or `"none"`. `"auto"` takes columns for dense features, and rows for
            sparse ones that are never negative.
        masked: Whether it stores masks that hold some weights at zero.

    Example:
        >>> from kerasgraph.data import NodeGraph
        >>> graph = NodeGraph([[0], [1], [1]], [(1, 2)], [0, 1, 1], train=[0, 1], val=[2])
        >>> model = NodeClassifier(["gcn", "gcn"], widths=16)
        >>> _ = model.fit(graph, epochs=2, verbose=0)
        >>> model.predict(graph, verbose=0).shape
        (3, 2)
    """

    def __init__(
        self,
        operations: Sequence[Any],
        widths: Sequence[int] | int = 64,
        dropout: float = 0.5,
        l2: float = 5e-4,
        consistency: float = 1.0,
        normalization: str = "auto",
        masked: bool = False,
        **kwargs: Any,
    ) -> None:
        arguments = {
            "widths": [widths] * (len(operations) - 1) if isinstance(widths, int) else widths,
            "dropout": dropout,
            "l2": l2,
            "consistency": consistency,
            "normalization": normalization,
            "masked": masked,
        }
        super().__init__(operations, arguments, **kwargs)

    def check_arguments(self) -> None:
        widths = [check_count("widths", width) for width in self.arguments["widths"]]
        if len(widths) != len(self.templates) - 1:
            raise ValueError(
                "Expected a width for each operation but the last. "
                f"Received: {len(self.templates)} operation(s) and widths={widths}."
            )
        if any(isinstance(operation, Skip) for operation in self.templates):
            raise ValueError("`skip` is a choice for the search. Here, leave the layer out.")

    def plan(self) -> tuple[list[list[Operation]], list[int], str | None]:
        masks = "fixed" if self.arguments["masked"] else None
        return [[operation] for operation in self.templates], list(self.arguments["widths"]), masks

    @property
    def architecture(self) -> list[str]:
        """The name of each layer's operation."""
        return [operation.name for operation in self.templates]

    @property
    def num_parameters(self) -> int:
        """The numbers that it stores, zeros included. The bits of fixed masks are not counted."""
        return sum(math.prod(weight.shape) for weight in self.weights if weight.dtype != "bool")

    def fresh(self) -> "NodeClassifier":
        """A model of this configuration, with new initial weights and the same statistics."""
        config = {**self.get_config(), "operations": self.templates}
        model: NodeClassifier = self.from_config(config)
        if self.problem is not None:
            model.features.set_weights(self.features.get_weights())
            if self.arguments["masked"]:
                for new, old in zip(model.stack, self.stack, strict=True):
                    new.kept.assign(old.kept)
                    new.kernel.assign(new.masked_kernel())
        return model
