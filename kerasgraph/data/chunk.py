"""A chunk of featurized molecules as bytes: what a worker returns, and what the cache stores.

Workers import this file alone, so nothing that it imports may need Keras.
"""

import io
import json
import sys
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from kerasgraph.data.featurizer import InvalidMoleculeError, MoleculeFeaturizer
from kerasgraph.data.graph import Graph

CHUNK_VERSION = 1
Featurized = tuple[list[Graph | None], list[str | None]]


def featurize_each(smiles: Sequence[Any], featurizer: Callable[[Any], Graph]) -> Featurized:
    """For each SMILES, its graph or else the reason why it has none."""
    graphs: list[Graph | None] = [None] * len(smiles)
    errors: list[str | None] = [None] * len(smiles)
    for row, text in enumerate(smiles):
        try:
            graphs[row] = featurizer(text)
        except InvalidMoleculeError as error:
            errors[row] = str(error)
    return graphs, errors


def make_chunk(request: bytes) -> bytes:
    """Featurize a line of JSON that holds `smiles` and a `featurizer`'s config."""
    job = json.loads(request)
    graphs, errors = featurize_each(job["smiles"], MoleculeFeaturizer(**job["featurizer"]))
    valid = [graph for graph in graphs if graph is not None]

    def joined(parts: list[Any], dtype: type) -> np.ndarray:
        return np.concatenate(parts).astype(dtype) if parts else np.zeros((0, 0), dtype)

    file = io.BytesIO()
    np.savez_compressed(
        file,
        format_version=CHUNK_VERSION,
        errors=np.frombuffer(json.dumps(errors).encode(), np.uint8),
        sizes=joined([[(graph.num_nodes, graph.num_edges)] for graph in valid], np.int32),
        atoms=joined([graph.node_features for graph in valid], np.uint8),
        ends=joined([graph.edge_index.T for graph in valid], np.int16),
        bonds=joined([graph.edge_features for graph in valid], np.uint8),
    )
    return file.getvalue()


def read_chunk(chunk: bytes) -> Featurized:
    """The archive's checksums make damage an error."""
    with np.load(io.BytesIO(chunk), allow_pickle=False) as stored:
        if stored["format_version"] != CHUNK_VERSION:
            raise ValueError(f"The chunk has format version {stored['format_version']}.")
        errors, sizes = json.loads(stored["errors"].tobytes()), iter(stored["sizes"].tolist())
        atoms, ends, bonds = (stored[name].astype(np.int32) for name in ("atoms", "ends", "bonds"))
    graphs: list[Graph | None] = [None] * len(errors)
    nodes = edges = slice(0, 0)
    for row, error in enumerate(errors):
        if error is None:
            num_nodes, num_edges = next(sizes)
            nodes = slice(nodes.stop, nodes.stop + num_nodes)
            edges = slice(edges.stop, edges.stop + num_edges)
            graphs[row] = Graph.unchecked(atoms[nodes], ends[edges].T, bonds[edges])
    return graphs, errors


def serve(make: Callable[[bytes], bytes]) -> None:
    """A worker's loop: answer each line with a length and a chunk, until the parent is gone."""
    for request in sys.stdin.buffer:
        chunk = make(request)
        sys.stdout.buffer.write(b"%d\n%b" % (len(chunk), chunk))
        sys.stdout.buffer.flush()
