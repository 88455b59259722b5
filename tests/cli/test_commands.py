import json
import subprocess
import sys

import keras
import numpy as np
import pytest
from cli_helpers import read, run
from helpers import MOLECULES, TINY, assert_close

import kerasgraph as kg

pytestmark = pytest.mark.contract

AWKWARD = "name,smiles,active,toxic\n" + "".join(
    f"{name},{smiles},{row % 2},{'' if row % 3 else 0}\n"
    for row, (name, smiles) in enumerate(
        [("=1+1", "CCN"), ("unclosed", "C1CC("), ("empty", ""), *[("x", s) for s in MOLECULES]]
    )
)


@pytest.fixture(scope="module")
def tiny(tmp_path_factory):
    """Arguments for a quick run."""
    folder = tmp_path_factory.mktemp("preset")
    config = kg.presets.find_preset("gradformer_small").config
    config["backbone"]["config"] |= {**TINY, "dropout": 0.1}
    (folder / "config.json").write_text(json.dumps(config))
    return ["--preset", folder, "--epochs", 3]


@pytest.fixture
def table(tmp_path):
    rows = [
        f"{s},{s.count('O') + 100},{['train', 'Val', 'test'][i % 3]},{'abc'[i // 4]}"
        for i, s in enumerate(MOLECULES)
    ]
    (tmp_path / "table.csv").write_text("\n".join(["smiles,oxygens,part,letter", *rows]))
    return tmp_path / "table.csv"


@pytest.fixture(scope="module")
def awkward_run(tmp_path_factory, tiny):
    folder = tmp_path_factory.mktemp("awkward")
    (folder / "data.csv").write_text(AWKWARD)
    output = run("train", folder / "data.csv", "--out", folder / "run", "--split", "random", *tiny)
    return folder, output


def test_predict_streams(awkward_run, tmp_path, monkeypatch):
    folder, _ = awkward_run
    arguments = ["predict", folder / "run", folder / "data.csv", "--out"]
    said = run(*arguments, tmp_path / "whole.csv")
    monkeypatch.setattr("kerasgraph.runs.source.PART_ROWS", 2)
    assert run(*arguments, tmp_path / "parts.csv") == said.replace("whole.csv", "parts.csv")
    assert "15 rows, 13 valid, 2 invalid" in said and "line 4: empty" in said and "Note" not in said
    for whole, part in zip(read(tmp_path / "whole.csv"), read(tmp_path / "parts.csv"), strict=True):
        for name in ("active_pred", "toxic_pred"):
            assert_close(np.array(float(part.pop(name))), np.array(float(whole.pop(name))))
        assert part == whole

    (tmp_path / "late.csv").write_text(AWKWARD + "x,C,1,1,extra\n")
    arguments[2] = tmp_path / "late.csv"
    assert "line 17: 5 cells" in run(*arguments, tmp_path / "none.csv", fails=True)
    assert not (tmp_path / "none.csv").exists()


@pytest.mark.parametrize("command", ["predict", "embed"])
def test_a_misleading_suffix_is_pointed_out(awkward_run, tmp_path, command):
    folder, _ = awkward_run
    (tmp_path / "new.smi").write_text("CCO")
    said = run(command, folder / "run", tmp_path / "new.smi", "--out", tmp_path / "out.XLSX")
    assert "out.XLSX will be plain CSV" in said
    assert read(tmp_path / "out.XLSX")[0]["smiles"] == "CCO"


def test_version():
    said = run("--version")
    assert kg.__version__ in said and keras.backend.backend() in said


def test_presets():
    assert all(name in run("presets") for name in kg.list_presets())


