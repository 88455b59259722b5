"""`kerasgraph train` at its defaults, on three scaffold splits of each dataset.

python benchmarks/pretrained.py scores --workers 2
python benchmarks/pretrained.py ablations --workers 2
python benchmarks/pretrained.py ensemble --workers 2
python benchmarks/pretrained.py chemprop    # on a machine that is otherwise idle
"""

import csv
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import common
import numpy as np

# The mean test scores of a random forest and of chemprop on the same splits, from
# reference/README.md. chemprop's on Tox21 is of the first split alone.
BASELINES = {
    "bbbp": (0.929, 0.932),
    "bace": (0.876, 0.828),
    "clintox": (0.831, 0.855),
    "sider": (0.643, 0.558),
    "tox21": (0.817, 0.797),
    "esol": (0.952, 0.893),
    "lipophilicity": (0.746, 0.600),
}
ABLATIONS = {
    "the default": [],
    "not pretrained": ["--from-scratch"],
    "with GFSA": ["--set", "gfsa=true"],
    "with GraphSAM": ["--optimizer", "graphsam"],
}
PARTS = ("val", "test")
CHEMPROP = ["chemprop==2.3.1", "torch==2.13.0"]


def write_split(dataset, split, folder):
    """A table of the SMILES, the targets and a column `part`. Returns its path and the targets."""
    record = common.scaffold_splits(dataset)
    with open(common.SHARED / "data/moleculenet" / record["file"], newline="") as file:
        rows = list(csv.DictReader(file))
    parts = {row: part for part, some in record["splits"][split].items() for row in some}
    columns, path = [record["smiles_column"], *record["targets"]], Path(folder, "table.csv")
    with open(path, "w", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(["smiles", *record["targets"], "part"])
        writer.writerows(
            [*(rows[row][name] for name in columns), parts[row]] for row in sorted(parts)
        )
    return path, record["targets"]


def default_run(dataset, split, options):
    with tempfile.TemporaryDirectory() as folder:
        table, _ = write_split(dataset, split, folder)
        metrics = common.train_command(table, "--split-column", "part", *options)
    name = "rmse" if metrics["kind"] == "regression" else "roc_auc"
    return {part: metrics[part][name] for part in PARTS} | {"seconds": metrics["seconds"]}


def runs(datasets, options, arguments):
    jobs = [{"dataset": d, "split": s, "options": options} for d in datasets for s in range(3)]
    return common.grouped(common.run_all(default_run, jobs, arguments), "dataset")


def scores(arguments):
    rows = []
    for (dataset,), three in runs(BASELINES, [], arguments).items():
        seconds = f"{np.mean([run['seconds'] for run in three]):.0f}"
        baselines = [f"{value:.3f}" for value in BASELINES[dataset]]
        rows.append([dataset, common.spread(three, "test", each=True), *baselines, seconds])
    common.print_table(["Dataset", "Test score", "Forest", "chemprop", "Seconds a run"], rows)


def ablations(arguments):
    rows = []
    for title, options in ABLATIONS.items():
        results = runs(["esol", "bace"], options, arguments).values()
        cells = [common.spread(three, part, each=True) for three in results for part in PARTS]
        rows.append([title, *cells])
    common.print_table(["Run", "ESOL, validation", "test", "BACE, validation", "test"], rows)


def ensemble(arguments):
    (three,) = runs(["esol"], ["--ensemble", "3"], arguments).values()
    cells = [common.spread(three, part, each=True) for part in PARTS]
    common.print_table(["Run", "ESOL, validation", "test"], [["three models", *cells]])


def chemprop(arguments):
    """Our whole process on Lipophilicity's first split, before and after chemprop's."""
    python = common.peer_python(arguments.out / "chemprop", CHEMPROP)
    before = default_run("lipophilicity", 0, [])
    with tempfile.TemporaryDirectory() as folder:
        table, targets = write_split("lipophilicity", 0, folder)
        command = [python.with_name("chemprop"), "train", "-i", table, "-o", f"{folder}/run"]
        command += ["-s", "smiles", "--target-columns", *targets, "--splits-column", "part"]
        start = time.perf_counter()
        subprocess.run(command, check=True, stdout=sys.stderr)
        seconds = time.perf_counter() - start
        with open(table) as given, open(f"{folder}/run/model_0/test_predictions.csv") as predicted:
            tested = [row for row in csv.DictReader(given) if row["part"] == "test"]
            pairs = zip(tested, csv.DictReader(predicted), strict=True)
            errors = [float(true[targets[0]]) - float(guess[targets[0]]) for true, guess in pairs]
    theirs = {"seconds": seconds, "test": np.sqrt(np.mean(np.square(errors)))}
    sides = [("kerasgraph", before), ("chemprop", theirs)]
    sides.append(("kerasgraph", default_run("lipophilicity", 0, [])))
    rows = [[name, f"{run['seconds']:.0f}", f"{run['test']:.3f}"] for name, run in sides]
    common.print_table(["Command", "Seconds", "Test RMSE"], rows)


if __name__ == "__main__":
    common.run_command(__doc__, scores, ablations, ensemble, chemprop)
