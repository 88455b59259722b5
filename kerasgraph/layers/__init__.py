"""Layers, written in `keras.ops`. docs/data.md describes the packed batches that they read."""

from kerasgraph.layers.cached_graph_filter_attention import CachedGraphFilterAttention
from kerasgraph.layers.centrality_encoding import CentralityEncoding
from kerasgraph.layers.decay_mask import DecayMask
from kerasgraph.layers.decay_mask_attention import DecayMaskAttention
from kerasgraph.layers.descriptor_scaling import DescriptorScaling
from kerasgraph.layers.edge_encoding import EdgeEncoding
from kerasgraph.layers.encoder_block import EncoderBlock
from kerasgraph.layers.feature_embedding import FeatureEmbedding
from kerasgraph.layers.gated_gcn_conv import GatedGCNConv
from kerasgraph.layers.gin_conv import GINConv
from kerasgraph.layers.gine_conv import GINEConv
from kerasgraph.layers.gradformer_block import GradformerBlock
from kerasgraph.layers.graph_attention import GraphAttention
from kerasgraph.layers.graph_filter_attention import GraphFilterAttention
from kerasgraph.layers.graph_normalization import GraphNormalization
from kerasgraph.layers.graph_readout import GraphReadout
from kerasgraph.layers.graph_token import GraphToken
from kerasgraph.layers.graphormer_block import GraphormerBlock
from kerasgraph.layers.random_signs import RandomSigns
from kerasgraph.layers.same_graph_bias import SameGraphBias
from kerasgraph.layers.spatial_encoding import SpatialEncoding
from kerasgraph.layers.target_scaling import TargetScaling

__all__ = [
    "CachedGraphFilterAttention",
    "CentralityEncoding",
    "DecayMask",
    "DecayMaskAttention",
    "DescriptorScaling",
    "EdgeEncoding",
    "EncoderBlock",
    "FeatureEmbedding",
    "GINConv",
    "GINEConv",
    "GatedGCNConv",
    "GradformerBlock",
    "GraphAttention",
    "GraphFilterAttention",
    "GraphNormalization",
    "GraphReadout",
    "GraphToken",
    "GraphormerBlock",
    "RandomSigns",
    "SameGraphBias",
    "SpatialEncoding",
    "TargetScaling",
]
