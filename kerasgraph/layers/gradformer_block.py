"""Gradformer's encoder layer."""

from typing import Any

from kerasgraph.layers.common import Shape, Tensor, check_choice, register
from kerasgraph.layers.encoder_block import EncoderBlock
from kerasgraph.layers.gated_gcn_conv import GatedGCNConv
from kerasgraph.layers.gin_conv import GINConv
from kerasgraph.layers.gine_conv import GINEConv
from kerasgraph.layers.graph_normalization import GraphNormalization


@register
class GradformerBlock(EncoderBlock):
    """The GraphGPS layer (2205.12454), whose attention takes Gradformer's mask (2404.15729).

        s = norm(x + conv(x)) + norm(x + attention(x));  x = norm(s + mlp(s))

    Args:
        local_conv: `"gin"`, `"gine"` or `"gatedgcn"`.
        norm: `"layer"` or `"batch"`.
        update_edges: For `"gatedgcn"`: return new edge states too.
        *args: As for `EncoderBlock`, like `**kwargs`.

    Call arguments:
        x: `(batch, nodes, dim)`.
        edge_index: As for the convolutions, like `edges` and `edge_mask`.
        attention_bias: As for `GraphAttention`, like `score_scale`, the decay mask.
        padding_mask: As for `GraphNormalization`, like `typical`.

    Example:
        >>> import keras
        >>> x, index = keras.ops.ones((1, 2, 8)), keras.ops.array([[[0, 1], [1, 0]]])
        >>> tuple(GradformerBlock(4, 16, local_conv="gin")(x, index).shape)
        (1, 2, 8)
    """

    def __init__(
        self,
        *args: Any,
        local_conv: str = "gine",
        norm: str = "layer",
        update_edges: bool = False,
        **kwargs: Any,
    ) -> None:
        super().__init__(*args, **kwargs)
        self.local_conv = check_choice("local_conv", local_conv, ("gin", "gine", "gatedgcn"))
        self.norm = check_choice("norm", norm, ("layer", "batch"))
        if update_edges and local_conv != "gatedgcn":
            raise ValueError(f"Only gatedgcn updates edges. Received: local_conv={local_conv!r}.")
        self.update_edges = update_edges
        self.local_norm, self.attention_norm, self.output_norm = (
            GraphNormalization(norm, name=name, dtype=self.dtype_policy)
            for name in ("local_norm", "attention_norm", "output_norm")
        )

    def build(self, x_shape: Shape) -> None:
        super().build(x_shape)
        dim, options = x_shape[-1] or 0, {"name": "conv", "dtype": self.dtype_policy}
        if self.local_conv == "gatedgcn":
            self.conv = GatedGCNConv(dim, self.norm, self.update_edges, **options)
            self.conv.build(x_shape, (x_shape[0], None, dim))
        else:
            conv = GINConv if self.local_conv == "gin" else GINEConv
            self.conv = conv(dim, self.activation, **options)
            self.conv.build(x_shape)
        for norm in (self.local_norm, self.attention_norm, self.output_norm):
            norm.build(x_shape)

    def call(
        self,
        x: Tensor,
        edge_index: Tensor,
        edges: Tensor = None,
        edge_mask: Tensor = None,
        attention_bias: Tensor = None,
        score_scale: Tensor = None,
        padding_mask: Tensor = None,
        typical: Tensor = None,
        training: bool | None = None,
    ) -> Any:
        batch = {"padding_mask": padding_mask, "typical": typical, "training": training}
        if self.local_conv == "gin":
            local = self.conv(x, edge_index, edge_mask)
        elif edges is None:
            raise ValueError(f"local_conv={self.local_conv!r} needs `edges`, (batch, edges, dim).")
        elif self.local_conv == "gine":
            local = self.conv(x, edge_index, edges, edge_mask)
        else:
            local = self.conv(x, edge_index, edges, edge_mask, **batch)
        if self.update_edges:
            local, change = local
            edges = edges + self.branch_dropout(change, training=training)
        local = self.local_norm(x + self.branch_dropout(local, training=training), **batch)
        far = self.attend(x, training, attention_bias=attention_bias, score_scale=score_scale)
        x = local + self.attention_norm(x + far, **batch)
        x = self.output_norm(x + self.feed_forward(x, training), **batch)
        return (x, edges) if self.update_edges else x

    def compute_output_shape(self, x_shape: Shape, edge_index_shape: Shape) -> Any:
        return (x_shape, (*edge_index_shape[:2], x_shape[-1])) if self.update_edges else x_shape

    def get_config(self) -> dict[str, Any]:
        own = {"local_conv": self.local_conv, "norm": self.norm, "update_edges": self.update_edges}
        return {**super().get_config(), **own}
