"""What kind of features graphs have, in the terms that the models take.

A schema is a list of vocabulary sizes for integer features, a width for float
features, or `None` for no features.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from kerasgraph.data.featurizer import ATOM_VOCAB_SIZES, BOND_VOCAB_SIZES, MoleculeFeaturizer
from kerasgraph.data.graph import Graph

Schema = Sequence[int] | int | None


def infer_schema(graphs: Sequence[Graph], featurizer: MoleculeFeaturizer | None) -> dict[str, Any]:
    """The `node_schema`, `edge_schema` and `featurizer` of a model for these graphs."""
    if featurizer is not None:
        return {
            "node_schema": list(ATOM_VOCAB_SIZES),
            "edge_schema": list(BOND_VOCAB_SIZES),
            "featurizer": featurizer.get_config(),
        }
    return {
        "node_schema": _infer([graph.node_features for graph in graphs]),
        "edge_schema": _infer([graph.edge_features for graph in graphs]),
        "featurizer": None,
    }


def check_schema(graphs: Sequence[Graph | None], node_schema: Schema, edge_schema: Schema) -> None:
    """Raise unless a model with these schemas can read the graphs."""
    advice = "Build the model for this data with `from_preset(name, **dataset.schema)`."
    present = {row: graph for row, graph in enumerate(graphs) if graph is not None}
    for part, schema in (("node", node_schema), ("edge", edge_schema)):
        if schema is None or not present:
            continue
        arrays = [getattr(graph, f"{part}_features") for graph in present.values()]
        expected = f"{schema} float" if isinstance(schema, int) else f"{len(schema)} integer"
        if _describe(arrays[0]) != expected:
            raise ValueError(
                f"The model reads {expected} {part} features, but the graphs have "
                f"{_describe(arrays[0])} {part} features. {advice}"
            )
        if not isinstance(schema, int) and (np.concatenate(arrays) >= schema).any():
            row, array = next(
                pair for pair in zip(present, arrays, strict=True) if (pair[1] >= schema).any()
            )
            item, column = np.argwhere(array >= schema)[0]
            raise ValueError(
                f"Graph {row}, {part} {item}, has category {array[item, column]} in column "
                f"{column}, where the model knows 0 to {schema[column] - 1}. {advice}"
            )


def describe_layout(graph: Graph) -> str:
    nodes, edges = _describe(graph.node_features), _describe(graph.edge_features)
    return f"{nodes} node features and {edges} edge features"


def _describe(features: np.ndarray | None) -> str:
    if features is None:
        return "no"
    return f"{features.shape[1]} {'float' if features.dtype.kind == 'f' else 'integer'}"


def _infer(arrays: list[Any]) -> Schema:
    if not arrays or arrays[0] is None:
        return None
    if arrays[0].dtype.kind == "f":
        return int(arrays[0].shape[1])
    sizes: list[int] = (np.concatenate(arrays).max(0, initial=0) + 1).tolist()
    return sizes
