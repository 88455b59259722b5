"""Training derived networks from new weights, and choosing among them."""

import math
from typing import Any, NamedTuple

import keras

from kerasgraph.data import NodeGraph
from kerasgraph.optimizers.base import check_count
from kerasgraph.search.classifier import NodeClassifier
from kerasgraph.search.gassip import GASSIP

RETRAIN_EPOCHS = 400
FINALISTS = 4


class Finalist(NamedTuple):
    """A retrained model, the graph that it was trained on, and its `rank` in `derive`."""

    model: NodeClassifier
    graph: NodeGraph
    val_accuracy: float
    rank: int


def retrain(
    model: NodeClassifier,
    graph: NodeGraph,
    seed: int = 0,
    epochs: int = RETRAIN_EPOCHS,
    patience: int = 100,
    **options: Any,
) -> NodeClassifier:
    """A copy of `model`, trained from new weights and kept at its best validation accuracy.

    Args:
        model: It is left as it is.
        graph: Its training and validation nodes are used.
        seed: Given to `keras.utils.set_random_seed`.
        epochs: The most steps of Adam.
        patience: Stop after so many without a better validation accuracy.
        **options: For `fit`, such as `callbacks` and `verbose`. The copy's `history` has the logs.

    Example:
        >>> graph = NodeGraph([[0], [1], [1]], [(1, 2)], [0, 1, 1], train=[0, 1], val=[2])
        >>> retrain(NodeClassifier(["linear"]), graph, epochs=2).architecture
        ['linear']
    """
    keras.utils.set_random_seed(seed)
    result = model.fresh()
    best = keras.callbacks.EarlyStopping(
        "val_accuracy", patience=patience, mode="max", restore_best_weights=True
    )
    options = {"verbose": 0, **options, "callbacks": [best, *options.get("callbacks", [])]}
    result.fit(graph, validation_data=graph, epochs=epochs, **options)
    return result


def retrain_finalists(
    search: GASSIP, graph: NodeGraph | None = None, count: int = FINALISTS, **options: Any
) -> list[Finalist]:
    """`retrain` the `count` likeliest architectures. The best on the validation nodes is first.

    A candidate can earn its share by complementing the others in a mixture, so the likeliest
    architecture is not always the best alone.

    Args:
        graph: As for `GASSIP.derive`.
        **options: For `retrain`.

    Example:
        >>> model, sparser, *_ = retrain_finalists(search)[0]  # doctest: +SKIP
    """
    total, finalists = math.prod(map(len, search.probabilities)), []
    for rank in range(min(check_count("count", count), total)):
        derived, sparser = search.derive(graph, rank=rank)
        model = retrain(derived, sparser, **options)
        finalists.append(Finalist(model, sparser, model.accuracy(sparser, "val"), rank))
    return sorted(finalists, key=lambda finalist: -finalist.val_accuracy)
