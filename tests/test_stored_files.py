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
