import keras
import numpy as np
import pytest
from helpers import (
    JIT,
    MOLECULES,
    SMALL_PRESETS,
    TINY,
    assert_close,
    chain,
    randomize,
    run_python,
)
from sklearn.metrics import log_loss, roc_auc_score

import kerasgraph as kg
from kerasgraph.models import GraphClassifier, GraphRegressor

pytestmark = pytest.mark.contract

OXYGENS = np.array([smiles.count("O") for smiles in MOLECULES], float)


def graph_sam(rate=1e-2):
    return kg.optimizers.GraphSAM(keras.optimizers.AdamW(rate))


@pytest.mark.parametrize("preset", SMALL_PRESETS)
@pytest.mark.slow
def test_a_regressor_learns_in_the_users_units(preset):
    labels = np.stack([1000 + 100 * OXYGENS, OXYGENS / 1000], 1)
    labels[0, 1] = np.nan
    data = kg.data.from_smiles(MOLECULES, labels, batch_size=4, target_names=["big", "small"])
    model = GraphRegressor.from_preset(preset, num_tasks=2, **TINY)
    model.compile(graph_sam(), kg.losses.MaskedMeanSquaredError(), jit_compile=JIT)
    model.fit(data, epochs=40, verbose=0)
    errors = model.predict(MOLECULES, verbose=0) - labels
    assert (np.sqrt(np.nanmean(errors**2, 0)) < 0.5 * np.nanstd(labels, 0)).all()
    assert model.target_names == ["big", "small"]
    assert_close(model.evaluate(data, verbose=0), np.nanmean(errors**2), 1e-3)


def test_padding_enters_no_keras_loss_or_metric():
    labels = (OXYGENS > 0).astype(float)
    labels[4] = np.nan
    known, weights = ~np.isnan(labels), np.linspace(0.5, 2, 12)
    model = randomize(GraphClassifier.from_preset("gradformer_small", **TINY))
    metrics = [
        "accuracy",
        kg.metrics.MaskedAUC(num_bins=2**18),
        keras.metrics.TrueNegatives(name="negatives"),
    ]
    model.compile(
        "adam", "binary_crossentropy", metrics=metrics, weighted_metrics=["mae"], jit_compile=JIT
    )
    y, p = labels[known], model.predict(MOLECULES, verbose=0)[known, 0]
    for batch_size in (5, 32):
        logs = model.evaluate(MOLECULES, labels, batch_size, 0, weights, return_dict=True)
        expected = {
            "loss": log_loss(y, p, sample_weight=weights[known], normalize=False) / len(y),
            "accuracy": np.mean((p > 0.5) == y),
            "roc_auc": roc_auc_score(y, p),
            "negatives": np.sum((p <= 0.5) & (y == 0)),
            "mae": np.average(np.abs(p - y), weights=weights[known]),
        }
        assert_close(logs, expected, 1e-4)


@pytest.mark.slow
def test_multi_class_on_graphs_that_are_not_molecules():
    data = kg.data.GraphDataset([chain(3 + i % 4, i % 3) for i in range(24)], np.arange(24) % 3, 8)
    model = GraphClassifier.from_preset("gradformer_small", num_classes=3, **TINY, **data.schema)
    loss = kg.losses.MaskedSparseCategoricalCrossentropy()
    model.compile(keras.optimizers.Adam(2e-2), loss, metrics=["accuracy"], jit_compile=JIT)
    history = model.fit(data, epochs=25, validation_split=0.25, class_weight={0: 2.0}, verbose=0)
    assert history.history["val_accuracy"][-1] == 1
    assert_close(model.predict(data, verbose=0).sum(1), np.ones(24))


