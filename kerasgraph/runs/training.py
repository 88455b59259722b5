"""One training run, from a source to a finished folder."""

import dataclasses
import hashlib
import json
import time
from typing import Any, Protocol

import keras
import numpy as np

import kerasgraph
from kerasgraph import backend, losses, models, presets
from kerasgraph.callbacks import SeedEachEpoch
from kerasgraph.data.dataset import require_valid
from kerasgraph.files import atomic_path, read_json, write_json
from kerasgraph.runs.folder import RunFolder
from kerasgraph.runs.monitor import Monitor
from kerasgraph.runs.prediction import write_predictions
from kerasgraph.runs.problem import settle_kind, split_rows
from kerasgraph.runs.recipe import Recipe
from kerasgraph.runs.report import draw_report
from kerasgraph.runs.scores import constant_predictions, score
from kerasgraph.runs.source import Source

DEFAULT_PRESET = "gradformer_small"
UNTRAINED_PRESET = "gradformer_small"
"""The default for graphs that are not molecules."""


@dataclasses.dataclass(frozen=True)
class Settings:
    """The choices of a run.

    `recipe` holds the changes to the preset's recipe, and `model` arguments of `from_preset`.
    """

    preset: str | None = None
    task: str | None = None
    split: str | None = None
    split_column: str | None = None
    seed: int = 0
    recipe: dict[str, Any] = dataclasses.field(default_factory=dict)
    model: dict[str, Any] = dataclasses.field(default_factory=dict)


class Display(Protocol):
    """Where a run shows its progress."""

    def say(self, text: str) -> None: ...

    def show_epoch(self, row: dict[str, Any]) -> None: ...

    def progress_bars(self) -> keras.callbacks.Callback: ...


def train(
    source: Source, settings: Settings, folder: RunFolder, display: Display, resume: bool = False
) -> dict[str, Any]:
    """Train, write the folder's files, and return what `metrics.json` holds."""
    started = time.perf_counter()
    require_valid(source.dataset, source.table.source)
    kind = settle_kind(source, settings.task)
    preset = settings.preset or _default_preset(source, folder, resume)
    recipe = Recipe.changed(presets.find_preset(preset).config.get("recipe", {}), settings.recipe)
    split, rows = split_rows(
        source, settings.split, settings.split_column, settings.seed, display.say
    )

    keras.utils.set_random_seed(settings.seed)
    model = _make_model(kind, source, preset, settings.model)
    dataset = model.as_dataset(source.dataset)
    dataset.batch_size, dataset.seed = recipe.batch_size, settings.seed
    parts = {name: dataset.subset(index) for name, index in rows.items()}
    if np.isnan(parts["train"].labels).all():
        raise ValueError("The training part has no label.")
    optimizer = recipe.make_optimizer(len(model.batches(parts["train"])))
    model.compile(optimizer, _LOSSES[kind](), jit_compile=backend.SUPPORTS_XLA)

    choices = {"preset": preset, "kind": kind, "split": split, "seed": settings.seed}
    choices |= {
        "targets": dataset.target_names,
        "model": settings.model,
        **dataclasses.asdict(recipe),
    }
    record = {
        "kerasgraph_version": kerasgraph.__version__,
        "source": source.table.source,
        "smiles_column": source.smiles_column,
        "settings": {**choices, "backend": keras.backend.backend(), "data": _digest(source, rows)},
    }
    folder.start(record, resume)
    if folder.metrics.exists():
        display.say(f"The run in {folder.path} is finished already.")
        return read_json(folder.metrics)
    sizes = ", ".join(f"{len(index)} {name}" for name, index in rows.items())
    display.say(f"Split ({split}): {sizes}.")
    display.say(
        f"Training {preset} ({model.count_params():,} weights) with {recipe.optimizer} "
        f"on {keras.backend.backend()}, for up to {recipe.epochs} epochs."
    )

    monitor = Monitor(
        kind, parts["train"], parts["val"], recipe.patience, folder, display.show_epoch
    )
    if folder.checkpoint.exists():
        model.optimizer.build(model.trainable_variables)
        monitor.resume(model)
        display.say(f"Resuming after epoch {len(monitor.history)}.")
    model.start_training(parts["train"])
    if len(monitor.history) < recipe.epochs and not monitor.out_of_patience:
        model.fit(
            parts["train"],
            epochs=recipe.epochs,
            initial_epoch=len(monitor.history),
            callbacks=[SeedEachEpoch(settings.seed), monitor, display.progress_bars()],
            verbose=0,
        )
    model.set_weights(monitor.best_weights)

    names = dataset.target_names
    predictions = {name: model.predict(parts[name], verbose=0) for name in ("val", "test")}
    baseline = constant_predictions(kind, parts["train"].labels, predictions["test"].shape)
    metrics = {
        **{name: score(kind, parts[name].labels, p, names) for name, p in predictions.items()},
        "test_baseline": score(kind, parts["test"].labels, baseline, names),
        "kind": kind,
        "rows": {
            **{name: len(index) for name, index in rows.items()},
            "skipped": len(dataset.invalid),
        },
        "best_epoch": monitor.best_epoch,
        "epochs": len(monitor.history),
    }
    with atomic_path(folder.model) as scratch:
        model.save(scratch)
    tested = source.table.select(rows["test"])
    write_predictions(
        folder.test_predictions, model, [(tested, parts["test"], predictions["test"])]
    )
    folder.write_history(monitor.history)
    draw_report(folder.report, monitor.history, metrics, parts["test"], predictions["test"])
    metrics["seconds"] = round(time.perf_counter() - started, 1)
    write_json(folder.metrics, metrics)
    folder.checkpoint.unlink()
    return metrics


_LOSSES = {
    "regression": losses.MaskedMeanSquaredError,
    "binary": losses.MaskedBinaryCrossentropy,
    "multiclass": losses.MaskedSparseCategoricalCrossentropy,
}


def _default_preset(source: Source, folder: RunFolder, resume: bool) -> str:
    if resume and folder.record.exists():  # it may have begun under another release's default
        return str(folder.read_record()["settings"].get("preset", DEFAULT_PRESET))
    return UNTRAINED_PRESET if source.dataset.smiles is None else DEFAULT_PRESET


def _make_model(kind: str, source: Source, preset: str, changes: dict[str, Any]) -> Any:
    dataset = source.dataset
    options: dict[str, Any] = {"num_tasks": dataset.num_tasks, "load_head": False, **changes}
    if kind == "multiclass":
        options["num_classes"] = len(dataset.class_names or ())
    config = presets.find_preset(preset).config["backbone"]["config"]
    if dataset.smiles is None or config.get("featurizer", "auto") is None:
        options |= dataset.schema
    task = models.GraphRegressor if kind == "regression" else models.GraphClassifier
    return task.from_preset(preset, **options)


def _digest(source: Source, rows: dict[str, np.ndarray]) -> str:
    """Changes when the molecules, the labels or the split do."""
    labels = np.asarray(source.dataset.labels).tolist()
    content = [source.dataset.smiles, labels, [index.tolist() for index in rows.values()]]
    return hashlib.sha256(json.dumps(content).encode()).hexdigest()[:16]
