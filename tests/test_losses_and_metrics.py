import keras
import numpy as np
import pytest
from helpers import assert_close
from sklearn import metrics as sk

import kerasgraph as kg

pytestmark = pytest.mark.contract

RNG = np.random.default_rng(0)
P = RNG.dirichlet(np.ones(3), 200).astype("float32")
Y = np.where(RNG.random((200, 3)) < 0.3, np.nan, RNG.random((200, 3)) < P).astype("float32")
WEIGHT = RNG.random(200).astype("float32")
KNOWN = ~np.isnan(Y)
CLASSES = np.where(KNOWN[:, :1], RNG.integers(0, 3, (200, 1)), np.nan).astype("float32")


@pytest.mark.parametrize(
    ("loss", "each"),
    [
        (kg.losses.MaskedMeanSquaredError(), (Y - P) ** 2),
        (kg.losses.MaskedMeanAbsoluteError(), np.abs(Y - P)),
        (kg.losses.MaskedBinaryCrossentropy(), -Y * np.log(P) - (1 - Y) * np.log(1 - P)),
        (kg.losses.MaskedBinaryCrossentropy(from_logits=True), np.log1p(np.exp(P)) - Y * P),
    ],
)
def test_losses_are_means_over_known_labels(loss, each):
    loss = keras.losses.deserialize(keras.losses.serialize(loss))
    assert_close(loss(Y, P), np.nanmean(each))
    assert_close(loss(Y, P, WEIGHT), np.nanmean(each * WEIGHT[:, None]))
    assert float(loss(np.full_like(Y, np.nan), P)) == 0


def test_class_numbers():
    known = KNOWN[:, 0]
    loss = kg.losses.MaskedSparseCategoricalCrossentropy()(CLASSES, P)
    assert_close(loss, sk.log_loss(CLASSES[known], P[known]))
    accuracy = kg.metrics.MaskedAccuracy()(CLASSES, P)
    assert_close(accuracy, sk.accuracy_score(CLASSES[known], P[known].argmax(1)))


def auc(task):
    known = KNOWN[:, task]
    return sk.roc_auc_score(Y[known, task], P[known, task])


@pytest.mark.parametrize(
    ("metric", "expected"),
    [
        (kg.metrics.MaskedRootMeanSquaredError(), sk.root_mean_squared_error(Y[KNOWN], P[KNOWN])),
        (kg.metrics.MaskedMeanAbsoluteError(), sk.mean_absolute_error(Y[KNOWN], P[KNOWN])),
        (kg.metrics.MaskedAccuracy(), sk.accuracy_score(Y[KNOWN], P[KNOWN] > 0.5)),
        (kg.metrics.MaskedAUC(3), np.mean([auc(task) for task in range(3)])),
    ],
)
def test_metrics_equal_scikit_learn_over_several_batches(metric, expected):
    metric = keras.metrics.deserialize(keras.metrics.serialize(metric))
    for part in (slice(0, 7), slice(7, 200)):
        metric.update_state(Y[part], P[part])
    assert_close(metric.result(), expected, 1e-3)


def test_auc_leaves_out_a_task_with_one_class():
    labels = np.stack([Y[:, 0], np.zeros(200)], 1)
    assert_close(kg.metrics.MaskedAUC(2)(labels, P[:, :2]), auc(0), 1e-3)
    assert np.isnan(float(kg.metrics.MaskedAUC()(labels[:, 1:], P[:, :1])))
    assert float(kg.metrics.MaskedAUC()([[0.0], [1.0]], [[0.0], [1.0]])) == 1