@pytest.mark.parametrize(
    ("preset", "options"),
    [("graphormer_small", {"gfsa": True}), ("gradformer_molhiv", {"random_walk_dim": 4})],
)
@pytest.mark.slow
def test_awkward_batches_give_finite_weights(preset, options):
    # No bond anywhere, a task with one class, and batches without any label.
    smiles = ["C", "[Na+].[Cl-]", "[Zn+2]", "O"]
    data = kg.data.from_smiles(
        smiles, [[1, 0], [np.nan] * 2, [0, np.nan], [np.nan] * 2], batch_size=1
    )
    model = GraphClassifier.from_preset(preset, num_tasks=2, **TINY, **options)
    before = model.get_layer("head_output").kernel.numpy()
    model.compile(graph_sam(), kg.losses.MaskedBinaryCrossentropy(), jit_compile=JIT)
    history = model.fit(data, epochs=3, verbose=0).history
    assert np.isfinite(history["loss"]).all() and history["gradient_passes"] == [1.25] * 3
    assert all(np.isfinite(weight).all() for weight in model.get_weights())
    assert not np.allclose(model.get_layer("head_output").kernel.numpy(), before)


COUNT_PROGRAMS = """
import os, sys, keras, kerasgraph as kg
data = kg.data.from_smiles(["C" * (1 + n % 9) for n in range(36)] + ["C" * 100], range(37), 8)
model = kg.models.GraphRegressor.from_preset("gradformer_small", num_layers=1, hidden_dim=8)
model.compile(kg.optimizers.GraphSAM("adamw"), "mse", jit_compile=True)
assert len(model.batches(data).shapes) == 2
count = lambda *_: print(len(os.listdir(sys.argv[1])))
count()
record = keras.callbacks.LambdaCallback(on_epoch_end=count)
model.fit(data, validation_data=data.subset(range(9)), epochs=3, callbacks=[record], verbose=0)
"""


@pytest.mark.skipif(not JIT, reason="torch runs eagerly")
def test_the_second_epoch_compiles_nothing(tmp_path):
    # XLA writes files for each program that it compiles.
    counts = run_python(COUNT_PROGRAMS, tmp_path, XLA_FLAGS=f"--xla_dump_to={tmp_path}")
    start, first, second, third = map(int, counts.split())
    assert start < first == second == third


def test_every_label_weighs_the_same_in_training():
    # The large graph has a batch to itself. Each label's pull on the bias must still be equal.
    data = kg.data.GraphDataset([chain(3)] * 8 + [chain(200)], [0] * 8 + [1], batch_size=4)
    model = GraphClassifier.from_preset("gradformer_small", logits=True, **TINY, **data.schema)
    output = model.get_layer("head_output")
    output.kernel.assign(np.zeros(output.kernel.shape))
    model.compile(
        keras.optimizers.SGD(1e-4), keras.losses.BinaryCrossentropy(True), jit_compile=JIT
    )
    model.fit(data, verbose=0)
    assert_close(output.bias.numpy() / 1e-4, np.array([(0.5 - 8 * 0.5) / 4]), 1e-2)


def test_invalid_molecules_keep_their_rows():
    model = GraphRegressor.from_preset("graphormer_small", **TINY)
    with pytest.warns(kg.data.InvalidRowsWarning, match="row 1: .*row 2: too large.*1024"):
        predictions = model.predict(np.array(["CCO", "C(", "C" * 2000, "N"]), verbose=0)
    assert np.isnan(predictions).ravel().tolist() == [False, True, True, False]
    with pytest.warns(kg.data.InvalidRowsWarning):
        assert np.isnan(model.predict([""])).all()
    assert model.predict([]).shape == (0, 1)


@pytest.mark.parametrize(
    ("labels", "message"),
    [
        (None, "need labels"),
        ([0, 1], "num_tasks=2, but the dataset has 1"),
        ([[0, 1], [2, 0]], "row 1, task 0, is 2"),
        ([[0, 1], [np.nan, 0]], "'binary_crossentropy' cannot skip"),
    ],
)
def test_unsuitable_labels(labels, message):
    model = GraphClassifier.from_preset("gradformer_small", num_tasks=2, **TINY)
    model.compile("adam", "binary_crossentropy")
    with pytest.raises(ValueError, match=message):
        model.fit(["C", "N"], labels)
