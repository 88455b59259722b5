"""Datasets from rows of named values: a pandas frame, RDKit molecules, or TFDS examples."""

import math
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from kerasgraph.data.adapters import Names, each_graph, labelled
from kerasgraph.data.dataset import DEFAULT_FEATURIZER, GraphDataset, from_smiles
from kerasgraph.data.featurizer import (
    ATOM_VOCAB_SIZES,
    BOND_VOCAB_SIZES,
    MoleculeFeaturizer,
    as_smiles,
    is_molecule,
)
from kerasgraph.data.graph import Graph
from kerasgraph.data.molecule_table import read_molecules
from kerasgraph.data.table import Table


def from_pandas(
    frame: Any,
    smiles_column: str | None = None,
    target_columns: Names = None,
    batch_size: int = 32,
    featurizer: MoleculeFeaturizer = DEFAULT_FEATURIZER,
) -> GraphDataset:
    """Read a data frame as `read_csv` reads a file. A column may hold RDKit molecules.

    Rows keep their order, whatever the index. Messages count them as lines, from 1.

    Example:
        >>> import pandas as pd
        >>> from_pandas(pd.DataFrame({"id": [7, 8], "smiles": ["CO", "CN"], "logp": [-0.8, None]}))
        GraphDataset(rows=2, valid=2, tasks=1)
    """
    if not hasattr(frame, "itertuples"):
        raise TypeError(f"Expected a pandas DataFrame. Received: a {type(frame).__name__}.")
    values = frame.astype(object).where(frame.notna(), None).itertuples(index=False, name=None)
    table = _table("The data frame", map(str, frame.columns), values)
    return read_molecules(table, smiles_column, target_columns, batch_size, featurizer)


def from_rdkit(
    molecules: Iterable[Any],
    labels: ArrayLike | None = None,
    target_columns: Names = None,
    batch_size: int = 32,
    featurizer: MoleculeFeaturizer = DEFAULT_FEATURIZER,
) -> GraphDataset:
    """From RDKit `Mol`s. `None`, which RDKit gives for what it cannot read, keeps its row.

    Labels are `labels`, or the molecules' properties that `target_columns` names. The other
    arguments are those of `from_smiles`.

    Example:
        >>> from rdkit import Chem
        >>> from_rdkit([Chem.MolFromSmiles("OCC")], labels=[-0.31]).smiles
        ['CCO']
    """
    items: list[Any] = [molecules] if is_molecule(molecules) else list(molecules)
    if not target_columns:
        return from_smiles(items, labels, batch_size, featurizer)
    if labels is not None:
        raise ValueError("Pass `labels` or `target_columns`, not both.")
    found: list[dict[str, str]] = [
        item.GetPropsAsDict(autoConvertStrings=False) if item else {} for item in items
    ]
    names = list(dict.fromkeys(name for properties in found for name in properties))
    rows = ([item, *map(own.get, names)] for item, own in zip(items, found, strict=True))
    table = _table("The molecules", ["(structure)", *names], rows)
    return read_molecules(table, "(structure)", target_columns, batch_size, featurizer)


def from_tfds(
    examples: Any, smiles_key: str | None = None, target_keys: Names = None, **options: Any
) -> GraphDataset:
    """From one split of a TFDS dataset, unbatched, or any other iterable of such dicts.

    | Layout | Keys | Default targets |
    |---|---|---|
    | `ogbg_molpcba`'s | `node_feat`, `edge_index` of `(edges, 2)`, `edge_feat` | `labels` |
    | `qm9`'s | `SMILES`, in any letter case | `label(s)`, or else each float scalar |

    TFDS stores OGB's atom and bond categories as floats. They become integers again, which
    the presets for molecules read.

    Args:
        examples: A `tf.data.Dataset`, or a data source.
        smiles_key: Where the SMILES are.
        target_keys: The features to predict, scalars or vectors. `()` reads no labels.
        **options: Arguments of `GraphDataset`, and `featurizer` for SMILES.

    Example:
        >>> from_tfds([{"SMILES": b"CCO", "gap": 0.3, "index": 1}]).target_names
        ['gap']
    """
    if isinstance(examples, Mapping):
        raise ValueError(f"Expected one split. Received the splits {list(examples)}: pick one.")
    numpy = getattr(examples, "as_numpy_iterator", None)
    items = each_graph(_as_example, numpy() if numpy else examples)
    first = items[0]
    if smiles_key is None and "node_feat" not in first:
        smiles_key = next((key for key in first if key.casefold() == "smiles"), "smiles")
    keys = _target_keys(first, target_keys)
    for key in [smiles_key or "edge_index", *keys]:
        if key not in first:
            raise ValueError(f"The examples have no {key!r}. They have: {', '.join(first)}.")
    labels = [np.hstack([item[key] for key in keys]) if keys else None for item in items]
    if keys:
        sizes = {key: np.size(first[key]) for key in keys}
        names = [k if n == 1 else f"{k}_{i}" for k, n in sizes.items() for i in range(n)]
        options = {"target_names": names, **options}
    if smiles_key is None:
        molecular = all(map(_has_ogb_features, items))
        graphs = each_graph(lambda item: _ogb_graph(item, molecular), items)
        return labelled(graphs, labels, "graph", options)
    if np.ndim(first[smiles_key]):
        raise ValueError("The examples are in batches. Pass `examples.unbatch()`.")
    smiles = [np.asarray(item[smiles_key]).item() for item in items]
    return from_smiles(smiles, np.array(labels) if keys else None, **options)


def _table(source: str, header: Iterable[str], values: Iterable[Sequence[Any]]) -> Table:
    rows = [list(map(_cell, row)) for row in values]
    return Table(source, [name.strip() for name in header], rows, list(range(1, len(rows) + 1)))


def _cell(value: Any) -> str:
    if isinstance(value, float) and math.isfinite(value) and value == round(value):
        return f"{value:.0f}"  # pandas makes floats of whole numbers beside a gap
    return "" if value is None else str(as_smiles(value)).strip()


def _as_example(item: Any) -> Mapping[str, Any]:
    if not isinstance(item, Mapping):
        raise ValueError(
            f"expected a dict of features, not a {type(item).__name__}. Load the dataset without "
            "`as_supervised`."
        )
    return item


def _target_keys(example: Mapping[str, Any], chosen: Names) -> list[str]:
    if chosen is not None:
        return [chosen] if isinstance(chosen, str) else list(chosen)
    if named := [key for key in example if key in ("label", "labels")]:
        return named
    arrays = {key: np.asarray(value) for key, value in example.items()}
    return [key for key, array in arrays.items() if array.dtype.kind == "f" and not array.ndim]


def _has_ogb_features(item: Mapping[str, Any]) -> bool:
    parts = ((item["node_feat"], ATOM_VOCAB_SIZES), (item.get("edge_feat", ()), BOND_VOCAB_SIZES))
    return all(
        np.shape(values)[1:] == (len(sizes),)
        and bool((np.clip(np.round(values), 0, np.array(sizes) - 1) == values).all())
        for values, sizes in parts
    )


def _ogb_graph(item: Mapping[str, Any], molecular: bool) -> Graph:
    if np.ndim(item["node_feat"]) > 2:
        raise ValueError("the examples are in batches. Pass `examples.unbatch()`.")
    nodes, edges = item["node_feat"], item.get("edge_feat")
    if molecular:
        nodes, edges = np.asarray(nodes, int), np.asarray(edges, int)
    return Graph(nodes, np.transpose(item["edge_index"]), edges)
