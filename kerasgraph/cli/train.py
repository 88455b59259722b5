"""`kerasgraph train`."""

import enum
import json
from pathlib import Path
from typing import Annotated, Any

import typer

from kerasgraph.cli.common import Data, SmilesColumn, TargetColumns
from kerasgraph.cli.display import Display
from kerasgraph.runs import training
from kerasgraph.runs.folder import RunFolder
from kerasgraph.runs.recipe import OPTIMIZERS
from kerasgraph.runs.source import open_source


class Split(enum.StrEnum):
    scaffold = "scaffold"
    random = "random"


class Task(enum.StrEnum):
    regression = "regression"
    classification = "classification"


class Loss(enum.StrEnum):
    mse = "mse"
    mae = "mae"


class Schedule(enum.StrEnum):
    cosine = "cosine"
    constant = "constant"


def train(
    data: Data,
    out: Annotated[Path, typer.Option(help="The folder for the run.")],
    smiles_column: SmilesColumn = None,
    target_columns: TargetColumns = None,
    task: Annotated[Task | None, typer.Option(help="By default, judged from the labels.")] = None,
    preset: Annotated[
        str | None,
        typer.Option(
            help="A name from `kerasgraph presets`, a folder, or hf://owner/name. By default "
            f"{training.DEFAULT_PRESET}, for molecules."
        ),
    ] = None,
    optimizer: Annotated[str | None, typer.Option(help=f"{', '.join(OPTIMIZERS)}.")] = None,
    split: Annotated[
        Split | None, typer.Option(help="80/10/10. By default scaffold, for molecules.")
    ] = None,
    split_column: Annotated[str | None, typer.Option(help="A column of train, val, test.")] = None,
    epochs: Annotated[int | None, typer.Option(min=1, help="The most epochs to run.")] = None,
    patience: Annotated[
        int | None, typer.Option(min=1, help="Stop after so many epochs without a better score.")
    ] = None,
    batch_size: Annotated[int | None, typer.Option(min=1, help="Graphs in a batch.")] = None,
    learning_rate: Annotated[float | None, typer.Option(help="The peak learning rate.")] = None,
    rho: Annotated[float | None, typer.Option(min=0, help="The perturbation's radius.")] = None,
    seed: Annotated[
        int, typer.Option(min=0, max=2**31 - 1, help="For the split, the weights and the order.")
    ] = 0,
    resume: Annotated[bool, typer.Option("--resume", help="Continue a stopped run.")] = False,
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Replace an earlier run.")] = False,
    descriptors: Annotated[
        bool | None, typer.Option(help="Give the head RDKit's descriptors too.", show_default=False)
    ] = None,
    from_scratch: Annotated[
        bool, typer.Option("--from-scratch", help="Leave out the preset's weights.")
    ] = False,
    freeze_backbone: Annotated[
        bool, typer.Option("--freeze-backbone", help="Train the head alone.")
    ] = False,
    balance_classes: Annotated[
        bool, typer.Option("--balance-classes", help="Weight each class by its rarity.")
    ] = False,
    ensemble: Annotated[
        int | None, typer.Option(min=1, max=100, help="Train so many models, and average them.")
    ] = None,
    best_by: Annotated[
        str | None, typer.Option(help="The validation score that picks the epoch, or `last`.")
    ] = None,
    loss: Annotated[Loss | None, typer.Option(help="For regression.")] = None,
    overrides: Annotated[
        list[str] | None,
        typer.Option("--set", metavar="NAME=VALUE", help="A model's argument, such as gfsa=true."),
    ] = None,
    schedule: Annotated[
        Schedule | None, typer.Option(help="The learning rate's, after its warm-up.")
    ] = None,
) -> None:
    """Train a model on DATA, test it, and save it. Unset options follow the preset's recipe."""
    if split and split_column:
        raise ValueError("Pass --split or --split-column, not both.")
    folder = RunFolder(out)
    folder.check_usable(resume, overwrite, inputs=[Path(data)])
    changes = {
        "optimizer": optimizer and optimizer.lower(),
        "epochs": epochs,
        "patience": patience,
        "batch_size": batch_size,
        "learning_rate": learning_rate,
        "schedule": schedule and schedule.value,
        "rho": rho,
        "regression_loss": loss and loss.value,
        "best_by": best_by and best_by.lower().replace("-", "_"),
        "ensemble": ensemble,
        "balance_classes": balance_classes or None,
        "freeze_backbone": freeze_backbone or None,
    }
    model = _given({"descriptors": descriptors, "load_weights": False if from_scratch else None})
    model |= dict(map(_assignment, overrides or ()))
    settings = training.Settings(
        preset, task and task.value, split, split_column, seed, _given(changes), model
    )
    source = open_source(data, smiles_column, target_columns, split_column)
    with Display() as display:
        display.show_training_source(source)
        if source.targets:
            display.say(f"Targets: {', '.join(target.name for target in source.targets)}")
        display.show_result(training.train(source, settings, folder, display, resume), folder)


def _given(options: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in options.items() if value is not None}


def _assignment(text: str) -> tuple[str, Any]:
    """A value is JSON, or else text."""
    name, equals, value = (part.strip() for part in text.partition("="))
    if not (name and equals and value):
        raise ValueError(f"--set takes NAME=VALUE, not {text!r}.")
    python = {"True": "true", "False": "false", "None": "null"}
    try:
        return name.replace("-", "_"), json.loads(python.get(value, value))
    except ValueError:
        return name.replace("-", "_"), value
