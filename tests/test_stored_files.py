"""Files that earlier code wrote still open, and give the numbers that they gave then."""

import json
import shutil

import numpy as np
import pytest
import stored_files
from cli_helpers import read, run
from helpers import BACKEND, ROOT, assert_close

import kerasgraph as kg

FIXTURES = ROOT / "tests/fixtures"
EXPECTED = {
    f"{file.parent.name}/{name}": np.array(values)
    for file in sorted(FIXTURES.glob("*/expected.json"))
    for name, values in json.loads(file.read_text()).items()
}


@pytest.mark.parametrize("name", EXPECTED)
def test_a_model_predicts_as_it_did(name):
    load = kg.models.GraphClassifier.from_preset if name.endswith("preset") else kg.load_model
    assert_close(stored_files.predictions(load(FIXTURES / name)), EXPECTED[name], 1e-4)


@pytest.mark.slow
@pytest.mark.skipif(BACKEND != "tensorflow", reason="a run resumes only on its own backend")
def test_a_stopped_run_ends_as_the_whole_one_did(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    stored_files.write_inputs()
    shutil.copytree(FIXTURES / "first/stopped_run", "stopped")
    assert "Resuming after epoch 1" in run(*stored_files.TRAIN, "stopped", "--resume")
    columns = []
    for folder in ("stopped", FIXTURES / "first/run"):
        run("predict", folder, "table.csv", "--out", "out.csv")
        columns.append(np.array([float(row["size_pred"]) for row in read(tmp_path / "out.csv")]))
    assert_close(*columns, 1e-3)


FIRST_OUTPUTS = {
    "gradformer": [[-0.1249, 0.1525, 0.2036, 0.1989], [-0.0757, -0.2095, 0.1337, -0.1527]],
    "graphormer": [[-0.5056, -0.6421, -0.39, -0.1366], [0.091, -0.2997, -0.11, -0.2623]],
}


@pytest.mark.contract
@pytest.mark.parametrize("name", FIRST_OUTPUTS)
def test_the_zoos_weights_mean_what_they_did_in_pretraining(name):
    """They cannot be made again cheaply, so no change to a layer or a feature may move these."""
    backbone = kg.models.GraphBackbone.from_preset(f"{name}_small_chembl")
    vectors = backbone.predict(["CC(=O)Oc1ccccc1C(=O)O", "C[C@H](N)C(=O)[O-].[Na+]"], verbose=0)
    assert_close(vectors["graph_output"][:, :4], np.array(FIRST_OUTPUTS[name]), 1e-3)
