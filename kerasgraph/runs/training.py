"""One training run, from a source to a finished folder."""

import dataclasses
import hashlib
import json
import time
from collections.abc import Callable
from typing import Any, Protocol

import keras
import numpy as np

import kerasgraph
from kerasgraph import backend, models, presets
from kerasgraph.callbacks import SeedEachEpoch
from kerasgraph.data import GraphDataset
from kerasgraph.data.dataset import require_valid
from kerasgraph.files import atomic_path, read_json, write_json
from kerasgraph.runs.folder import RunFolder
from kerasgraph.runs.monitor import Monitor, choose_best_by
from kerasgraph.runs.prediction import predict_members, write_predictions
from kerasgraph.runs.problem import loads_weights, make_loss, make_model, settle_kind, split_rows
from kerasgraph.runs.recipe import Recipe
from kerasgraph.runs.report import draw_report
from kerasgraph.runs.scores import constant_predictions, score
from kerasgraph.runs.source import Source

DEFAULT_PRESET = "gradformer_small_chembl"
UNTRAINED_PRESET = "gradformer_small"
"""The default for graphs that are not molecules."""

Parts = dict[str, GraphDataset]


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
    preset, recipe = _preset_and_recipe(source, settings, folder, resume)
    best_by = choose_best_by(kind, recipe.best_by, asked="best_by" in settings.recipe)
    split, rows = split_rows(
        source, settings.split, settings.split_column, settings.seed, display.say
    )

    def new_model(member: int) -> Any:
        keras.utils.set_random_seed(settings.seed + member)
        model = make_model(kind, source, preset, settings.model)
        if recipe.freeze_backbone:
            model.backbone.trainable = False
        return model

    model = new_model(0)
    dataset = model.as_dataset(source.dataset)
    dataset.batch_size, dataset.seed = recipe.batch_size, settings.seed
    parts = {name: dataset.subset(index) for name, index in rows.items()}
    if np.isnan(parts["train"].labels).all():
        raise ValueError("The training part has no label.")
    optimizer = recipe.make_optimizer(len(model.batches(parts["train"])))
    loss = make_loss(kind, recipe, parts["train"])
    model.compile(optimizer, loss, jit_compile=backend.SUPPORTS_XLA)

    choices = {"preset": preset, "kind": kind, "split": split, "seed": settings.seed}
    choices |= {"targets": dataset.target_names, "model": settings.model}
    choices |= {**dataclasses.asdict(recipe), "backend": keras.backend.backend()}
    record = {
        "kerasgraph_version": kerasgraph.__version__,
        "source": source.table.source,
        "smiles_column": source.smiles_column,
        "settings": {**choices, "data": _digest(source, rows)},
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
    if recipe.freeze_backbone and not loads_weights(preset, settings.model):
        display.say("The frozen backbone's weights are random, and will stay so.")

    monitors = [
        Monitor(kind, parts, best_by, recipe.patience, folder.of_member(i), display.show_epoch)
        for i in range(recipe.ensemble)
    ]
    if recipe.ensemble == 1:
        _fit(model, parts["train"], recipe.epochs, monitors[0], display)
        each = {name: predict_members(model, parts[name]) for name in ("val", "test")}
    else:
        model, each = _fit_ensemble(model, new_model, parts, recipe.epochs, monitors, display)

    metrics = _metrics(kind, parts, each, monitors)
    metrics["rows"]["skipped"] = len(dataset.invalid)
    with atomic_path(folder.model) as scratch:
        model.save(scratch)
    tested = source.table.select(rows["test"])
    write_predictions(folder.test_predictions, model, [(tested, parts["test"], each["test"])])
    folder.write_history(
        [
            {"member": member, **row} if recipe.ensemble > 1 else row
            for member, monitor in enumerate(monitors, 1)
            for row in monitor.history
        ]
    )
    draw_report(folder.report, monitors[0].history, metrics, parts["test"], each["test"].mean(0))
    metrics["seconds"] = round(time.perf_counter() - started, 1)
    write_json(folder.metrics, metrics)
    for monitor in monitors:
        monitor.folder.checkpoint.unlink()
    return metrics


def _fit(model: Any, train: GraphDataset, epochs: int, monitor: Monitor, display: Display) -> None:
    """Train from the monitor's checkpoint, if it has one, and end with the best weights."""
    if monitor.folder.checkpoint.exists():
        if not model.optimizer.built:
            model.optimizer.build(model.trainable_variables)
        monitor.resume(model)
        display.say(f"Resuming after epoch {len(monitor.history)}.")
    model.start_training(train)
    if len(monitor.history) < epochs and not monitor.out_of_patience:
        model.fit(
            train,
            epochs=epochs,
            initial_epoch=len(monitor.history),
            callbacks=[SeedEachEpoch(train.seed), monitor, display.progress_bars()],
            verbose=0,
        )
    model.set_weights(monitor.best_weights)


def _fit_ensemble(
    trainer: Any,
    new_model: Callable[[int], Any],
    parts: Parts,
    epochs: int,
    monitors: list[Monitor],
    display: Display,
) -> tuple[models.GraphEnsemble, dict[str, np.ndarray]]:
    """The members take turns in one model, which compiles once. Also returns their predictions."""
    trainer.optimizer.build(trainer.trainable_variables)
    unused = [np.array(variable.numpy()) for variable in trainer.optimizer.variables]
    members, train = [], parts["train"].subset(range(parts["train"].num_rows))
    each: dict[str, list[np.ndarray]] = {"val": [], "test": []}
    for index, monitor in enumerate(monitors):
        display.say(f"Member {index + 1} of {len(monitors)}.")
        member = new_model(index)
        member.start_training(train)
        trainer.set_weights(member.get_weights())
        for variable, value in zip(trainer.optimizer.variables, unused, strict=True):
            variable.assign(value)
        train.seed = parts["train"].seed + index
        _fit(trainer, train, epochs, monitor, display)
        member.set_weights(monitor.best_weights)
        members.append(member)
        for name, predictions in each.items():
            predictions.append(trainer.predict(parts[name], verbose=0))
    return models.GraphEnsemble(members), {name: np.stack(rows) for name, rows in each.items()}


def _metrics(
    kind: str, parts: Parts, each: dict[str, np.ndarray], monitors: list[Monitor]
) -> dict[str, Any]:
    """`each` holds the members' predictions for the validation and test parts."""

    def scored(part: str, predictions: np.ndarray) -> Any:
        labels, names = np.asarray(parts[part].labels), parts[part].target_names or []
        return score(kind, labels, predictions, names)

    baseline = constant_predictions(kind, np.asarray(parts["train"].labels), each["test"].shape[1:])
    members = [
        {
            **{part: scored(part, predictions[index]) for part, predictions in each.items()},
            "best_epoch": monitor.best_epoch,
            "epochs": len(monitor.history),
        }
        for index, monitor in enumerate(monitors)
    ]
    return {
        **members[0],
        **{part: scored(part, predictions.mean(0)) for part, predictions in each.items()},
        "test_baseline": scored("test", baseline),
        "kind": kind,
        "rows": {name: part.num_rows for name, part in parts.items()},
        **({"members": members} if len(members) > 1 else {}),
    }


def _preset_and_recipe(
    source: Source, settings: Settings, folder: RunFolder, resume: bool
) -> tuple[str, Recipe]:
    """A resumed run keeps its defaults, which may be those of an earlier release."""
    began = folder.read_record()["settings"] if resume and folder.record.exists() else {}
    usual = UNTRAINED_PRESET if source.dataset.smiles is None else DEFAULT_PRESET
    preset = settings.preset or began.get("preset", usual)
    stored = presets.find_preset(preset).config.get("recipe", {})
    kept = {name: value for name, value in stored.items() if name in began or not began}
    return preset, Recipe.changed(kept, settings.recipe)


def _digest(source: Source, rows: dict[str, np.ndarray]) -> str:
    """Changes when the molecules, the labels or the split do."""
    labels = np.asarray(source.dataset.labels).tolist()
    content = [source.dataset.smiles, labels, [index.tolist() for index in rows.values()]]
    return hashlib.sha256(json.dumps(content).encode()).hexdigest()[:16]
