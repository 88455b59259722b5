import json

import numpy as np
import pytest
from cli_helpers import read, run
from helpers import assert_close
from node_helpers import communities, write_tables

import kerasgraph as kg

GRAPH = communities()


def search(folder, labels=None, *options, fails=False):
    nodes, edges = write_tables(GRAPH, folder, labels)
    quick = ["--epochs", 12, "--retrain-epochs", 12, "--hidden-dim", 16, "--finalists", 1]
    arguments = ["--nodes", nodes, "--edges", edges, "--out", folder / "run", *quick, *options]
    return run("search", *arguments, fails=fails)


@pytest.fixture
def two_candidates(monkeypatch):
    """All seven take much longer to compile."""

    def make(**settings):
        return kg.search.GASSIP(["sage", "linear"], **settings)

    monkeypatch.setattr("kerasgraph.runs.searching.GASSIP", make)


@pytest.mark.slow
def test_a_search_writes_its_folder(tmp_path):
    output = search(tmp_path, None, "--edge-sparsity", 0.2, "--weight-sparsity", 0.6)
    folder = tmp_path / "run"
    metrics = json.loads((folder / "metrics.json").read_text())
    assert f"Test accuracy: {metrics['test_accuracy']:.4g}" in output
    assert (folder / "report.png").stat().st_size and len(read(folder / "history.csv")) == 12

    kept, removed = read(folder / "edges.csv"), read(folder / "removed_edges.csv")
    assert len(kept) == metrics["edges_kept"] == int(0.8 * GRAPH.num_edges)
    assert sorted(map(str, kept + removed)) == sorted(map(str, read(tmp_path / "edges.csv")))
    model = kg.load_model(folder)
    assert model.count_params() == metrics["parameters"] <= 0.4 * metrics["unpruned_parameters"]
    assert model.architecture == metrics["architecture"]
    sparser = kg.data.read_node_csv(tmp_path / "nodes.csv", folder / "edges.csv")
    rows = read(folder / "predictions.csv")
    chances = np.array([[row[f"label_prob_{name}"] for name in "abc"] for row in rows], float)
    assert_close(model.predict(sparser, verbose=0), chances)
    right = [row["label"] == row["label_pred"] for row in rows if row["split"] == "test"]
    assert np.mean(right) == metrics["test_accuracy"]

    assert "--overwrite" in search(tmp_path, fails=True)
    assert "predictions.csv" in run("predict", folder, "esol", "--out", tmp_path / "x", fails=True)


@pytest.mark.slow
def test_test_labels_change_nothing_but_the_score(tmp_path, two_candidates):
    labels = ["bcd"[label] for label in GRAPH.labels]
    search(tmp_path / "true", labels)
    search(tmp_path / "false", labels[:40] + ["a", "d", "z", "b"] * 5)  # with new classes, too
    true, false = tmp_path / "true/run", tmp_path / "false/run"
    for name in ("edges.csv", "history.csv"):
        assert (true / name).read_text() == (false / name).read_text()
    for name in ("model.keras", "search.keras"):
        assert_close(*(kg.load_model(f / name).get_weights() for f in (true, false)), tol=0)


def test_bad_input_writes_nothing(tmp_path):
    assert "'test' split is empty" in search(tmp_path, ["a", "b"] * 20 + [""] * 20, fails=True)
    assert "fraction" in search(tmp_path, None, "--edge-sparsity", 10, fails=True)
    assert "overwrite its input" in search(tmp_path, None, "--out", tmp_path, fails=True)
    assert "either" in search(tmp_path, None, "cora", fails=True)
    assert "Known: cora" in run("search", "esol", "--out", tmp_path / "run", fails=True)
    assert "kerasgraph search" in run("train", "cora", "--out", tmp_path / "run", fails=True)
    assert not (tmp_path / "run").exists()
