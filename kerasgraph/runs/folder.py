"""The folder that `kerasgraph train` writes. docs/cli.md describes its files."""

import json
import shutil
import zipfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import keras
import numpy as np

from kerasgraph.data.table import write_table
from kerasgraph.files import PathLike, atomic_path, check_version, read_json, write_json

RUN_VERSION = 1


class RunFolder:
    """`run.json` is written first and `metrics.json` last; a checkpoint exists in between."""

    remedy = "Choose another --out, continue the run with --resume, or replace it with --overwrite."

    def __init__(self, path: PathLike) -> None:
        self.path = Path(path)
        self.record = self.path / "run.json"
        self.checkpoint = self.path / "checkpoint.npz"
        self.model = self.path / "model.keras"
        self.test_predictions = self.path / "test_predictions.csv"
        self.history = self.path / "history.csv"
        self.report = self.path / "report.png"
        self.metrics = self.path / "metrics.json"

    @property
    def files(self) -> list[Path]:
        results = [self.metrics, self.report, self.history, self.test_predictions, self.model]
        return [*results, self.checkpoint, *self.path.glob("checkpoint-*.npz"), self.record]

    def of_member(self, index: int) -> "RunFolder":
        """This folder, with the checkpoint of one of an ensemble's members, counted from 0."""
        folder = RunFolder(self.path)
        if index:
            folder.checkpoint = self.path / f"checkpoint-{index + 1}.npz"
        return folder

    def check_usable(self, resume: bool, overwrite: bool, inputs: Sequence[Path] = ()) -> None:
        """Refuse to touch an earlier run unless asked, or one of the run's own `inputs`."""
        if resume and overwrite:
            raise ValueError("Pass --resume or --overwrite, not both.")
        for given in inputs:
            if given.resolve() in [file.resolve() for file in self.files]:
                raise FileExistsError(
                    f"The run would overwrite its input, {given}. Choose another --out."
                )
        if self.path.is_file():
            raise FileExistsError(f"{self.path} is a file. --out names a folder.")
        taken = [file.name for file in self.files if file.exists()]
        if taken and not overwrite and not (resume and self.record.exists()):
            raise FileExistsError(f"{self.path} holds an earlier run ({taken[0]}). {self.remedy}")

    def read_record(self) -> dict[str, Any]:
        record = read_json(self.record)
        check_version(record.get("format_version"), RUN_VERSION, f"The run in {self.path}")
        return record

    def start(self, record: dict[str, Any], resume: bool) -> None:
        """Begin a run, or check that this is the run to resume."""
        if resume and self.record.exists():
            earlier = self.read_record()
            if earlier.get("command") != record.get("command"):
                raise ValueError(f"Cannot resume {self.path}: another command wrote it.")
            before = earlier["settings"]
            for name, value in json.loads(json.dumps(record["settings"])).items():
                if before.get(name, value) != value:
                    how = f"KERAS_BACKEND={before[name]} and " if name == "backend" else ""
                    raise ValueError(
                        f"Cannot resume {self.path}: it began with {name} = {before[name]!r}, and "
                        f"this command has {value!r}. Repeat the first command, with {how}--resume."
                    )
        else:
            for file in self.files:
                file.unlink(missing_ok=True)
            write_json(self.record, {"format_version": RUN_VERSION, **record})
        for leftover in self.path.glob(".partial-*"):
            shutil.rmtree(leftover, ignore_errors=True)

    def write_history(self, history: list[dict[str, Any]]) -> None:
        names = [name for name in history[0] if name != "rank"]
        rows = ([row[name] for name in names] for row in history)
        cells = (["" if value is None else f"{value:.6g}" for value in row] for row in rows)
        write_table(self.history, names, cells)

    def save_checkpoint(self, model: keras.Model, best: list[np.ndarray], progress: Any) -> None:
        """Everything that the next epoch depends on, dropout's seeds included."""
        arrays = [variable.numpy() for variable in _state(model)] + best
        with atomic_path(self.checkpoint) as scratch:
            np.savez(scratch, *arrays, progress=json.dumps(progress))

    def load_checkpoint(self, model: keras.Model, num_best: int) -> tuple[list[np.ndarray], Any]:
        """Restore the model and its optimizer. Returns the best weights and the progress."""
        variables = _state(model)
        try:
            with np.load(self.checkpoint, allow_pickle=False) as stored:
                arrays = [stored[f"arr_{index}"] for index in range(len(variables) + num_best)]
                progress = json.loads(str(stored["progress"]))
            for variable, array in zip(variables, arrays, strict=False):
                variable.assign(array)
        except (zipfile.BadZipFile, KeyError, ValueError, EOFError) as error:
            raise ValueError(
                f"{self.checkpoint} is damaged ({error}). Start again with --overwrite."
            ) from None
        return arrays[len(variables) :], progress


def _state(model: keras.Model) -> list[keras.Variable]:
    variables = model.trainable_variables + model.non_trainable_variables
    return [*variables, *model.optimizer.variables]
