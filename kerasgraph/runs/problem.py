"""What is to be learned from a source: the kind of task, its model and loss, and the parts."""

from collections.abc import Callable
from typing import Any

import keras
import numpy as np

from kerasgraph import losses, models, presets
from kerasgraph.data import GraphDataset
from kerasgraph.data.node_graph import PARTS, part_name
from kerasgraph.data.splits import TooFewScaffoldsError, random_rows, scaffold_rows
from kerasgraph.data.targets import MAX_CLASSES
from kerasgraph.runs.recipe import Recipe
from kerasgraph.runs.source import Source

_FRACTIONS = (0.8, 0.1, 0.1)


def settle_kind(source: Source, task: str | None) -> str:
    """`"regression"`, `"binary"` or `"multiclass"`. Numbered classes get their names here."""
    table, dataset = source.table, source.dataset
    if not source.targets:
        raise ValueError(
            f"{table.source} has no column of labels among {table.listing()}. "
            "Name one with --target-columns."
        )
    for target in source.targets:
        if np.isnan(target.values[dataset.valid_rows]).all():
            raise ValueError(f"{table.source}: column {target.name!r} labels no valid molecule.")
    kinds = {target.kind: target.name for target in source.targets}
    if task == "regression":
        if dataset.class_names:
            raise ValueError(f"--task regression needs numbers, not classes {dataset.class_names}.")
        return task
    if task == "classification" and "regression" in kinds:
        _number_classes(source)
        kinds = {source.targets[0].kind: ""}
    if len(kinds) > 1:
        raise ValueError(
            f"The targets are of different kinds: {kinds['binary']!r} is yes/no and "
            f"{kinds['regression']!r} is a measurement. Choose some with --target-columns, or "
            "treat all as numbers with --task regression."
        )
    if "multiclass" in kinds and len(source.targets) > 1:
        raise ValueError("Several classes need a run for each target. Use --target-columns.")
    return next(iter(kinds))


def _number_classes(source: Source) -> None:
    target = source.targets[0]
    present = ~np.isnan(target.values)
    classes, numbers = np.unique(target.values[present], return_inverse=True)
    if len(source.targets) > 1 or len(classes) > MAX_CLASSES or (classes % 1).any():
        raise ValueError(
            "--task classification needs targets that are all 0 or 1, or one target of whole "
            f"numbers with at most {MAX_CLASSES} different values."
        )
    target.values[present] = numbers
    target.class_names = source.dataset.class_names = [f"{value:.0f}" for value in classes]
    source.dataset.labels = target.values[:, None]


def loads_weights(preset: str, changes: dict[str, Any]) -> bool:
    return bool(presets.find_preset(preset).has_weights and changes.get("load_weights", True))


def make_model(kind: str, source: Source, preset: str, changes: dict[str, Any]) -> Any:
    """The preset's backbone, under a new head for the source's targets."""
    dataset = source.dataset
    options: dict[str, Any] = {"num_tasks": dataset.num_tasks, "load_head": False}
    if kind == "multiclass":
        options["num_classes"] = len(dataset.class_names or ())
    found = presets.find_preset(preset)
    reads_molecules = found.config["backbone"]["config"].get("featurizer", "auto") is not None
    if dataset.smiles is None or not reads_molecules:
        options |= dataset.schema
    if dataset.smiles is None and reads_molecules and loads_weights(preset, changes):
        raise ValueError(
            f"The weights of {preset} are for molecules, and {source.table.source} holds other "
            "graphs. Choose another --preset, or pass --from-scratch."
        )
    task = models.GraphRegressor if kind == "regression" else models.GraphClassifier
    try:
        return task.from_preset(preset, **{**options, **changes})
    except TypeError as error:
        if changes:  # an unknown name, or a value of the wrong type
            raise ValueError(f"Cannot build {preset} with {changes}: {error}") from None
        raise


def make_loss(kind: str, recipe: Recipe, train: GraphDataset) -> keras.Loss:
    if kind == "regression":
        if recipe.balance_classes:
            raise ValueError("--balance-classes is for classes, and the targets are numbers.")
        absolute = recipe.regression_loss == "mae"
        return losses.MaskedMeanAbsoluteError() if absolute else losses.MaskedMeanSquaredError()
    count = 2 if kind == "binary" else len(train.class_names or ())
    weights = losses.balanced_weights(np.asarray(train.labels), count)
    binary, sparse = losses.MaskedBinaryCrossentropy, losses.MaskedSparseCategoricalCrossentropy
    return (binary if kind == "binary" else sparse)(
        class_weights=weights if recipe.balance_classes else None
    )


def split_rows(
    source: Source, split: str | None, column: str | None, seed: int, say: Callable[[str], None]
) -> tuple[str, dict[str, np.ndarray]]:
    """How the valid rows were split, and the rows of each part."""
    dataset = source.dataset
    if column is not None:
        return f"column {column!r}", _column_rows(source, column)
    if split == "scaffold" or (split is None and dataset.smiles is not None):
        try:
            rows = scaffold_rows(dataset, _FRACTIONS, seed)
            return "scaffold", dict(zip(PARTS, rows, strict=True))
        except TooFewScaffoldsError:
            if split is not None:
                raise
            say("There are too few scaffolds for a scaffold split, so the split is random.")
    return "random", dict(zip(PARTS, random_rows(dataset, _FRACTIONS, seed), strict=True))


def _column_rows(source: Source, column: str) -> dict[str, np.ndarray]:
    table, valid = source.table, source.dataset.valid_rows
    cells = table.column(table.find(column))
    parts = np.array([part_name(cell) for cell in cells])
    for row in valid:
        if parts[row] not in PARTS:
            raise ValueError(
                f"{table.source}, line {table.lines[row]}, column {column!r}: expected train, val "
                f"or test, not {cells[row]!r}."
            )
    rows = {part: valid[parts[valid] == part] for part in PARTS}
    for part in PARTS:
        if not len(rows[part]):
            raise ValueError(f"{table.source}: column {column!r} puts no valid row in {part!r}.")
    return rows