def test_check(shared):
    summary = json.loads(run("check", shared / "inputs/awkward_molecules.csv", "--json"))
    assert (summary["rows"], summary["valid"], summary["invalid_lines"]) == (9, 6, [5, 6, 9])
    assert summary["smiles_column"] == "smiles"
    assert summary["targets"]["active"] == {"kind": "binary", "missing": 1, "mean": 0.625}
    assert "line 9: invalid SMILES: Explicit valence" in run(
        "check", shared / "inputs/awkward_molecules.csv"
    )
    chosen = run("check", "bace", "--target-columns", "Class", "pIC50", "--json")
    assert [t["kind"] for t in json.loads(chosen)["targets"].values()] == ["binary", "regression"]


def test_training_on_awkward_molecules(awkward_run):
    folder, output = awkward_run
    assert "line 3: invalid SMILES" in output and "line 4: empty" in output
    assert "Skipping 2" in output and "toxic: undefined" in output
    metrics = json.loads((folder / "run/metrics.json").read_text())
    assert metrics["rows"] == {"train": 11, "val": 1, "test": 1, "skipped": 2}
    assert metrics["test"]["roc_auc"] is None and metrics["test"]["accuracy"] is not None
    names = {
        "run.json",
        "model.keras",
        "metrics.json",
        "test_predictions.csv",
        "history.csv",
        "report.png",
    }
    assert {path.name for path in (folder / "run").iterdir()} == names
    assert isinstance(kg.load_model(folder / "run").optimizer, kg.optimizers.GraphSAM)


def test_predict_in_a_new_process_keeps_every_row(awkward_run, tmp_path):
    folder, out = awkward_run[0], tmp_path / "out.csv"
    command = ["-m", "kerasgraph", "predict", folder / "run", folder / "data.csv", "--out", out]
    subprocess.run([sys.executable, *command], check=True, capture_output=True)
    rows = read(out)
    assert list(rows[0]) == [
        "name",
        "smiles",
        "active",
        "toxic",
        "active_pred",
        "toxic_pred",
        "error",
    ]
    assert len(rows) == 15 and rows[0]["name"] == "'=1+1"
    assert [(row["active_pred"], row["error"]) for row in rows[1:3]] == [
        ("NaN", "invalid SMILES: unbalanced brackets"),
        ("NaN", "empty SMILES"),
    ]
    (tested,) = read(folder / "run/test_predictions.csv")
    (again,) = (row for row in rows if row["smiles"] == tested["smiles"])
    assert_close(float(again["active_pred"]), float(tested["active_pred"]))
    run("predict", folder / "run", out, "--out", tmp_path / "twice.csv")
    assert {"error", "error_input"} < set(read(tmp_path / "twice.csv")[0])


def test_nothing_is_overwritten_unless_asked(awkward_run, tiny):
    folder = awkward_run[0]
    data, before = folder / "data.csv", (folder / "run/model.keras").read_bytes()
    train = ["train", data, "--out", folder / "run", "--split", "random", *tiny]
    assert "earlier run" in run(*train, fails=True)
    assert "began with seed = 0" in run(*train, "--resume", "--seed", 1, fails=True)
    assert "finished already" in run(*train, "--resume")
    for out in (data, folder / "run/test_predictions.csv", folder / "run"):
        assert "--out" in run("predict", folder / "run", data, "--out", out, fails=True)
    assert data.read_text() == AWKWARD and (folder / "run/model.keras").read_bytes() == before


@pytest.mark.slow
def test_regression_stops_early_and_keeps_the_best_epoch(table, tiny, tmp_path):
    options = ["--epochs", 60, "--patience", 2, "--learning-rate", 0.05, "--optimizer", "AdamW"]
    run("train", table, "--out", tmp_path / "run", "--split-column", "part", *tiny, *options)
    metrics, history = (
        json.loads((tmp_path / "run/metrics.json").read_text()),
        read(tmp_path / "run/history.csv"),
    )
    assert len(history) == metrics["epochs"] == metrics["best_epoch"] + 2 < 60
    assert_close(metrics["val"]["rmse"], min(float(row["val_rmse"]) for row in history), 1e-4)
    rows = read(tmp_path / "run/test_predictions.csv")
    assert [row["smiles"] for row in rows] == MOLECULES[2::3]
    errors = np.array([float(row["oxygens_pred"]) - float(row["oxygens"]) for row in rows])
    assert_close(metrics["test"]["rmse"], np.sqrt(np.mean(errors**2)), 1e-4)


