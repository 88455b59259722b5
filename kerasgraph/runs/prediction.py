"""Predictions or embeddings as a table: the input's columns, then ours."""

import functools
import re
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

from kerasgraph.data import GraphDataset
from kerasgraph.data.table import Table, read_parts, write_table
from kerasgraph.files import PathLike
from kerasgraph.models import GraphEnsemble

Part = tuple[Table, GraphDataset, np.ndarray]
Columns = dict[str, list[str]]
_MARKS = {"predictions": ".*_pred", "embeddings": "embedding_0"}


def predict_members(model: Any, dataset: GraphDataset) -> np.ndarray:
    """`(members, rows, outputs)`. A task is its own only member."""
    if isinstance(model, GraphEnsemble):
        return model.predict_members(dataset, verbose=0)
    return np.asarray(model.predict(dataset, verbose=0))[None]


def write_predictions(path: PathLike, model: Any, parts: Iterable[Part]) -> None:
    """Write one row for each row of the tables, from the results of `predict_members`.

    A row without a prediction has NaN and the reason.
    """
    rows = _rows(functools.partial(_prediction_columns, model), parts)
    write_table(path, next(rows), rows)


def write_embeddings(path: PathLike, parts: Iterable[Part]) -> None:
    """As `write_predictions`, from `(rows, width)` vectors."""

    def columns(vectors: np.ndarray) -> Columns:
        return {f"embedding_{index}": _numbers(values) for index, values in enumerate(vectors.T)}

    rows = _rows(columns, parts)
    write_table(path, next(rows), rows)


def _rows(make: Callable[[np.ndarray], Columns], parts: Iterable[Part]) -> Iterator[list[str]]:
    for index, (table, dataset, values) in enumerate(parts):
        columns = make(values)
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


def check_output(path: Path, protected: list[Path], overwrite: bool, kind: str) -> None:
    """Unless asked, replace nothing but an earlier file of this kind."""
    if path.is_dir():
        raise FileExistsError(f"{path} is a folder. --out names a file.")
    if overwrite or not path.is_file() or not path.stat().st_size:
        return
    if any(other.exists() and path.samefile(other) for other in protected):
        problem = "is this command's input, or part of the run"
    elif not _holds(path, kind):
        problem = f"exists, and is not a file of {kind}"
    else:
        return
    raise FileExistsError(f"{path} {problem}. Choose another --out, or pass --overwrite.")


def _holds(path: Path, kind: str) -> bool:
    try:
        header = next(read_parts(path, 1)).header
    except ValueError:
        return False
    return header[-1] == "error" and any(re.fullmatch(_MARKS[kind], name) for name in header)


def _numbers(values: np.ndarray) -> list[str]:
    return ["NaN" if np.isnan(value) else str(value) for value in values]


def _prediction_columns(model: Any, each: np.ndarray) -> Columns:
    count, mean = model.num_tasks, each.mean(0)
    spread = each.std(0, ddof=1) if len(each) > 1 else None
    names = model.target_names or (
        ["target"] if count == 1 else [f"target_{i}" for i in range(count)]
    )
    columns = {}
    if not getattr(model, "num_classes", None):
        for i, name in enumerate(names):
            columns[f"{name}_pred"] = _numbers(mean[:, i])
            if spread is not None:
                columns[f"{name}_std"] = _numbers(spread[:, i])
        return columns
    classes = model.class_names or [str(number) for number in range(model.num_classes)]
    likeliest = ["NaN" if np.isnan(row[0]) else classes[row.argmax()] for row in mean]
    columns[f"{names[0]}_pred"] = likeliest
    if spread is not None:
        columns[f"{names[0]}_std"] = _numbers(spread[np.arange(len(mean)), mean.argmax(1)])
    for i, name in enumerate(classes):
        columns[f"{names[0]}_prob_{name}"] = _numbers(mean[:, i])
    return columns
