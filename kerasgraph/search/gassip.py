"""The search, as a model whose train step runs it."""

import itertools
from collections.abc import Sequence
from typing import Any

import keras
import numpy as np
from keras import ops

from kerasgraph import backend
from kerasgraph.data import NodeGraph
from kerasgraph.layers.common import Tensor, check_choice, register
from kerasgraph.optimizers import SharpnessAwareStep
from kerasgraph.optimizers.base import check_count
from kerasgraph.search import curriculum, pruning
from kerasgraph.search.classifier import NodeClassifier
from kerasgraph.search.edges import Edges
from kerasgraph.search.network import (
    NodeNetwork,
    WholeGraph,
    check_amount,
    check_fraction,
    count_nodes,
)
from kerasgraph.search.operations import OPERATIONS, Operation, Skip

WARMUP = 40
_FIRST_EDGE_SCORE = 2.0
_ADAM_BETAS = (0.5, 0.999)  # of the architecture weights


@register
class GASSIP(SharpnessAwareStep, NodeNetwork):
    """A search for a small network and a sparser graph, after Xie et al. (2406.16357).

    Each epoch of `fit` updates the weights and their masks on the training nodes, with the
    compiled optimizer; then the architecture on the validation nodes; then the edges' scores on
    pseudo-labels. The logs gain `val_loss` and `val_accuracy`, and with an edge mask
    `structure_loss` and `edge_mask`, its mean. No test label is read.

    Args:
        operations: The candidates: names, or your own `Operation`s. By default `gcn`, `gat`,
            `sage`, `gin`, `arma`, `linear`, `appnp` for the last layer and `skip` for middle ones.
        hidden_dim: The width before pruning.
        num_layers: From 2 up. With `skip`, the most layers.
        edge_sparsity: The share of edges that `derive` removes. With 0 there is no edge mask.
        weight_sparsity: The share of parameters that it removes. With 0, no weight mask.
        pruning: `"structured"` removes whole units, so that matrices shrink. `"unstructured"`,
            the paper's, sets single weights to zero.
        curriculum: Whether harder nodes weigh more in the edges' loss.
        top_k: How many architectures judge the edges.
        warmup: The first epochs, which train only the weights.
        architecture_rate: The learning rate of the architecture weights.
        edge_rate: That of the edges' scores.
        entropy_weight: Of the edge mask's entropy; the paper's beta.
        label_weight: Of the neighbours' differing labels in the node view; its lambda 1.
        node_view_weight: Of the node view in an edge's difficulty; its lambda 2.
        dropout: As in `NodeClassifier`, like `l2`, `consistency` and `normalization`.

    Example:
        >>> graph = NodeGraph(np.eye(4), [(0, 1), (1, 2), (2, 3)], [0, 0, 1, 1], [0, 3], [1, 2])
        >>> search = GASSIP(["gcn", "linear"], edge_sparsity=0.3)
        >>> _ = search.fit(graph, epochs=2, verbose=0)
        >>> model, sparser = search.derive()
        >>> model.predict(sparser, verbose=0).shape, sparser.num_edges
        ((4, 2), 2)
    """

    def __init__(
        self,
        operations: Sequence[Any] = tuple(OPERATIONS),
        hidden_dim: int = 64,
        num_layers: int = 2,
        edge_sparsity: float = 0.1,
        weight_sparsity: float = 0.5,
        pruning: str = "structured",
        curriculum: bool = True,
        top_k: int = 2,
        warmup: int = WARMUP,
        architecture_rate: float = 0.05,
        edge_rate: float = 0.01,
        entropy_weight: float = 1e-3,
        label_weight: float = 1.0,
        node_view_weight: float = 1.0,
        dropout: float = 0.5,
        l2: float = 5e-4,
        consistency: float = 1.0,
        normalization: str = "auto",
        **kwargs: Any,
    ) -> None:
        others = ("self", "operations", "kwargs", "__class__", "others")
        arguments = {name: value for name, value in locals().items() if name not in others}
        if isinstance(operations, NodeGraph | str):
            raise ValueError("The first argument is a list of operations. The graph goes to `fit`.")
        super().__init__(operations, arguments, **kwargs)
        self.graph: NodeGraph | None = None  # the last that it was fitted on

    def check_arguments(self) -> None:
        given = self.arguments
        check_choice("pruning", given["pruning"], ("structured", "unstructured"))
        for name in ("edge_sparsity", "weight_sparsity"):
            check_fraction(name, given[name])
        for name in ("hidden_dim", "num_layers", "top_k"):
            check_count(name, given[name])
        for name, value in given.items():
            if name == "warmup" or name.endswith(("_rate", "_weight")):
                check_amount(name, value)
        names = [operation.name for operation in self.templates]
        if given["num_layers"] < 2 or not all(self.plan()[0]) or len(set(names)) < len(names):
            raise ValueError(
                "The search needs two or more layers, a candidate for each, and a different name "
                f"for each operation. Received: num_layers={given['num_layers']} and {names}."
            )

    def plan(self) -> tuple[list[list[Operation]], list[int], str | None]:
        last = self.arguments["num_layers"] - 1

        def suits(operation: Operation, n: int) -> bool:
            if isinstance(operation, Skip):
                return 0 < n < last
            return n == last or not operation.output_only

        candidates = [[x for x in self.templates if suits(x, n)] for n in range(last + 1)]
        masks = "units" if self.arguments["pruning"] == "structured" else "weights"
        widths = [self.arguments["hidden_dim"]] * last
        return candidates, widths, masks if self.arguments["weight_sparsity"] else None

    def describe(self, graph: NodeGraph) -> dict[str, Any]:
        if not graph.num_edges:
            raise ValueError("The graph has no edge between two nodes, so there is none to search.")
        return {**super().describe(graph), "num_edges": graph.num_edges, "digest": graph.digest}

    def make_weights(self, problem: dict[str, Any]) -> None:
        super().make_weights(problem)

        def state(name: str, shape: tuple[int, ...], value: float = 0.0) -> keras.Variable:
            start = keras.initializers.Constant(value)
            return self.add_weight(shape=shape, initializer=start, trainable=False, name=name)

        # These have updates of their own, so the compiled optimizer must not see them.
        size = sum(len(layer.candidates) for layer in self.stack) + 1  # and a log temperature
        # A `.keras` file holds no generator's state, so architectures are drawn by these numbers
        # in [0, 1), one for each layer, which move on by an irrational step each epoch.
        self.draws = self.add_weight(
            shape=(len(self.stack),),
            initializer=keras.initializers.RandomUniform(0, 1),
            trainable=False,
            name="draws",
        )
        self.alpha = state("alpha", (size,))
        self.alpha_moments = state("alpha_moments", (2, size))
        self.epochs_done = state("epochs_done", ())
        if self.arguments["edge_sparsity"]:
            self.edge_scores = state("edge_scores", (problem["num_edges"],), _FIRST_EDGE_SCORE)
            self.threshold = state("threshold", ())
            self.disagreement = state("disagreement", (problem["num_edges"],))

    def mixtures(self, alpha: Tensor = None) -> list[Tensor]:
        alpha = ops.convert_to_tensor(self.alpha) if alpha is None else alpha
        ends = [0, *itertools.accumulate(len(layer.candidates) for layer in self.stack)]
        return [ops.softmax(alpha[start:end]) for start, end in itertools.pairwise(ends)]

    def choices(self, training: bool | None = False) -> tuple[Any, Tensor]:
        mixtures, masked = self.mixtures(), self.arguments["edge_sparsity"]
        if training:  # one architecture at a time, so that each candidate learns to work alone
            mixtures = [_drawn(mixture, self.draws[n]) for n, mixture in enumerate(mixtures)]
        return mixtures, ops.sigmoid(self.edge_scores - self.threshold) if masked else None

    @property
    def probabilities(self) -> list[dict[str, float]]:
        """For each layer, each candidate's share."""
        self.build()
        shares = [ops.convert_to_numpy(mixture).tolist() for mixture in self.mixtures()]
        names = [[operation.name for operation in layer.candidates] for layer in self.stack]
        return [dict(zip(*pair, strict=True)) for pair in zip(names, shares, strict=True)]

    @property
    def edge_mask(self) -> np.ndarray:
        """From 0 to 1 for each of the graph's edges, in their order."""
        self.build()
        mask = self.choices()[1]
        return np.ones(self.problem["num_edges"]) if mask is None else ops.convert_to_numpy(mask)

    def inputs_of(self, graph: NodeGraph, nodes: np.ndarray | None = None) -> dict[str, np.ndarray]:
        inputs = super().inputs_of(graph, nodes)
        if graph.digest != self.problem["digest"]:
            raise ValueError(
                f"This search has a score for each of the {self.problem['num_edges']} edges that "
                "it began with, and this graph has other edges. Start a new search, or `derive()`."
            )
        return inputs

    def batch(self, graph: NodeGraph, part: str) -> WholeGraph:
        inputs, labels = super().batch(graph, part).item
        if part == "train":
            self.graph = graph
            inputs["val_nodes"] = graph.part("val")
            inputs["val_labels"] = super().batch(graph, "val").item[1]
        return WholeGraph(inputs, labels)

    def train_step(self, *args: Any) -> Any:
        return backend.extend_step(self, super().train_step(*args), self._search_step, args[-1])

    def _search_step(self, data: Any) -> dict[str, Tensor]:
        inputs, labels = data[:2]
        count = self.epochs_done + 1 - self.arguments["warmup"]  # of updates, with this one
        self.epochs_done.assign(self.epochs_done + 1)
        strides = 2 ** np.linspace(0, 1, len(self.stack) + 2, dtype="float32")[1:-1]
        self.draws.assign(ops.mod(self.draws + strides, 1.0))
        logits = self.logits(inputs, *self.choices())
        on_val = ops.take(logits, inputs["val_nodes"], axis=0)
        right = ops.equal(ops.argmax(on_val, -1), inputs["val_labels"])
        logs = {
            "val_loss": self._update_architecture(inputs, count),
            "val_accuracy": ops.mean(ops.cast(right, "float32")),
        }
        if self.arguments["edge_sparsity"]:
            logs["structure_loss"] = self._update_edges(inputs, labels, logits, count > 0)
            logs["edge_mask"] = ops.mean(self.choices()[1])
        return logs

    def _update_architecture(self, inputs: dict[str, Tensor], count: Tensor) -> Tensor:
        """One step of Adam on the validation loss."""
        edge_weights = self.choices()[1]

        def loss_at(alpha: Tensor) -> Tensor:
            logits = self.logits(inputs, self.mixtures(alpha), edge_weights)
            # Without the temperature, a candidate would win by making larger logits.
            on_val = ops.take(logits, inputs["val_nodes"], axis=0) * ops.exp(alpha[-1])
            return ops.mean(_cross_entropy(inputs["val_labels"], on_val))

        loss, gradient = backend.value_and_gradient(loss_at, backend.read(self.alpha))
        gradient = gradient * ops.cast(count > 0, "float32")
        betas = ops.array(_ADAM_BETAS, "float32")[:, None]
        moments = betas * self.alpha_moments + (1 - betas) * ops.stack([gradient, gradient**2])
        mean, square = ops.unstack(moments / (1 - betas ** ops.maximum(count, 1.0)))
        step = self.arguments["architecture_rate"] * mean / (ops.sqrt(square) + 1e-8)
        self.alpha_moments.assign(moments)
        self.alpha.assign(self.alpha - step)
        return loss

    def _update_edges(
        self, inputs: dict[str, Tensor], labels: Tensor, logits: Tensor, active: Tensor
    ) -> Tensor:
        """One step on the loss of the likeliest architectures, against the supernet's labels."""
        given, count = self.arguments, count_nodes(inputs)
        known = ops.segment_sum(ops.cast(labels, "int32") + 1, inputs["nodes"], count) - 1
        pseudo_labels = ops.where(known >= 0, known, ops.argmax(logits, -1))
        weights = 1 / ops.cast(count, "float32")
        if given["curriculum"]:
            edges = Edges.undirected(inputs["edges"], ops.ones(self.edge_scores.shape), count)
            weights = curriculum.node_weights(
                ops.softmax(logits),
                pseudo_labels,
                backend.read(self.disagreement),
                edges,
                given["label_weight"],
                given["node_view_weight"],
            )
        losses, gradients = [], []
        for mixtures in curriculum.likeliest(self.mixtures(), given["top_k"]):

            def loss_at(scores: Tensor, mixtures: list[Tensor] = mixtures) -> Tensor:
                outputs = self.logits(inputs, mixtures, ops.sigmoid(scores))
                fit = ops.sum(weights * _cross_entropy(pseudo_labels, outputs))
                return fit + given["entropy_weight"] * curriculum.mask_entropy(scores)

            loss, gradient = backend.value_and_gradient(loss_at, self.edge_scores - self.threshold)
            losses.append(loss)
            gradients.append(gradient)
        step, spread = curriculum.combine(gradients)
        active = ops.cast(active, "float32")
        rate = given["edge_rate"] * active
        self.edge_scores.assign(self.edge_scores - rate * step)
        self.threshold.assign(self.threshold + rate * ops.sum(sum(gradients)) / len(gradients))
        self.disagreement.assign(active * spread)
        return sum(losses) / len(losses)

    def derive(
        self,
        graph: NodeGraph | None = None,
        edge_sparsity: float | None = None,
        weight_sparsity: float | None = None,
        rank: int = 0,
    ) -> tuple[NodeClassifier, NodeGraph]:
        """The likeliest architecture, pruned, and the graph without its lowest-scored edges.

        The model has the supernet's weights. `retrain` trains a copy from new ones.

        Args:
            graph: The graph that was searched. Needed only after loading a saved search.
            edge_sparsity: Another share than the search's own, like `weight_sparsity`.
            rank: 1 for the second likeliest architecture, and so on.
        """
        graph = graph or self.graph
        if graph is None:
            raise ValueError("Call `fit(graph)` first, or after loading a search, `derive(graph)`.")
        self.inputs_of(graph)
        shares = {"edge_sparsity": edge_sparsity, "weight_sparsity": weight_sparsity}
        for name, share in shares.items():
            shares[name] = self.arguments[name] if share is None else share
            check_fraction(name, shares[name])
            if shares[name] and not self.arguments[name]:
                raise ValueError(f"The search had {name}=0, so it learned no mask to prune by.")
        if not all(np.isfinite(weight).all() for weight in self.get_weights()):
            raise FloatingPointError("The search diverged. Try a lower learning rate.")
        ranked = curriculum.likeliest(self.mixtures(), check_count("rank + 1", rank + 1))
        if rank >= len(ranked):
            raise ValueError(f"There are {len(ranked)} architectures. Received: rank={rank}.")
        picks = [int(ops.argmax(hot)) for hot in ranked[rank]]
        if shares["edge_sparsity"]:
            kept = pruning.highest(self.edge_scores.numpy(), shares["edge_sparsity"])
            graph = graph.with_edges(graph.edges[kept])
        return pruning.derive_model(self, picks, shares["weight_sparsity"] or 0.0), graph


def _drawn(mixture: Tensor, draw: Tensor) -> Tensor:
    """One-hot, for the candidate whose part of [0, 1) holds `draw`."""
    passed = ops.cast(ops.cumsum(mixture)[:-1] <= draw, "int32")
    return ops.one_hot(ops.sum(passed), mixture.shape[0], dtype="float32")


def _cross_entropy(labels: Tensor, logits: Tensor) -> Tensor:
    hot = ops.one_hot(labels, logits.shape[-1], dtype="float32")
    return -ops.sum(hot * ops.log_softmax(logits), -1)
