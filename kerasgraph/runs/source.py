"""The DATA argument: a file of molecules, or a dataset's name."""

import dataclasses
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from kerasgraph.data import GraphDataset, MoleculeFeaturizer, catalog, read_tu
from kerasgraph.data.molecule_table import find_smiles, find_targets, table_dataset
from kerasgraph.data.table import Table, read_parts, read_table
from kerasgraph.data.targets import Target

PART_ROWS = 8192


@dataclasses.dataclass
class Source:
    """A table, and the dataset and targets made from it, row for row."""

    table: Table
    dataset: GraphDataset
    targets: list[Target]
    smiles_column: str | None


def open_source(
    data: str,
    smiles_column: str | None = None,
    target_columns: Sequence[str] | None = None,
    split_column: str | None = None,
) -> Source:
    """Read DATA whole."""
    path, entry = _locate(data)
    if path.is_dir():
        return _graph_source(data, path, smiles_column or target_columns)
    if entry is not None:
        smiles_column = smiles_column or entry.smiles_column
        target_columns = entry.targets if target_columns is None else target_columns
    table = read_table(path)
    position = find_smiles(table, smiles_column)
    ignore = [position] + ([table.find(split_column)] if split_column else [])
    targets = find_targets(table, target_columns, ignore)
    return Source(table, table_dataset(table, position, targets), targets, table.header[position])


def stream_source(
    data: str, smiles_column: str | None, smiles_hint: str | None, featurizer: MoleculeFeaturizer
) -> tuple[int, Iterator[Source]]:
    """DATA's number of rows, and its parts without labels. Counting finds a faulty line early.

    `smiles_hint` names the SMILES column only if the table has such a column.
    """
    path, entry = _locate(data)
    if path.is_dir():
        source = _graph_source(data, path, smiles_column)
        return source.dataset.num_rows, iter([source])
    first = next(read_parts(path, PART_ROWS))
    hint = smiles_hint if smiles_hint in first.header and first.structures is None else None
    position = find_smiles(first, smiles_column or (entry.smiles_column if entry else hint))
    return sum(len(table.rows) for table in read_parts(path, PART_ROWS)), (
        Source(table, table_dataset(table, position, [], featurizer), [], table.header[position])
        for table in read_parts(path, PART_ROWS)
    )


def _locate(data: str) -> tuple[Path, Any]:
    """A table, with its entry in the catalogue if it has one, or the folder of a set of graphs."""
    if Path(data).is_file():
        return Path(data), None
    if data.lower() in catalog.NODE_GRAPHS:
        raise ValueError(f"{data} is one graph with labelled nodes. Use `kerasgraph search`.")
    if not catalog.is_dataset_name(data):
        raise FileNotFoundError(
            f"{data} is neither a file nor a dataset's name. The names are: "
            f"{', '.join(catalog.list_datasets())}."
        )
    return catalog.locate(data)


def _graph_source(name: str, path: Path, columns: Sequence[str] | None) -> Source:
    if columns:
        raise ValueError(f"{name} is a set of graphs, without columns to choose from.")
    dataset = read_tu(path)
    labels, classes = np.asarray(dataset.labels)[:, 0], dataset.class_names or []
    rows = [[str(row + 1), classes[int(label)]] for row, label in enumerate(labels)]
    table = Table(name, ["graph", "class"], rows, list(range(1, len(rows) + 1)))
    return Source(table, dataset, [Target("class", labels, classes)], None)
