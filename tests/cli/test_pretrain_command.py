import json

import numpy as np
import pytest
from cli_helpers import read, run
from helpers import BACKEND, MOLECULES, TINY, assert_close

import kerasgraph as kg
from kerasgraph.data import bulk
from kerasgraph.runs import pretext, pretraining

ALL = ("descriptors", "fingerprint", "atoms", "masked")
CHAINS = [f"{'C' * length}{end}" for length in range(3, 9) for end in ("O", "N", "Cl", "c1ccccc1")]


@pytest.fixture
def command(tmp_path):
    config = kg.presets.find_preset("gradformer_small").config
    config["backbone"]["config"] |= {**TINY, "dropout": 0.1}
    (tmp_path / "config.json").write_text(json.dumps(config))
    (tmp_path / "in.smi").write_text("\n".join([*MOLECULES, "C1CC(", *CHAINS]))
    options = ["--preset", tmp_path, "--batch-size", 4, "--learning-rate", 0.01]
    return ["pretrain", tmp_path / "in.smi", *options, "--out"]


def test_scaling_ignores_outliers_and_keeps_rare_groups():
    normal = np.random.default_rng(0).normal(5, 3, 1000)
    wild, rare, holed = normal.copy(), np.zeros(1000), normal.copy()
    wild[:3], rare[:3], holed[:500] = 1e30, 1, np.nan
    columns = [normal, wild, rare, holed, np.ones(1000), np.full(1000, np.nan)]
    scaled = pretext.robustly_scaled(np.stack(columns, 1).astype("float32")).astype(float).T
    np.testing.assert_allclose(scaled[0], (normal - 5) / 3, rtol=0.06, atol=0.1)
    np.testing.assert_allclose(scaled[1, 3:], scaled[0, 3:], atol=0.05)
    assert (scaled[1:3, :3] == 6).all() and np.abs(scaled[2, 3:]).max() < 0.1
    np.testing.assert_array_equal(np.isnan(scaled[3]), np.isnan(holed))
    assert np.isnan(scaled[4:]).all()


@pytest.mark.parametrize("objectives", [ALL[:3], ALL])
def test_an_epochs_rounds_pair_every_graph_with_its_labels(objectives):
    data = kg.data.from_smiles([*MOLECULES, *CHAINS], batch_size=4)
    labels = pretext.Labels(data, bulk.describe(data.smiles, data.featurizer))
    rows, seen, hidden = np.arange(data.num_rows)[:3:-1], set(), 0
    backbone = kg.models.GraphormerBackbone(**TINY)
    batches = pretext.PretextBatches(backbone, data, rows, labels, objectives, most_steps=3)
    assert len(batches) <= 3 and batches.rounds > 1
    for number in range(batches.rounds, 2 * batches.rounds):
        batches.start_round(number)
        for x, y in batches:
            assert np.isnan(y["fingerprint"][~x["graph_mask"].ravel()]).all()
            assert np.isnan(y["atoms"][~x["padding_mask"]]).all()
            for row, slot in np.argwhere(x["graph_mask"]):
                own = y["descriptors"][row * x["graph_mask"].shape[1] + slot]
                same = (labels.descriptors == own) | np.isnan(own)
                (index,), nodes = np.flatnonzero(same.all(1)), x["graph_ids"][row] == slot
                seen.add(index)
                np.testing.assert_array_equal(y["atoms"][row, nodes], labels.atoms([index]))
                shown, true = x["node_features"][row, nodes], data.graphs[index].node_features
                asked = y["masked"][row, nodes, 0] if "masked" in y else true[:, 0] * np.nan
                kept = np.isnan(asked)
                np.testing.assert_array_equal(shown[kept], true[kept])
                np.testing.assert_array_equal(asked[~kept], true[~kept, 0])
                assert (shown[~kept] == shown[~kept][:1]).all() and (shown[~kept, 0] == 118).all()
                hidden += (~kept).sum()
    assert seen == set(rows) and (hidden > 10) == ("masked" in objectives)


