"""GASSIP: a search for a small network and a sparser graph, for classifying nodes."""

from kerasgraph.search.classifier import NodeClassifier
from kerasgraph.search.edges import Edges
from kerasgraph.search.gassip import GASSIP
from kerasgraph.search.operations import APPNP, ARMA, GAT, GCN, GIN, SAGE, Linear, Operation, Skip
from kerasgraph.search.retraining import retrain, retrain_finalists

__all__ = [
    "APPNP",
    "ARMA",
    "GASSIP",
    "GAT",
    "GCN",
    "GIN",
    "SAGE",
    "Edges",
    "Linear",
    "NodeClassifier",
    "Operation",
    "Skip",
    "retrain",
    "retrain_finalists",
]
