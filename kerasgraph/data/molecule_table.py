"""Tables of molecules: which column is the SMILES, and which are the targets."""

import collections
import warnings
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
from kerasgraph.data.targets import Target, looks_like_target, may_be_identifier, read_target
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
        path: Delimited text, `.smi` or `.sdf`, perhaps gzipped, or `.xlsx`; see docs/data.md.
        smiles_column: By default the column named so, or the only one that holds SMILES.
        target_columns: By default all columns of numbers or yes/no values that are
            not identifiers; see `target_names` of the result. `[]` reads no labels.
        batch_size: The mean number of graphs in a batch.
        featurizer: A model with another featurizer featurizes the SMILES again.

    Example:
        >>> data = read_csv("BBBP.csv", target_columns=["p_np"])  # doctest: +SKIP
    """
    return read_molecules(read_table(path), smiles_column, target_columns, batch_size, featurizer)


def read_sdf(
    path: PathLike,
    target_columns: Sequence[str] | str | None = None,
    batch_size: int = 32,
    featurizer: MoleculeFeaturizer = DEFAULT_FEATURIZER,
) -> GraphDataset:
    """Read an SD file, perhaps gzipped, as `read_csv` reads a table. Its fields are the columns.

    A record that RDKit cannot read keeps its row. Coordinates give only the stereochemistry.

    Example:
        >>> data = read_sdf("compounds.sdf", target_columns="pIC50")  # doctest: +SKIP
    """
    return read_molecules(read_table(path, ".sdf"), None, target_columns, batch_size, featurizer)


def read_molecules(
    table: Table,
    smiles_column: str | None,
    target_columns: Sequence[str] | str | None,
    batch_size: int,
    featurizer: MoleculeFeaturizer,
) -> GraphDataset:
    """A table's dataset, with a warning for each thing that is doubtful."""
    position = find_smiles(table, smiles_column)
    targets = find_targets(table, target_columns, ignore=[position])
    dataset = table_dataset(table, position, targets, featurizer, batch_size)
    require_valid(dataset, table.source)
    warn_invalid(dataset, table.source, stacklevel=4)
    for note in table.notes:
        warnings.warn(f"{table.source}: {note}", stacklevel=3)
    return dataset


def find_smiles(table: Table, name: str | None) -> int:
    """The position of the SMILES column."""
    if not table.rows:
        raise ValueError(f"{table.source} has no rows of molecules.")
    if name is not None:
        return table.find(name)
    if table.structures is not None:
        return table.structures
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
        if doubtful := [i for i in positions if may_be_identifier(table, i)]:
            sure = sorted(set(positions) - set(doubtful))
            positions = sure or positions
            table.notes.append(
                f"The whole numbers of {table.listing(doubtful)} never repeat, like ids. They are "
                f"{'not targets' if sure else 'targets, for want of others'}. To choose yourself, "
                "use --target-columns (in Python, target_columns)."
            )
    else:
        positions = [table.find(name) for name in ([names] if isinstance(names, str) else names)]
    chosen, named = collections.Counter(positions), collections.Counter(table.header)
    for i in positions:
        if i in ignore or chosen[i] > 1 or named[table.header[i]] > 1:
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
    for row, line in enumerate(table.lines):
        if line in table.faults and smiles_position == table.structures:
            dataset.errors[row] = table.faults[line]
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
