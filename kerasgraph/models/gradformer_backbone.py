"""Gradformer."""

from collections.abc import Sequence
from typing import Any

from keras import ops

from kerasgraph import layers
from kerasgraph.data.featurizer import ATOM_VOCAB_SIZES, BOND_VOCAB_SIZES
from kerasgraph.data.schema import Schema
from kerasgraph.layers.common import check_choice, register
from kerasgraph.layers.decay_mask import DECAY_TARGETS
from kerasgraph.layers.gfsa_options import LayerChoice
from kerasgraph.layers.graph_filter_attention import COEFFICIENTS
from kerasgraph.models import backbone
from kerasgraph.models.graph_model import dtype_scope
from kerasgraph.models.initial_weights import INITIALIZATIONS, draw_like_torch


@register
class GradformerBackbone(backbone.GraphBackbone):
    """From "Gradformer: Graph Transformer with Exponential Decay" (2404.15729).

    Each layer runs a graph convolution beside attention, whose scores are multiplied
    by one `DecayMask` that all layers share. Without the mask this is GraphGPS.
    `GraphBackbone` describes the outputs, and the arguments from `node_schema` on.

    Args:
        num_layers: The number of `GradformerBlock`s.
        num_heads: As for `GradformerBlock`, like `intermediate_dim`, `activation`, the
            three dropout rates, `local_conv` and `norm`.
        hidden_dim: The width of a node's state.
        decay_mask: Whether to use the mask.
        decay: As for `DecayMask`, like `start_hop` and `slope`.
        decay_on: `"scores"`, as in the paper, or `"weights"`; see `DecayMaskAttention`.
        random_walk_steps: The length of the random-walk encoding; 0 for none.
        random_walk_dim: How much of `hidden_dim` its projection takes, beside the
            node embedding. With `None` it is projected to the full width and added.
        laplacian_vectors: How many of the Laplacian's eigenvectors are encoded too. They
            get random signs in training, and may depend on the order of the nodes.
        laplacian_dim: For them, as `random_walk_dim` is for the walks.
        pooling: `"sum"`, `"mean"` or `"scaled_sum"`, as for `GraphReadout`.
        initialization: `"keras"` for Glorot's kernels, or `"torch"` for the smaller ones of
            `torch.nn.Linear`, also in a task's head. The paper's recipes need those.

    Example:
        >>> model = GradformerBackbone(num_layers=2, num_heads=4, hidden_dim=32)
        >>> model.predict(["CCO"])["node_output"][0].shape
        (3, 32)
    """

    def __init__(
        self,
        num_layers: int = 4,
        num_heads: int = 4,
        hidden_dim: int = 64,
        intermediate_dim: int = 128,
        activation: str = "relu",
        dropout: float = 0.0,
        attention_dropout: float = 0.0,
        activation_dropout: float = 0.0,
        local_conv: str = "gine",
        norm: str = "layer",
        decay_mask: bool = True,
        decay: float = 0.6,
        start_hop: float = 2.0,
        slope: float = 0.0,
        random_walk_steps: int = 20,
        random_walk_dim: int | None = None,
        pooling: str = "mean",
        node_schema: Schema = ATOM_VOCAB_SIZES,
        edge_schema: Schema = BOND_VOCAB_SIZES,
        featurizer: backbone.Featurizer = "auto",
        gfsa: LayerChoice = False,
        gfsa_order: int = 2,
        gfsa_exact: bool = False,
        gfsa_learn: Sequence[str] = COEFFICIENTS,
        dtype: Any = None,
        name: str | None = None,
        decay_on: str = "scores",
        laplacian_vectors: int = 0,
        laplacian_dim: int | None = None,
        initialization: str = "keras",
    ) -> None:
        arguments = backbone.constructor_arguments(locals())
        check_choice("pooling", pooling, ("sum", "mean", "scaled_sum"))
        check_choice("decay_on", decay_on, DECAY_TARGETS)
        check_choice("initialization", initialization, INITIALIZATIONS)
        encodings = {
            "random_walk": (random_walk_steps, random_walk_dim or 0),
            "laplacian": (laplacian_vectors, laplacian_dim or 0),
        }
        encodings = {kind: sizes for kind, sizes in encodings.items() if sizes[0]}
        dims = {f"{kind}_dim": dim for kind, (_, dim) in encodings.items() if dim}
        if sum(dims.values()) >= hidden_dim or min(dims.values(), default=0) < 0:
            taken = " and ".join(f"{name}={dim}" for name, dim in dims.items())
            raise ValueError(f"{taken} must be less than hidden_dim={hidden_dim}.")
        widths = {"random_walk_steps": random_walk_steps, "laplacian_vectors": laplacian_vectors}
        reads_edges = local_conv != "gin" and edge_schema is not None
        names = ["edge_index", "edge_mask", "typical"] + ["edge_features"] * reads_edges
        names += ["distances"] * decay_mask + list(encodings)
        inputs = backbone.make_inputs(names, node_schema, edge_schema, **widths)
        batch = {name: inputs[name] for name in ("padding_mask", "typical")}

        with dtype_scope(dtype) as policy:
            x = layers.FeatureEmbedding(
                node_schema or 0, hidden_dim - sum(dims.values()), name="node_embedding"
            )(inputs["node_features"])
            beside = []
            for kind, (width, dim) in encodings.items():
                values = inputs[kind]
                if kind == "laplacian":
                    values = layers.RandomSigns(name="laplacian_signs")(values)
                if norm == "batch":
                    values = layers.GraphNormalization(norm, name=f"{kind}_norm")(values, **batch)
                project = layers.FeatureEmbedding(
                    width, dim or x.shape[-1], name=f"{kind}_encoding"
                )
                if dim:
                    beside.append(project(values))
                else:
                    x = x + project(values)
            x = ops.concatenate([x, *beside], axis=-1) if beside else x
            edges = None
            if local_conv != "gin":  # edges without features all get one learned vector
                edges = layers.FeatureEmbedding(
                    edge_schema or [2], hidden_dim, name="edge_embedding"
                )(inputs["edge_features"] if reads_edges else inputs["edge_mask"][..., None])
            bias = layers.SameGraphBias(name="same_graph")(inputs["graph_ids"])
            scale = None
            if decay_mask:
                mask = layers.DecayMask(
                    num_heads, decay, start_hop, slope, decay_on == "weights", name="decay_mask"
                )(inputs["distances"])
                bias, scale = (bias + mask, None) if decay_on == "weights" else (bias, mask)

            for index, options in enumerate(backbone.gfsa_by_layer(arguments)):
                update_edges = local_conv == "gatedgcn" and index < num_layers - 1
                x = layers.GradformerBlock(
                    num_heads,
                    intermediate_dim,
                    activation,
                    dropout,
                    attention_dropout,
                    activation_dropout,
                    gfsa=options,
                    local_conv=local_conv,
                    norm=norm,
                    update_edges=update_edges,
                    name=f"block_{index}",
                )(x, inputs["edge_index"], edges, inputs["edge_mask"], bias, scale, **batch)
                if update_edges:
                    x, edges = x
            readout = layers.GraphReadout(pooling, name="readout")
            nodes, graphs = readout(
                x, inputs["graph_ids"], inputs["graph_mask"], inputs["padding_mask"]
            )

        outputs = {"node_output": nodes, "graph_output": graphs}
        super().__init__(inputs=inputs, outputs=outputs, name=name)
        self.finish(arguments, policy, **widths)
        if initialization == "torch":
            draw_like_torch(self.weights)