@pytest.mark.slow
def test_named_classes(table, tiny, tmp_path):
    run(
        "train",
        table,
        "--out",
        tmp_path,
        "--target-columns",
        "letter",
        *tiny,
        "--optimizer",
        "adam",
    )
    for row in read(tmp_path / "test_predictions.csv"):
        assert row["letter_pred"] == max("abc", key=lambda name: float(row[f"letter_prob_{name}"]))


def test_graphs_by_name(shared, tiny, tmp_path):
    run("train", "MUTAG", "--out", tmp_path / "run", *tiny, "--optimizer", "adam")
    run("predict", tmp_path / "run", "MUTAG", "--out", tmp_path / "out.csv")
    assert len(read(tmp_path / "out.csv")) == 188


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--optimizer", "sgdd"], "Choose from: adam, adamw, muon, sam"),
        (["--preset", "big"], "neither a preset nor a folder"),
        (["--split-column", "letter"], "line 2, column 'letter': expected train"),
        (["--split-column", "part", "--split", "random"], "not both"),
        (["--target-columns", "oxygens", "letter"], "same classes"),
        (["--smiles-column", "part"], "no valid molecule"),
        (["--optimizer", "adam", "--rho", 1], "has no rho"),
    ],
)
def test_bad_input_gives_a_message_and_writes_nothing(table, tmp_path, options, message):
    assert message in run("train", table, "--out", tmp_path / "run", *options, fails=True)
    assert not (tmp_path / "run").exists()


@pytest.mark.slow
def test_a_killed_run_resumes_to_the_same_model(table, tiny, tmp_path):
    def arguments(name):
        options = ["--epochs", 20, "--patience", 20, "--batch-size", 3]
        return list(map(str, ["train", table, "--out", tmp_path / name, *tiny, *options]))

    command = [sys.executable, "-u", "-m", "kerasgraph", *arguments("killed")]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        assert any(line.startswith("Epoch 3:") for line in process.stdout)
        process.kill()
    assert "not finished" in run(
        "predict", tmp_path / "killed", table, "--out", tmp_path / "x", fails=True
    )
    output = run(*arguments("killed"), "--resume")
    assert "Resuming after epoch" in output and "Epoch 3:" not in output and "Epoch 20:" in output
    run(*arguments("whole"))
    assert read(tmp_path / "killed/history.csv") == read(tmp_path / "whole/history.csv")
    assert_close(*(kg.load_model(tmp_path / name).get_weights() for name in ("killed", "whole")))


@pytest.mark.full
def test_the_demo_beats_the_mean(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert "1017 rows, 1017 valid" in run("demo")
    metrics = json.loads((tmp_path / "kerasgraph-demo/metrics.json").read_text())
    assert metrics["test"]["rmse"] < metrics["test_baseline"]["rmse"]


@pytest.mark.full
@pytest.mark.skipif(sys.platform != "linux", reason="reads Linux's figure for peak memory")
@pytest.mark.parametrize("preset", ["graphormer_small", "gradformer_small"])
def test_sider_trains_in_under_4_gb(shared, tmp_path, preset):
    # A child inherits its parent's peak, so a small process stands between it and pytest.
    between = (
        "import resource, subprocess, sys; subprocess.run(sys.argv[1:], check=True); "
        "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * 1024)"
    )
    train = ["train", "sider", "--out", tmp_path, "--preset", preset, "--epochs", "2"]
    command = [sys.executable, "-c", between, sys.executable, "-m", "kerasgraph", *train]
    peak = int(subprocess.check_output(command).split()[-1])
    print(f"Peak memory: {peak / 1e9:.2f} GB")
    assert peak < 4e9
