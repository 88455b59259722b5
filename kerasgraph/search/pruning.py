"""From a supernet's soft choices to a plain network."""

import bisect
import math
import warnings
from typing import Any, NamedTuple

import numpy as np
from keras import ops

from kerasgraph.search.classifier import NodeClassifier
from kerasgraph.search.graph_layer import GraphLayer
from kerasgraph.search.operations import Operation, Skip

_SHARED_ARGUMENTS = ("dropout", "l2", "consistency", "normalization")
_SHARED_SIZES = ("num_features", "class_names", "normalization")


class Choice(NamedTuple):
    """A layer of the supernet, and one of its candidates."""

    layer: GraphLayer
    operation: Operation

    def own(self, array: Any) -> np.ndarray:
        """The columns that this operation reads, of an array shaped like the kernel."""
        return np.asarray(ops.convert_to_numpy(array))[
            :, : self.layer.units * (1 + self.operation.uses_root)
        ]


def highest(scores: np.ndarray, sparsity: Any) -> np.ndarray:
    """Which scores stay when that share, rounded up, goes from the bottom."""
    kept = np.ones(len(scores), bool)
    kept[np.argsort(scores, kind="stable")[: math.ceil(round(sparsity * len(scores), 6))]] = False
    return kept


def derive_model(search: Any, chosen: list[int], sparsity: float) -> NodeClassifier:
    """One candidate of each layer, less that share of its parameters, with its weights."""
    picks = [
        Choice(layer, layer.candidates[n]) for layer, n in zip(search.stack, chosen, strict=True)
    ]
    picks = [pick for pick in picks if not isinstance(pick.operation, Skip)]
    unstructured = bool(sparsity) and search.arguments["pruning"] == "unstructured"

    def network(units: list[np.ndarray]) -> NodeClassifier:
        return NodeClassifier(
            [pick.operation for pick in picks],
            [len(kept) for kept in units[:-1]],
            **{name: search.arguments[name] for name in _SHARED_ARGUMENTS},
            masked=unstructured,
            problem={name: search.problem[name] for name in _SHARED_SIZES},
        )

    units = [np.arange(pick.layer.units) for pick in picks]
    if sparsity and not unstructured:
        units = _fewer_units(picks, units, network, sparsity)
    model = network(units)
    model.features.set_weights(search.features.get_weights())
    _inherit(model, picks, units)
    if unstructured:
        _zero_weights(model, picks, sparsity)
    return model


def _fewer_units(
    picks: list[Choice], units: list[np.ndarray], network: Any, sparsity: float
) -> list[np.ndarray]:
    """Drop the lowest-scored units of all hidden layers, as few as meet the sparsity."""
    scores = np.stack([pick.layer.scores.numpy() for pick in picks[:-1]])
    scores[np.arange(len(scores)), scores.argmax(1)] = np.inf  # each layer keeps its best
    ranks = scores.ravel().argsort(kind="stable").argsort().reshape(scores.shape)

    def without(count: int) -> list[np.ndarray]:
        return [*(np.flatnonzero(row >= count) for row in ranks), units[-1]]

    budget, most = (1 - sparsity) * network(units).num_parameters, scores.size - len(scores)
    count = bisect.bisect_left(
        range(most + 1), True, key=lambda n: network(without(n)).num_parameters <= budget
    )
    if count > most:
        warnings.warn(
            f"weight_sparsity={sparsity} is out of reach: each hidden layer keeps one unit.",
            stacklevel=4,
        )
    return without(min(count, most))


def _inherit(model: NodeClassifier, picks: list[Choice], units: list[np.ndarray]) -> None:
    rows: Any = slice(None)
    scale: Any = 1.0  # the soft mask of the layer below, which moves into this layer's kernel
    for new, pick, kept in zip(model.stack, picks, units, strict=True):
        old = pick.layer
        columns = np.concatenate([kept + n * old.units for n in range(new.projections)])
        new.kernel.assign((scale * pick.own(old.masked_kernel()))[rows][:, columns])
        new.bias.assign(old.bias.numpy()[kept])
        for target, value in zip(
            new.candidates[0].weights, pick.operation.get_weights(), strict=True
        ):
            for axis in np.flatnonzero(np.not_equal(value.shape, tuple(target.shape))):
                value = value.take(kept, axis)
            target.assign(value)
        rows, scale = kept, 1.0
        if old.masks == "units":
            scale = ops.convert_to_numpy(ops.sigmoid(old.scores))[:, None]


def _zero_weights(model: NodeClassifier, picks: list[Choice], sparsity: float) -> None:
    scores = [pick.own(pick.layer.scores) for pick in picks]
    kept = highest(np.concatenate([part.ravel() for part in scores]), sparsity)
    parts = np.split(kept, np.cumsum([part.size for part in scores])[:-1])
    for layer, part in zip(model.stack, parts, strict=True):
        layer.kept.assign(part.reshape(layer.kernel.shape))
        layer.kernel.assign(layer.masked_kernel())
