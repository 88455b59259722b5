"""Tables of molecules: which column is the SMILES, and which are the targets."""

from collections.abc import Sequence

import numpy as np

from kerasgraph.data.dataset import (
    DEFAULT_FEATURIZER,
    GraphDataset,
    molecule_dataset,
    require_valid,
    warn_invalid,
)
from kerasgraph.data.featurizer import InvalidMoleculeError, MoleculeFeaturizer, parse_smiles
from kerasgraph.data.table import Table, read_table
from kerasgraph.data.targets import Target, looks_like_target, read_target
from kerasgraph.files import PathLike


def read_csv(
    path: PathLike,
    smiles_column: str | None = None,
    target_columns: Sequence[str] | str | None = None,
    batch_size: int = 32,
    featurizer: MoleculeFeaturizer = DEFAULT_FEATURIZER,
) -> GraphDataset:
    """Read a table of molecules. Invalid ones keep their rows, and a warning gives their lines.

    Args:
        path: A delimited text file, perhaps gzipped. docs/data.md lists the forms.
        smiles_column: By default the column named so, or the only one that holds SMILES.
        target_columns: By default all columns of numbers or yes/no values that are
            not identifiers; see `target_names` of the result. `[]` reads no labels.
        batch_size: The mean number of graphs in a batch.
        featurizer: A model with another featurizer featurizes the SMILES again.

    Example:
        >>> data = read_csv("BBBP.csv", target_columns=["p_np"])  # doctest: +SKIP
    """
    table = read_table(path)
    position = find_smiles(table, smiles_column)
    targets = find_targets(table, target_columns, ignore=[position])
    dataset = table_dataset(table, position, targets, featurizer, batch_size)
    require_valid(dataset, table.source)
    warn_invalid(dataset, table.source)
    return dataset


def find_smiles(table: Table, name: str | None) -> int:
    """The position of the SMILES column."""
    if not table.rows:
        raise ValueError(f"{table.source} has a header ({table.listing()}) but no rows.")
    if name is not None:
        return table.find(name)
    columns = range(len(table.header))
    found = [i for i in columns if "smiles" in table.header[i].casefold()]
    if len(found) != 1:
        found = [i for i in found or columns if _holds_smiles(table.column(i))]
    if len(found) != 1:
        problem = "several columns of SMILES" if found else "no column of SMILES among"
        raise ValueError(
            f"{table.source} has {problem}: {table.listing(found or None)}. Name the one to use "
            "with --smiles-column (in Python, smiles_column)."
        )
    if _is_smiles(table.header[found[0]]):
        raise ValueError(
            f"{table.source} seems to have no header: its first row holds the molecule "
            f"{table.header[found[0]]!r}. Add a first line that names the columns."
        )
    return found[0]


def find_targets(
    table: Table, names: Sequence[str] | str | None, ignore: Sequence[int]
) -> list[Target]:
    """The named target columns, or all that look like targets."""
    if names is None:
        others = (i for i in range(len(table.header)) if i not in ignore)
        positions = [i for i in others if looks_like_target(table, i)]
    else:
        positions = [table.find(name) for name in ([names] if isinstance(names, str) else names)]
    for i in positions:
        if i in ignore or positions.count(i) > 1 or table.header.count(table.header[i]) > 1:
            raise ValueError(f"{table.source}: column {table.header[i]!r} is used twice.")
    return [read_target(table, i) for i in positions]


def table_dataset(
    table: Table,
    smiles_position: int,
    targets: Sequence[Target],
    featurizer: MoleculeFeaturizer = DEFAULT_FEATURIZER,
    batch_size: int = 32,
) -> GraphDataset:
    """Featurize a table's molecules, without reporting the invalid ones."""
    class_names = targets[0].class_names if targets else None
    for target in targets[1:]:
        if target.class_names != class_names:
            raise ValueError(
                f"{table.source}: columns {targets[0].name!r} and {target.name!r} do not have "
                "the same classes. Read them one at a time, or write both as numbers."
            )
    dataset = molecule_dataset(
        table.column(smiles_position),
        featurizer,
        labels=np.stack([target.values for target in targets], 1) if targets else None,
        batch_size=batch_size,
        target_names=[target.name for target in targets] or None,
        class_names=class_names,
    )
    dataset.lines = table.lines
    return dataset


def _is_smiles(text: str) -> bool:
    try:
        parse_smiles(text)
    except InvalidMoleculeError:
        return False
    return True


def _holds_smiles(cells: list[str]) -> bool:
    sample = [cell for cell in cells if cell][:20]
    return bool(sample) and 2 * sum(map(_is_smiles, sample)) > len(sample)
