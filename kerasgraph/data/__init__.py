"""Graphs, molecules and batches. Everything here runs on the host, in NumPy."""

from kerasgraph.data.batches import GraphBatches
from kerasgraph.data.catalog import list_datasets, load
from kerasgraph.data.collate import InputSpec
from kerasgraph.data.dataset import GraphDataset, InvalidRowsWarning, from_smiles
from kerasgraph.data.featurizer import InvalidMoleculeError, MoleculeFeaturizer
from kerasgraph.data.graph import MAX_NODES, Graph
from kerasgraph.data.molecule_table import read_csv
from kerasgraph.data.splits import random_split, scaffold_split
from kerasgraph.data.structure import UNREACHABLE, degrees, path_edges, random_walk, shortest_paths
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
    "degrees",
    "from_smiles",
    "list_datasets",
    "load",
    "path_edges",
    "random_split",
    "random_walk",
    "read_csv",
    "read_tu",
    "scaffold_split",
    "shortest_paths",
]
