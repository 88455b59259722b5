"""Training, validation and test parts of a dataset. Invalid rows are in no part."""

from collections.abc import Sequence

import numpy as np

from kerasgraph.data.dataset import GraphDataset
from kerasgraph.data.featurizer import parse_smiles

Fractions = Sequence[float]


class TooFewScaffoldsError(ValueError):
    """The molecules have fewer scaffolds than the split has parts."""


def random_split(
    dataset: GraphDataset, fractions: Fractions = (0.8, 0.1, 0.1), seed: int = 0
) -> tuple[GraphDataset, ...]:
    """Split at random, into one part for each of `fractions`.

    Example:
        >>> from kerasgraph.data import from_smiles
        >>> parts = random_split(from_smiles(["C" * n for n in range(1, 21)]), seed=0)
        >>> [part.num_graphs for part in parts]
        [16, 2, 2]
    """
    return tuple(dataset.subset(rows) for rows in random_rows(dataset, fractions, seed))


def scaffold_split(
    dataset: GraphDataset, fractions: Fractions = (0.8, 0.1, 0.1), seed: int = 0
) -> tuple[GraphDataset, ...]:
    """Split so that no Bemis-Murcko scaffold is in two parts.

    Scaffolds larger than half the smallest part are placed first, which sends
    them to training; the rest are shuffled by `seed`. Molecules without rings
    share one scaffold.

    Example:
        >>> from kerasgraph.data import from_smiles
        >>> rings = from_smiles(["C1" + "C" * n + "1" for n in range(2, 12)])
        >>> [part.num_graphs for part in scaffold_split(rings, seed=0)]
        [8, 1, 1]
    """
    return tuple(dataset.subset(rows) for rows in scaffold_rows(dataset, fractions, seed))


def random_rows(dataset: GraphDataset, fractions: Fractions, seed: int) -> list[np.ndarray]:
    """The rows of each part of `random_split`."""
    rows = np.random.default_rng(seed).permutation(dataset.valid_rows)
    ends = np.cumsum(_sizes(len(rows), fractions))
    return [np.sort(part) for part in np.split(rows, ends[:-1])]


def scaffold_rows(dataset: GraphDataset, fractions: Fractions, seed: int) -> list[np.ndarray]:
    """The rows of each part of `scaffold_split`."""
    if dataset.smiles is None:
        raise ValueError("A scaffold split needs molecules. For other graphs, use a random split.")
    sizes = _sizes(dataset.num_graphs, fractions)
    by_scaffold: dict[str, list[int]] = {}
    for row in dataset.valid_rows:
        by_scaffold.setdefault(scaffold(dataset.smiles[row]), []).append(row)
    groups = [by_scaffold[key] for key in sorted(by_scaffold)]
    if len(groups) < np.count_nonzero(sizes):
        raise TooFewScaffoldsError(
            f"The molecules have {len(groups)} distinct scaffold(s), too few for "
            f"{np.count_nonzero(sizes)} parts. Use a random split."
        )
    groups = [groups[index] for index in np.random.default_rng(seed).permutation(len(groups))]
    large = max(1, sizes[sizes > 0].min() / 2)
    groups.sort(key=lambda group: -len(group) if len(group) > large else 0)
    parts: list[list[int]] = [[] for _ in sizes]
    for index, group in enumerate(groups):
        room = sizes - [len(part) for part in parts]
        empty = [part for part, size in enumerate(sizes) if size and not parts[part]]
        if len(empty) == len(groups) - index:
            part = empty[0]
        else:
            part = int(np.argmax(room >= len(group) if room.max() >= len(group) else room))
        parts[part].extend(group)
    return [np.sort(np.array(part, int)) for part in parts]


def scaffold(smiles: str) -> str:
    """The canonical SMILES of a molecule's Bemis-Murcko scaffold, without stereochemistry."""
    from rdkit import Chem
    from rdkit.Chem.Scaffolds import MurckoScaffold

    molecule = parse_smiles(smiles)
    Chem.RemoveStereochemistry(molecule)
    return str(MurckoScaffold.MurckoScaffoldSmiles(mol=molecule))


def _sizes(count: int, fractions: Fractions) -> np.ndarray:
    """Whole sizes that add up to `count`, at least 1 for each positive fraction."""
    shares = np.asarray(fractions, float)
    if shares.ndim != 1 or (shares < 0).any() or not np.isclose(shares.sum(), 1):
        raise ValueError(f"fractions must be non-negative and add up to 1. Received: {fractions}.")
    if count < np.count_nonzero(shares):
        raise ValueError(f"Cannot split {count} graph(s) into {np.count_nonzero(shares)} parts.")
    sizes = np.maximum(np.round(shares * count), shares > 0).astype(int)
    while sizes.sum() != count:
        sizes[np.lexsort((shares, sizes))[-1]] += np.sign(count - sizes.sum())
    return sizes
