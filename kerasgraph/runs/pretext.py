"""What pretraining predicts: its labels, its batches, and the heads that are thrown away after."""

import math
from collections.abc import Sequence
from typing import Any

import keras
import numpy as np

from kerasgraph import backend, losses
from kerasgraph.data import GraphDataset
from kerasgraph.data.descriptors import (
    ATOM_PROPERTIES,
    FINGERPRINT_BITS,
    MOST_DEVIATIONS,
    Descriptions,
    descriptor_functions,
    robust_moments,
)
from kerasgraph.data.featurizer import ATOM_VOCAB_SIZES
from kerasgraph.models.backbone import GraphBackbone

OBJECTIVES = {"descriptors": 1.0, "fingerprint": 4.0, "atoms": 0.5, "masked": 0.5}
"""Each objective's weight. They bring the losses of an untrained model to one order."""

ROUND_STEPS = 1000
"""The most steps between two checkpoints."""

MASKED_SHARE = 0.15


def robustly_scaled(values: np.ndarray) -> np.ndarray:
    """Standardise each column by its middle 98%, and clip it. A constant one becomes NaN."""
    mean, deviation = (moment.astype(np.float32) for moment in robust_moments(values))
    with np.errstate(over="ignore"):
        deviations = (values - mean) / deviation
    return np.asarray(np.clip(deviations, -MOST_DEVIATIONS, MOST_DEVIATIONS), np.float16)


class Labels:
    """The scaled descriptions of a dataset that has no invalid row."""

    def __init__(self, dataset: GraphDataset, descriptions: Descriptions) -> None:
        self.descriptors = robustly_scaled(descriptions.descriptors)
        self.fingerprints = descriptions.fingerprints
        self._atoms = robustly_scaled(descriptions.atoms)
        self._starts = np.cumsum([0, *(graph.num_nodes for graph in dataset.graphs if graph)])

    def atoms(self, rows: np.ndarray) -> np.ndarray:
        return np.concatenate([self._atoms[self._starts[i] : self._starts[i + 1]] for i in rows])


class PretextBatches(keras.utils.PyDataset):
    """Some rows of a dataset with their labels, which are NaN for padding.

    An epoch is cut into `rounds` of equal length, and Keras sees one round as its epoch.
    """

    def __init__(
        self,
        backbone: GraphBackbone,
        dataset: GraphDataset,
        rows: np.ndarray,
        labels: Labels,
        objectives: Sequence[str],
        most_steps: float = math.inf,
    ) -> None:
        super().__init__()
        self._batches = backbone.batches(dataset.subset(rows))
        self._rows, self._labels, self._objectives = rows, labels, objectives
        self._seed, self._round = dataset.seed, 0
        self.rounds = max(1, math.ceil(len(self._batches) / most_steps))

    def start_round(self, number: int) -> None:
        """A round's batches and masks depend on its number and the dataset's seed alone."""
        self._round = number
        self._batches.shuffle([self._seed, number // self.rounds])

    def __len__(self) -> int:
        return math.ceil(len(self._batches) / self.rounds)

    def __getitem__(self, step: int) -> tuple[dict[str, np.ndarray], dict[str, np.ndarray]]:
        index = (self._round % self.rounds * len(self) + step) % len(self._batches)
        inputs = self._batches[index][0]
        rows = self._rows[[row for row, _, _ in self._batches.placements(index)]]
        graphs, nodes = inputs["graph_mask"].ravel(), inputs["padding_mask"]
        labels = {
            "descriptors": _placed(self._labels.descriptors[rows], graphs),
            "fingerprint": _placed(np.unpackbits(self._labels.fingerprints[rows], 1), graphs),
            "atoms": _placed(self._labels.atoms(rows), nodes),
        }
        if "masked" in self._objectives:
            chance = np.random.default_rng([self._seed, self._round, step]).random(nodes.shape)
            hidden = nodes & (chance < MASKED_SHARE)
            labels["masked"] = _placed(inputs["node_features"][hidden][:, :1], hidden)
            inputs["node_features"][hidden] = np.array(ATOM_VOCAB_SIZES) - 1  # "other" in each
        return inputs, {name: labels[name] for name in self._objectives}


def _placed(values: np.ndarray, where: np.ndarray) -> np.ndarray:
    array = np.full((*where.shape, values.shape[-1]), np.nan, np.float32)
    array[where] = values
    return array


def pretext_model(
    backbone: GraphBackbone, objectives: Sequence[str], optimizer: keras.Optimizer
) -> keras.Model:
    """The backbone with an output for each objective, compiled."""
    states = backbone(backbone.input)
    graphs = keras.layers.Dense(4 * backbone.hidden_dim, "gelu")(states["graph_output"])
    nodes, squares = states["node_output"], losses.MaskedMeanSquaredError
    heads: dict[str, tuple[Any, int, keras.Loss]] = {
        "descriptors": (graphs, len(descriptor_functions()), squares()),
        "fingerprint": (graphs, FINGERPRINT_BITS, losses.MaskedBinaryCrossentropy(True)),
        "atoms": (nodes, len(ATOM_PROPERTIES), squares()),
        "masked": (nodes, ATOM_VOCAB_SIZES[0], losses.MaskedSparseCategoricalCrossentropy(True)),
    }
    outputs = {}
    for name in objectives:
        state, width, _ = heads[name]
        bias = keras.initializers.Constant(-3.0 * (name == "fingerprint"))  # few bits are set
        outputs[name] = keras.layers.Dense(width, bias_initializer=bias, name=name)(state)
    model = keras.Model(backbone.input, outputs)
    model.compile(
        optimizer,
        {name: heads[name][2] for name in objectives},
        loss_weights={name: OBJECTIVES[name] for name in objectives},
        jit_compile=backend.SUPPORTS_XLA,
    )
    return model
