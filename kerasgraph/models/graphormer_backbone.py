"""Graphormer."""

from collections.abc import Sequence
from typing import Any

import keras

from kerasgraph import layers
from kerasgraph.data.featurizer import ATOM_VOCAB_SIZES, BOND_VOCAB_SIZES
from kerasgraph.data.schema import Schema
from kerasgraph.layers.common import register
from kerasgraph.layers.gfsa_options import LayerChoice
from kerasgraph.layers.graph_filter_attention import COEFFICIENTS
from kerasgraph.models import backbone
from kerasgraph.models.graph_model import dtype_scope


@register
class GraphormerBackbone(backbone.GraphBackbone):
    """From "Do Transformers Really Perform Bad for Graph Representation?" (2106.05234).

    A transformer over a graph's nodes and one graph token. Degrees are added to the
    node embeddings; distances and the edges along shortest paths give one attention
    bias, which all layers share. `GraphBackbone` describes the outputs, and the
    arguments from `node_schema` on.

    Args:
        num_layers: The number of `GraphormerBlock`s.
        num_heads: As for `GraphormerBlock`, like `intermediate_dim`, `activation`, the
            three dropout rates and `normalize_first`.
        hidden_dim: The width of a node's state.
        embedding_norm: Normalise the embeddings.
        max_degree: As for `CentralityEncoding`.
        max_distance: As for `SpatialEncoding`, like `locality`.
        max_hops: How many edges of a path are encoded; 0 for no edge encoding.
        pooling: `"token"`, `"mean"`, `"sum"` or `"scaled_sum"`, as for `GraphReadout`.

    Example:
        >>> model = GraphormerBackbone(num_layers=2, num_heads=4, hidden_dim=32)
        >>> model.predict(["CCO"])["graph_output"].shape
        (1, 32)
    """

    def __init__(
        self,
        num_layers: int = 4,
        num_heads: int = 4,
        hidden_dim: int = 64,
        intermediate_dim: int = 128,
        activation: str = "gelu",
        dropout: float = 0.0,
        attention_dropout: float = 0.0,
        activation_dropout: float = 0.0,
        normalize_first: bool = False,
        embedding_norm: bool = True,
        max_degree: int = 63,
        max_distance: int = 30,
        locality: float = 0.0,
        max_hops: int = 5,
        pooling: str = "token",
        node_schema: Schema = ATOM_VOCAB_SIZES,
        edge_schema: Schema = BOND_VOCAB_SIZES,
        featurizer: backbone.Featurizer = "auto",
        gfsa: LayerChoice = False,
        gfsa_order: int = 2,
        gfsa_exact: bool = False,
        gfsa_learn: Sequence[str] = COEFFICIENTS,
        dtype: Any = None,
        name: str | None = None,
    ) -> None:
        arguments = backbone.constructor_arguments(locals())
        encodes_edges = edge_schema is not None and max_hops > 0
        names = ["degrees", "distances"] + ["edge_features", "path_edges"] * encodes_edges
        inputs = backbone.make_inputs(names, node_schema, edge_schema, max_hops=max_hops)

        with dtype_scope(dtype) as policy:
            x = layers.FeatureEmbedding(node_schema or 0, hidden_dim, name="node_embedding")(
                inputs["node_features"]
            )
            x += layers.CentralityEncoding(hidden_dim, max_degree, name="centrality_encoding")(
                inputs["degrees"]
            )
            bias = layers.SpatialEncoding(
                num_heads, max_distance, locality, name="spatial_encoding"
            )(inputs["distances"])
            if encodes_edges:
                bias += layers.EdgeEncoding(edge_schema or 0, num_heads, name="edge_encoding")(
                    inputs["edge_features"], inputs["path_edges"]
                )
            ids = inputs["graph_ids"]
            if pooling == "token":
                token = layers.GraphToken(name="graph_token")
                x, bias, ids = token(x, bias, ids, inputs["graph_mask"])
            bias += layers.SameGraphBias(name="same_graph")(ids)
            if embedding_norm:
                x = layers.GraphNormalization(name="embedding_norm")(x)
            x = keras.layers.Dropout(dropout, name="embedding_dropout")(x)

            for index, options in enumerate(backbone.gfsa_by_layer(arguments)):
                x = layers.GraphormerBlock(
                    num_heads,
                    intermediate_dim,
                    activation,
                    dropout,
                    attention_dropout,
                    activation_dropout,
                    gfsa=options,
                    normalize_first=normalize_first,
                    name=f"block_{index}",
                )(x, bias)
            if normalize_first:
                x = layers.GraphNormalization(name="final_norm")(x)
            readout = layers.GraphReadout(pooling, name="readout")
            nodes, graphs = readout(
                x, inputs["graph_ids"], inputs["graph_mask"], inputs["padding_mask"]
            )

        outputs = {"node_output": nodes, "graph_output": graphs}
        super().__init__(inputs=inputs, outputs=outputs, name=name)
        self.finish(arguments, policy, max_hops=max_hops)
