"""What the two encoder blocks have in common."""

from collections.abc import Mapping
from typing import Any

import keras

from kerasgraph.layers import common
from kerasgraph.layers.common import Shape, Tensor
from kerasgraph.layers.graph_attention import GraphAttention
from kerasgraph.layers.graph_filter_attention import GraphFilterAttention


class EncoderBlock(keras.layers.Layer):
    """Self-attention and a feed-forward network, which a subclass wires together.

    Args:
        num_heads: The number of attention heads; it must divide the input's width.
        intermediate_dim: The width of the feed-forward network.
        activation: Its activation.
        dropout: On each branch's output.
        attention_dropout: On the attention weights.
        activation_dropout: Inside the feed-forward network.
        gfsa: Arguments of `GraphFilterAttention`, such as `{"order": 3}`; `None` for
            plain attention.

    Example:
        >>> class Parallel(EncoderBlock):
        ...     def call(self, x, training=None):
        ...         return x + self.attend(x, training) + self.feed_forward(x, training)
        >>> tuple(Parallel(2, 16)(keras.ops.ones((1, 3, 8))).shape)
        (1, 3, 8)
    """

    def __init__(
        self,
        num_heads: int,
        intermediate_dim: int,
        activation: str = "gelu",
        dropout: float = 0.0,
        attention_dropout: float = 0.0,
        activation_dropout: float = 0.0,
        gfsa: Mapping[str, Any] | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.num_heads = num_heads
        self.intermediate_dim = intermediate_dim
        self.activation = activation
        self.dropout = dropout
        self.attention_dropout = attention_dropout
        self.activation_dropout = activation_dropout
        self.gfsa = None if gfsa is None else dict(gfsa)

    def build(self, x_shape: Shape) -> None:
        dim, dtype = x_shape[-1], self.dtype_policy
        if dim is None or dim % self.num_heads:
            raise ValueError(
                f"The width (hidden_dim={dim}) must be a multiple of num_heads={self.num_heads}."
            )
        self.attention = (GraphAttention if self.gfsa is None else GraphFilterAttention)(
            self.num_heads,
            dim // self.num_heads,
            dropout=self.attention_dropout,
            name="attention",
            dtype=dtype,
            **(self.gfsa or {}),
        )
        self.attention.build(x_shape, x_shape)
        self.mlp = common.mlp([self.intermediate_dim, dim], self.activation, "feedforward", dtype)
        common.build_all(self.mlp, x_shape)
        self.branch_dropout = keras.layers.Dropout(self.dropout, dtype=dtype)
        self.inner_dropout = keras.layers.Dropout(self.activation_dropout, dtype=dtype)

    def attend(self, x: Tensor, training: bool | None, **structure: Tensor) -> Tensor:
        output = self.attention(x, x, training=training, **structure)
        return self.branch_dropout(output, training=training)

    def feed_forward(self, x: Tensor, training: bool | None) -> Tensor:
        hidden = self.inner_dropout(self.mlp[0](x), training=training)
        return self.branch_dropout(self.mlp[1](hidden), training=training)

    def get_config(self) -> dict[str, Any]:
        names = ["num_heads", "intermediate_dim", "activation", "dropout"]
        names += ["attention_dropout", "activation_dropout"]
        gfsa = None if self.gfsa is None else dict(self.gfsa)
        return {**super().get_config(), **{n: getattr(self, n) for n in names}, "gfsa": gfsa}
