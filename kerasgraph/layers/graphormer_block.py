"""Graphormer's encoder layer."""

from typing import Any

from kerasgraph.layers.common import Shape, Tensor, register
from kerasgraph.layers.encoder_block import EncoderBlock
from kerasgraph.layers.graph_normalization import GraphNormalization


@register
class GraphormerBlock(EncoderBlock):
    """A transformer layer with an attention bias, as in Graphormer (2106.05234).

        x = norm(x + attention(x));  x = norm(x + mlp(x))

    Args:
        normalize_first: Normalise each branch's input instead: `x + attention(norm(x))`.
        *args: As for `EncoderBlock`, like `**kwargs`.

    Call arguments:
        x: `(batch, nodes, dim)`.
        attention_bias: Broadcastable to `(batch, heads, nodes, nodes)`.

    Example:
        >>> import keras
        >>> tuple(GraphormerBlock(4, 16)(keras.ops.ones((2, 5, 8))).shape)
        (2, 5, 8)
    """

    def __init__(self, *args: Any, normalize_first: bool = False, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.normalize_first = normalize_first
        self.attention_norm = GraphNormalization(name="attention_norm", dtype=self.dtype_policy)
        self.output_norm = GraphNormalization(name="output_norm", dtype=self.dtype_policy)

    def build(self, x_shape: Shape) -> None:
        super().build(x_shape)
        self.attention_norm.build(x_shape)
        self.output_norm.build(x_shape)

    def call(
        self, x: Tensor, attention_bias: Tensor = None, training: bool | None = None
    ) -> Tensor:
        if self.normalize_first:
            x = x + self.attend(self.attention_norm(x), training, attention_bias=attention_bias)
            return x + self.feed_forward(self.output_norm(x), training)
        x = self.attention_norm(x + self.attend(x, training, attention_bias=attention_bias))
        return self.output_norm(x + self.feed_forward(x, training))

    def compute_output_shape(self, x_shape: Shape) -> Shape:
        return x_shape

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "normalize_first": self.normalize_first}
