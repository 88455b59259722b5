"""Graph transformers: backbones, and tasks on top of them."""

from kerasgraph.models.backbone import GraphBackbone
from kerasgraph.models.gradformer_backbone import GradformerBackbone
from kerasgraph.models.graph_classifier import GraphClassifier
from kerasgraph.models.graph_ensemble import GraphEnsemble
from kerasgraph.models.graph_regressor import GraphRegressor
from kerasgraph.models.graphormer_backbone import GraphormerBackbone
from kerasgraph.models.node_tasks import NodeClassifier, NodeRegressor
from kerasgraph.models.task import GraphTask

__all__ = [
    "GradformerBackbone",
    "GraphBackbone",
    "GraphClassifier",
    "GraphEnsemble",
    "GraphRegressor",
    "GraphTask",
    "GraphormerBackbone",
    "NodeClassifier",
    "NodeRegressor",
]
