"""Graphs, molecules and batches. Everything here runs on the host, in NumPy."""

from kerasgraph.data.adapters import from_networkx, from_pyg, from_spektral, to_spektral
from kerasgraph.data.batches import GraphBatches
from kerasgraph.data.catalog import list_datasets, load
from kerasgraph.data.collate import InputSpec
from kerasgraph.data.dataset import GraphDataset, InvalidRowsWarning, from_smiles
from kerasgraph.data.featurizer import InvalidMoleculeError, MoleculeFeaturizer
from kerasgraph.data.graph import MAX_NODES, Graph
from kerasgraph.data.molecule_table import read_csv, read_sdf
from kerasgraph.data.node_adapters import node_graph_from_pyg, node_graph_from_spektral
from kerasgraph.data.node_benchmarks import read_coauthor, read_planetoid
from kerasgraph.data.node_graph import NodeGraph
from kerasgraph.data.node_table import read_node_csv
from kerasgraph.data.record_adapters import from_pandas, from_rdkit, from_tfds
from kerasgraph.data.splits import random_split, scaffold_split
from kerasgraph.data.structure import (
    UNREACHABLE,
    degrees,
    laplacian_vectors,
    path_edges,
    random_walk,
    shortest_paths,
)
from kerasgraph.data.tu import read_tu

__all__ = [
    "MAX_NODES",
    "UNREACHABLE",
    "Graph",
    "GraphBatches",
    "GraphDataset",
    "InputSpec",
    "InvalidMoleculeError",
    "InvalidRowsWarning",
    "MoleculeFeaturizer",
    "NodeGraph",
    "degrees",
    "from_networkx",
    "from_pandas",
    "from_pyg",
    "from_rdkit",
    "from_smiles",
    "from_spektral",
    "from_tfds",
    "laplacian_vectors",
    "list_datasets",
    "load",
    "node_graph_from_pyg",
    "node_graph_from_spektral",
    "path_edges",
    "random_split",
    "random_walk",
    "read_coauthor",
    "read_csv",
    "read_node_csv",
    "read_planetoid",
    "read_sdf",
    "read_tu",
    "scaffold_split",
    "shortest_paths",
    "to_spektral",
]