@(pytest.mark.full if BACKEND == "tensorflow" else pytest.mark.contract)  # it compiles slowly
def test_a_stopped_run_resumes_to_the_same_preset(command, tmp_path, monkeypatch):
    monkeypatch.setattr(pretext, "ROUND_STEPS", 5)
    options = ["--epochs", 4, "--objectives", ",".join(ALL)]
    output = run(*command, tmp_path / "whole", *options)
    assert "line 13" in output and "Epoch 0.5:" in output
    history = read(tmp_path / "whole/history.csv")
    for name in ALL:
        losses = [float(row[f"{name}_loss"]) for row in history]
        assert sum(losses[-2:]) < sum(losses[:2]), name  # whole epochs: the same molecules
    metrics = json.loads((tmp_path / "whole/metrics.json").read_text())
    assert metrics["rows"] == {"train": 33, "val": 3, "skipped": 1}

    def stop(_, text):
        if text.startswith("Epoch 1.5:"):
            raise OSError("stopped")

    with monkeypatch.context() as patch:
        patch.setattr("kerasgraph.cli.display.Display.say", stop)
        run(*command, tmp_path / "stopped", *options, fails=True)
    assert not (tmp_path / "stopped/config.json").exists()
    other = [*options, "--seed", 1, "--resume"]
    assert "seed = 0" in run(*command, tmp_path / "stopped", *other, fails=True)
    assert "Resuming after epoch 1.5" in run(*command, tmp_path / "stopped", *options, "--resume")
    whole, resumed = (
        kg.models.GraphRegressor.from_preset(tmp_path / name) for name in ("whole", "stopped")
    )
    assert_close(resumed.backbone.get_weights(), whole.backbone.get_weights())
    assert "finished already" in run(*command, tmp_path / "stopped", *options, "--resume")


@pytest.mark.slow
def test_train_starts_from_the_pretrained_weights(command, tmp_path):
    run(*command, tmp_path / "pre", "--epochs", 1, "--objectives", "descriptors")
    table = tmp_path / "table.csv"
    table.write_text("\n".join(["smiles,size", *(f"{each},{len(each)}" for each in CHAINS)]))
    options = ["--epochs", 1, "--learning-rate", 1e-9, "--optimizer", "adam", "--seed", 1]
    run("train", table, "--out", tmp_path / "run", "--preset", tmp_path / "pre", *options)
    pretrained = kg.models.GradformerBackbone.from_preset(tmp_path / "pre")
    assert_close(kg.load_model(tmp_path / "run").backbone.get_weights(), pretrained.get_weights())
    refusal = run("predict", tmp_path / "pre", table, "--out", tmp_path / "out.csv", fails=True)
    assert "Fine-tune it first" in refusal
    assert "earlier run" in run(*command, tmp_path / "pre", fails=True)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--objectives", "atoms,bonds"], "The objectives are"),
        (["--objectives", "atoms,atoms"], "each once"),
        (["--learning-rate", 0], "must be positive"),
        (["--preset", "bert_tiny_uncased"], "not a graph model"),
        (["--preset", "gradformer_nci1"], "other graphs than molecules"),
        (["--resume", "--overwrite"], "not both"),
    ],
)
def test_bad_options_write_nothing(command, tmp_path, options, message):
    assert message in run(*command, tmp_path / "out", *options, fails=True)
    assert not (tmp_path / "out").exists()


def test_too_few_molecules_and_the_presets_own_folder(command, tmp_path):
    assert "overwrite its input" in run(*command, tmp_path, "--overwrite", fails=True)
    (tmp_path / "in.smi").write_text("\n".join(MOLECULES[: pretraining.FEWEST_MOLECULES - 1]))
    assert "9 valid molecule(s)" in run(*command, tmp_path / "out", fails=True)
