import json

import keras
import numpy as np
import pytest
from cli_helpers import read, run
from helpers import MOLECULES, TINY, assert_close
from sklearn.metrics import log_loss
from sklearn.utils.class_weight import compute_sample_weight

import kerasgraph as kg
from kerasgraph.runs.recipe import Recipe

SMALL = ["--preset", "gradformer_small", *(f"--set={name}={n}" for name, n in TINY.items())]


@pytest.fixture
def command(tmp_path):
    rows = [
        f"{s},{s.count('O')},{int('N' in s)},{['train', 'val', 'train', 'test'][i % 4]}"
        for i, s in enumerate(MOLECULES)
    ]
    (tmp_path / "in.csv").write_text("\n".join(["smiles,oxygens,amine,part", *rows, "C(,0,0,"]))
    return ["train", tmp_path / "in.csv", "--split-column", "part", *SMALL, "--epochs", 3]


def column(path, name):
    return np.array([float(row[name]) for row in read(path)])


@pytest.mark.slow
@pytest.mark.contract
def test_an_ensemble_is_its_members_runs_and_resumes(command, tmp_path, monkeypatch):
    command += ["--target-columns", "oxygens", "--out"]

    def stop(_, text):
        if text.startswith("Epoch 2") and (tmp_path / "both/checkpoint-2.npz").exists():
            raise OSError("stopped")

    with monkeypatch.context() as patch:
        patch.setattr("kerasgraph.cli.display.Display.say", stop)
        run(*command, tmp_path / "both", "--ensemble", 2, fails=True)
    assert run(*command, tmp_path / "both", "--ensemble", 2, "--resume").count("Epoch") == 1
    assert not any(tmp_path.glob("both/checkpoint*"))
    run(*command, tmp_path / "second", "--seed", 1)
    ensemble, second = (kg.load_model(tmp_path / name) for name in ("both", "second"))
    assert_close(ensemble.members[1].get_weights(), second.get_weights(), 1e-4)

    out = tmp_path / "out.csv"
    run("predict", tmp_path / "both", tmp_path / "in.csv", "--out", out)
    one, two = (member.predict(MOLECULES, verbose=0)[:, 0] for member in ensemble.members)
    assert_close(column(out, "oxygens_pred"), np.append((one + two) / 2, np.nan), 1e-4)
    assert_close(column(out, "oxygens_std"), np.append(abs(one - two) / 2**0.5, np.nan), 1e-4)
    tested = tmp_path / "both/test_predictions.csv"
    assert_close(column(tested, "oxygens_std"), column(out, "oxygens_std")[3::4], 1e-4)
    metrics = json.loads((tmp_path / "both/metrics.json").read_text())
    errors = column(tested, "oxygens_pred") - column(tested, "oxygens")
    assert_close(metrics["test"]["mae"], np.abs(errors).mean(), 1e-4)
    assert len(metrics["members"]) == 2
    assert column(tmp_path / "both/history.csv", "member").tolist() == [1, 1, 1, 2, 2, 2]


@pytest.mark.slow
def test_a_frozen_backbone_balanced_classes_and_embeddings(command, tmp_path):
    options = ["--freeze-backbone", "--balance-classes", "--best-by", "last", "--descriptors"]
    output = run(*command, "--out", tmp_path / "run", "--target-columns", "amine", *options)
    assert "Kept epoch 3 of 3" in output and "PR-AUC" in output
    assert "weights are random" in output
    model = kg.load_model(tmp_path / "run")
    assert_close(np.array(model.loss.class_weights), np.array([[0.6, 3.0]]))
    keras.utils.set_random_seed(0)
    start = kg.models.GraphClassifier.from_preset("gradformer_small", descriptors=True, **TINY)
    assert_close(model.backbone.get_weights(), start.backbone.get_weights())
    assert np.abs(model.get_weights()[-1] - start.get_weights()[-1]).max() > 1e-4

    embed = ["embed", tmp_path / "run", tmp_path / "in.csv", "--out", tmp_path / "vectors.csv"]
    for _ in range(2):  # it may replace its own kind of file
        run(*embed)
    vectors = np.stack([column(embed[-1], f"embedding_{i}") for i in range(16)], 1)
    assert_close(vectors[:-1], start.backbone.predict(MOLECULES)["graph_output"], 1e-4)
    assert np.isnan(vectors[-1]).all() and "invalid SMILES" in read(embed[-1])[-1]["error"]
    assert "not a file of predictions" in run("predict", *embed[1:], fails=True)
    assert "no weights" in run("embed", "gradformer_small", *embed[2:], fails=True)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--balance-classes"], "is for classes"),
        (["--best-by", "roc_auc"], "one of rmse, mae, last"),
        (["--set", "layers=2"], "has no argument 'layers'"),
        (["--set", "gfsa"], "NAME=VALUE"),
        (["--set", "decay=fast"], "Cannot build"),
    ],
)
def test_bad_options_write_nothing(command, tmp_path, options, message):
    chosen = ["--target-columns", "oxygens", "--out", tmp_path / "run"]
    assert message in run(*command, *chosen, *options, fails=True)
    assert not (tmp_path / "run").exists()


def test_a_schedule_replaces_the_presets(command, tmp_path, monkeypatch):
    ends = []

    def last_rate(model, train, epochs, *_):
        model.optimizer.iterations.assign(epochs * len(model.batches(train)))
        ends.append(float(model.optimizer.learning_rate))
        raise OSError("stopped")

    monkeypatch.setattr("kerasgraph.runs.training._fit", last_rate)
    command += ["--target-columns", "oxygens", "--optimizer", "adam", "--learning-rate", 0.5]
    for name in ("constant", "cosine"):
        run(*command, "--out", tmp_path / name, "--schedule", name, fails=True)
    assert ends == pytest.approx([0.5, 0.005])


@pytest.mark.slow
def test_several_measurements_say_how_they_are_weighed(command, tmp_path):
    output = run(*command, "--out", tmp_path / "run", "--task", "regression")
    assert "standard deviations" in output and "  amine: " in output


def test_a_radius_alone_asks_for_graphsam():
    assert Recipe.changed({"optimizer": "adamw"}, {"rho": 0.1}).optimizer == "graphsam"
    assert Recipe.changed({"optimizer": "sam"}, {"rho": 0.1}).optimizer == "sam"


@pytest.mark.contract
@pytest.mark.parametrize("classes", [2, 4])
def test_balanced_losses_equal_scikit_learn(classes):
    rng = np.random.default_rng(0)
    labels = rng.binomial(classes - 1, 0.3, (200, 1)).astype("float32")
    chances = rng.dirichlet(np.ones(classes), 200).astype("float32")
    weights = compute_sample_weight("balanced", labels[5:, 0])
    expected = log_loss(labels[5:, 0], chances[5:], sample_weight=weights)
    labels[:5] = np.nan
    kind = kg.losses.MaskedSparseCategoricalCrossentropy
    if classes == 2:
        kind, chances = kg.losses.MaskedBinaryCrossentropy, chances[:, 1:]
    loss = kind(class_weights=kg.losses.balanced_weights(labels, classes))
    assert_close(kind.from_config(loss.get_config())(labels, chances), expected, 1e-4)
