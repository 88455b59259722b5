"""The DATA argument: a file of molecules, or a dataset's name."""

import dataclasses
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from kerasgraph.data import GraphDataset, MoleculeFeaturizer, catalog, read_tu
from kerasgraph.data.dataset import DEFAULT_FEATURIZER
from kerasgraph.data.molecule_table import find_smiles, find_targets, table_dataset
from kerasgraph.data.table import Table, read_table
from kerasgraph.data.targets import Target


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
    featurizer: MoleculeFeaturizer = DEFAULT_FEATURIZER,
    smiles_hint: str | None = None,
) -> Source:
    """Read DATA. `smiles_hint` names the SMILES column only if the table has such a column."""
    path = Path(data)
    if not path.is_file():
        if data.lower() in catalog.NODE_GRAPHS:
            raise ValueError(f"{data} is one graph with labelled nodes. Use `kerasgraph search`.")
        if not catalog.is_dataset_name(data):
            raise FileNotFoundError(
                f"{data} is neither a file nor a dataset's name. The names are: "
                f"{', '.join(catalog.list_datasets())}."
            )
        path, entry = catalog.locate(data)
        if entry is None:
            if smiles_column or target_columns:
                raise ValueError(f"{data} is a set of graphs, without columns to choose from.")
            return _graph_source(data, read_tu(path))
        smiles_column = smiles_column or entry.smiles_column
        target_columns = entry.targets if target_columns is None else target_columns
    table = read_table(path)
    if smiles_column is None and smiles_hint in table.header:
        smiles_column = smiles_hint
    position = find_smiles(table, smiles_column)
    ignore = [position] + ([table.find(split_column)] if split_column else [])
    targets = find_targets(table, target_columns, ignore)
    dataset = table_dataset(table, position, targets, featurizer)
    return Source(table, dataset, targets, table.header[position])


def _graph_source(name: str, dataset: GraphDataset) -> Source:
    labels, classes = np.asarray(dataset.labels)[:, 0], dataset.class_names or []
    rows = [[str(row + 1), classes[int(label)]] for row, label in enumerate(labels)]
    table = Table(name, ["graph", "class"], rows, list(range(1, len(rows) + 1)))
    return Source(table, dataset, [Target("class", labels, classes)], None)
