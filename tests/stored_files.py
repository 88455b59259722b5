"""Writes small files of each stored format, for tests/test_stored_files.py to open ever after.

PYTHONPATH=tests python tests/stored_files.py tests/fixtures/NAME [KIND ...]

Add a folder when a format changes. Never write an old one again.
"""

import contextlib
import json
import sys
import tempfile
from pathlib import Path
from unittest import mock

import hub_helpers
import keras
import numpy as np
from cli_helpers import run
from helpers import MOLECULES, TINY, randomize

import kerasgraph as kg

SIZES = {**TINY, "hidden_dim": 8, "intermediate_dim": 8}
NODES = kg.data.NodeGraph(np.eye(4), [(0, 1), (2, 3)], [0, 0, 1, 1], train=[0, 2], val=[1, 3])
TRAIN = ["train", "table.csv", "--split", "random", "--preset", "tiny", "--epochs", "2", "--out"]


def predictions(model):
    if isinstance(model, kg.search.NodeClassifier):
        return model.predict(NODES, verbose=0)
    x = hub_helpers.TEXTS[:2] if hasattr(model, "preprocessor") else MOLECULES[4:7]
    return np.vstack(model.predict(x, verbose=0))


def write_inputs():
    """What `TRAIN` reads, in the current folder."""
    rows = [f"{smiles},{len(smiles) / 2}" for smiles in MOLECULES]
    Path("table.csv").write_text("\n".join(["smiles,size", *rows]))
    config = kg.presets.find_preset("gradformer_small").config
    config["backbone"]["config"] |= SIZES
    Path("tiny").mkdir()
    Path("tiny/config.json").write_text(json.dumps({**config, "head": {}}))


def runs(folder):
    def stop(_, text):
        if text.startswith("Epoch 1"):
            raise OSError("stopped")

    write_inputs()
    run(*TRAIN, folder / "run")
    with mock.patch("kerasgraph.cli.display.Display.say", stop):
        run(*TRAIN, folder / "stopped_run", fails=True)
    return {"run": kg.load_model(folder / "run")}


def graphormer(folder):
    model = kg.models.GraphClassifier.from_preset("graphormer_small", gfsa=True, **SIZES)
    randomize(model).save(folder / "graphormer.keras")
    model.save_to_preset(folder / "graphormer_preset")
    return {"graphormer.keras": model, "graphormer_preset": model}


def text(folder):
    model = hub_helpers.text_classifier(gfsa=True, num_layers=1)
    model.save(folder / "text.keras")
    return {"text.keras": model}


def search(folder):
    model = kg.search.NodeClassifier(["gat", "appnp"], widths=4)
    model.fit(NODES, verbose=0)
    model.save(folder / "search.keras")
    return {"search.keras": model}


def ensemble(folder):
    options = {"descriptors": ["TPSA"], "decay_on": "weights", "head_dims": (), **SIZES}
    members = [kg.models.GraphRegressor.from_preset("gradformer_small", **options) for _ in "ab"]
    for member in members:
        randomize(member).start_training(kg.data.from_smiles(MOLECULES, range(12)))
    model = kg.models.GraphEnsemble(members)
    model.save(folder / "ensemble.keras")
    return {"ensemble.keras": model}


def nodes(folder):
    model = kg.models.NodeClassifier.from_preset("graphormer_small", num_classes=2, **SIZES)
    randomize(model).save(folder / "nodes.keras")
    return {"nodes.keras": model}


if __name__ == "__main__":
    target, kinds = Path(sys.argv[1]).absolute(), (runs, graphormer, text, search, ensemble, nodes)
    target.mkdir(parents=True)
    keras.utils.set_random_seed(0)
    with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
        made = [
            kind(target) for kind in kinds if kind.__name__ in (sys.argv[2:] or [kind.__name__])
        ]
    expected = {name: predictions(model).tolist() for each in made for name, model in each.items()}
    (target / "expected.json").write_text(json.dumps(expected))
