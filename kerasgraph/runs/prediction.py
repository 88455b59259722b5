"""Predictions as a table: the input's columns, then ours."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

from kerasgraph.data import GraphDataset
from kerasgraph.data.table import Table, read_parts, write_table
from kerasgraph.files import PathLike

Part = tuple[Table, GraphDataset, np.ndarray]


def write_predictions(path: PathLike, model: Any, parts: Iterable[Part]) -> None:
    """Write one row for each row of the tables. One without a prediction has NaN and the reason."""
    rows = _rows(model, parts)
    write_table(path, next(rows), rows)


def _rows(model: Any, parts: Iterable[Part]) -> Iterator[list[str]]:
    for index, (table, dataset, predictions) in enumerate(parts):
        columns = _prediction_columns(model, predictions)
        columns["error"] = [error or "" for error in dataset.errors]
        if index == 0:
            header = list(table.header)
            for position, name in enumerate(header):
                if name in columns:  # such as when the input is an earlier output
                    while name in columns or name in header:
                        name += "_input"
                    header[position] = name
            yield [*header, *columns]
        for cells, *ours in zip(table.rows, *columns.values(), strict=True):
            yield [*cells, *ours]


def check_output(path: Path, protected: list[Path], overwrite: bool) -> None:
    """Unless asked, replace nothing but an earlier file of predictions."""
    if path.is_dir():
        raise FileExistsError(f"{path} is a folder. --out names a file.")
    if overwrite or not path.is_file() or not path.stat().st_size:
        return
    if any(other.exists() and path.samefile(other) for other in protected):
        problem = "is this command's input, or part of the run"
    elif not _holds_predictions(path):
        problem = "exists, and is not a file of predictions"
    else:
        return
    raise FileExistsError(f"{path} {problem}. Choose another --out, or pass --overwrite.")


def _holds_predictions(path: Path) -> bool:
    try:
        header = next(read_parts(path, 1)).header
    except ValueError:
        return False
    return header[-1] == "error" and any(name.endswith("_pred") for name in header)


def _prediction_columns(model: Any, predictions: np.ndarray) -> dict[str, list[str]]:
    def numbers(values: np.ndarray) -> list[str]:
        return ["NaN" if np.isnan(value) else str(value) for value in values]

    count = model.num_tasks
    names = model.target_names or (
        ["target"] if count == 1 else [f"target_{i}" for i in range(count)]
    )
    if not getattr(model, "num_classes", None):
        return {f"{name}_pred": numbers(predictions[:, i]) for i, name in enumerate(names)}
    classes = model.class_names or [str(number) for number in range(model.num_classes)]
    likeliest = ["NaN" if np.isnan(row[0]) else classes[row.argmax()] for row in predictions]
    chances = {
        f"{names[0]}_prob_{name}": numbers(predictions[:, i]) for i, name in enumerate(classes)
    }
    return {f"{names[0]}_pred": likeliest, **chances}
