"""Short pretraining runs, judged on the validation parts of the scaffold splits.

python benchmarks/pretraining.py optimizers
python benchmarks/pretraining.py objectives
python benchmarks/pretraining.py architectures

A run is judged by ridge regression on its frozen graph outputs, which costs seconds.
"""

import gzip
import hashlib
import json
import os

import common
import numpy as np

MOLECULES, EPOCHS = 24_576, 1
REGRESSION, CLASSIFICATION = ("esol", "lipophilicity"), ("bbbp", "bace")
SIZES = {"num_layers": 4, "hidden_dim": 128, "intermediate_dim": 256, "pooling": "scaled_sum"}
USUAL = {
    "preset": "gradformer_small",
    "changes": {},
    "objectives": "descriptors,fingerprint,atoms",
    "optimizer": ("muon", 6e-3, 64),
}
OPTIMIZERS = [("adamw", 7e-4, 64), ("adamw", 2e-3, 64), ("muon", 2e-3, 64), ("muon", 6e-3, 64)]
OBJECTIVES = [
    "descriptors",
    "descriptors,fingerprint",
    "descriptors,atoms",
    "descriptors,fingerprint,atoms",
    "descriptors,fingerprint,atoms,masked",
    None,
]
ARCHITECTURES = [
    ("gradformer_small", {}),
    ("graphormer_small", {}),
    ("gradformer_small", {"pooling": "mean"}),
    ("gradformer_small", {"decay_on": "weights"}),
    ("gradformer_small", {"num_layers": 6, "hidden_dim": 96, "intermediate_dim": 192}),
    ("gradformer_small", {"num_layers": 2, "hidden_dim": 192, "intermediate_dim": 384}),
    ("graphormer_small", {"num_heads": 8, "pooling": "token"}),
]


def short_run(folder, preset, changes, objectives, optimizer):
    import keras

    import kerasgraph as kg
    from kerasgraph.files import write_json
    from kerasgraph.runs.pretraining import PretrainFolder, PretrainSettings, pretrain
    from kerasgraph.runs.source import open_source

    os.environ["KERASGRAPH_CACHE"] = folder
    job = json.dumps([preset, changes, objectives, optimizer])
    name = hashlib.sha256(job.encode()).hexdigest()[:8]
    start, config = f"{folder}/{name}-untrained", kg.presets.find_preset(preset).config
    config["backbone"]["config"] |= SIZES | changes
    write_json(f"{start}/config.json", config)
    result = {"descriptors_loss": None, "seconds": 0}
    if objectives:
        kind, rate, size = optimizer
        chosen = tuple(objectives.split(","))
        settings = PretrainSettings(start, chosen, EPOCHS, size, rate, 0, kind, weight_decay=0.01)
        source, start = open_source(f"{folder}/molecules.smi"), f"{folder}/{name}"
        metrics = pretrain(source, settings, PretrainFolder(start), print, resume=True)
        loss = metrics["val"].get("descriptors_loss", metrics["val"]["loss"])
        result = {"descriptors_loss": loss, "seconds": metrics["seconds"], "preset_folder": start}
    keras.utils.set_random_seed(0)
    backbone = kg.models.GraphBackbone.from_preset(start)
    backbone.jit_compile = kg.backend.SUPPORTS_XLA
    scores = {dataset: probe(backbone, dataset) for dataset in REGRESSION + CLASSIFICATION}
    return {**result, **scores, "weights": backbone.count_params()}


def probe(backbone, dataset):
    """The validation score on each split. The penalty is chosen within the training part."""
    from sklearn.linear_model import RidgeCV
    from sklearn.metrics import roc_auc_score, root_mean_squared_error
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import StandardScaler

    import kerasgraph as kg

    data, scores = kg.data.load(dataset), []
    x, y = backbone.predict(data)["graph_output"].astype(float), data.labels
    score = root_mean_squared_error if dataset in REGRESSION else roc_auc_score
    for split in common.scaffold_splits(dataset)["splits"]:
        train, val = split["train"], split["val"]
        ridge = make_pipeline(StandardScaler(), RidgeCV(np.logspace(-1, 4, 11)))
        predicted = ridge.fit(x[train], y[train]).predict(x[val]).reshape(len(val), -1)
        tasks = zip(y[val].T, predicted.T, strict=True)
        scores.append(np.mean([score(true, guess) for true, guess in tasks if np.ptp(true)]))
    return scores


def screen(arguments, header, jobs):
    """Print a row for each job, which `jobs` holds under its title."""
    from kerasgraph.data import MoleculeFeaturizer, bulk

    folder = arguments.out.resolve() / "pretraining"
    folder.mkdir(parents=True, exist_ok=True)
    text = gzip.decompress((common.SHARED / "data/pretrain/chembl.smi.gz").read_bytes()).decode()
    smiles = text.splitlines()[:MOLECULES]
    (folder / "molecules.smi").write_text("\n".join(smiles))
    os.environ["KERASGRAPH_CACHE"] = str(folder)
    bulk.describe(smiles, MoleculeFeaturizer())  # once, for all runs
    placed = [{"folder": str(folder), **USUAL, **job} for job in jobs.values()]
    rows = []
    for title, run in zip(jobs, common.run_all(short_run, placed, arguments), strict=True):
        loss = "" if run["descriptors_loss"] is None else f"{run['descriptors_loss']:.3f}"
        means = [f"{np.mean(run[dataset]):.3f}" for dataset in REGRESSION + CLASSIFICATION]
        rows.append([title, f"{run['weights']:,}", f"{run['seconds']:.0f}", loss, *means])
    columns = ["Weights", "Seconds", "Descriptors' loss", *REGRESSION, *CLASSIFICATION]
    common.print_table([header, *columns], rows)


def optimizers(arguments):
    jobs = {"{}, {}, {}".format(*each): {"optimizer": each} for each in OPTIMIZERS}
    screen(arguments, "Optimizer, rate, batch", jobs)


def objectives(arguments):
    jobs = {each or "not pretrained": {"objectives": each} for each in OBJECTIVES}
    screen(arguments, "Objectives", jobs)


def architectures(arguments):
    jobs = {}
    for preset, changes in ARCHITECTURES:
        title = ", ".join([preset.split("_")[0], *(f"{k}={v}" for k, v in changes.items())])
        jobs[title] = {"preset": preset, "changes": changes}
    screen(arguments, "Backbone", jobs)


if __name__ == "__main__":
    common.run_command(__doc__, optimizers, objectives, architectures)
