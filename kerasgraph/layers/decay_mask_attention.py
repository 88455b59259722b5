"""Attention that fades with distance."""

from typing import Any

from keras import ops

from kerasgraph.layers.common import Shape, Tensor, check_choice, register
from kerasgraph.layers.decay_mask import DECAY_TARGETS, DecayMask
from kerasgraph.layers.graph_attention import GraphAttention


@register
class DecayMaskAttention(GraphAttention):
    """Gradformer's attention (2404.15729), with a `DecayMask` of its own.

        A = softmax(Q K^T / sqrt(d) * M),    M = DecayMask(distances)

    The mask takes a far pair's score to 0, not its weight, so far keys still get
    attention. With `decay_on="weights"` they do not:

        A = softmax(Q K^T / sqrt(d) + log M)

    Args:
        num_heads: As for `MultiHeadAttention`, like any further arguments.
        key_dim: The size of each head.
        decay: As for `DecayMask`, like `start_hop` and `slope`.
        decay_on: `"scores"`, as in the paper, or `"weights"`.

    Call arguments, beside those of `MultiHeadAttention`:
        distances: Any distances, `(batch, queries, keys)`. Pass it by name.

    Example:
        >>> import keras
        >>> x, hops = keras.ops.ones((2, 5, 8)), keras.ops.ones((2, 5, 5))
        >>> tuple(DecayMaskAttention(4, 2)(x, x, distances=hops).shape)
        (2, 5, 8)
    """

    def __init__(
        self,
        num_heads: int,
        key_dim: int,
        *args: Any,
        decay: float = 0.6,
        start_hop: float = 2.0,
        slope: float = 0.0,
        decay_on: str = "scores",
        **kwargs: Any,
    ) -> None:
        super().__init__(num_heads, key_dim, *args, **kwargs)
        self.decay_on = check_choice("decay_on", decay_on, DECAY_TARGETS)
        options = (decay, start_hop, slope, decay_on == "weights")
        self.decay_mask = DecayMask(num_heads, *options, name="decay_mask", dtype=self.dtype_policy)

    def build(self, query_shape: Shape, value_shape: Shape, key_shape: Shape | None = None) -> None:
        super().build(query_shape, value_shape, key_shape)
        self.decay_mask.build()

    def call(  # type: ignore[override]
        self,
        query: Tensor,
        value: Tensor,
        key: Tensor = None,
        query_mask: Tensor = None,
        value_mask: Tensor = None,
        key_mask: Tensor = None,
        attention_mask: Tensor = None,
        return_attention_scores: bool = False,
        training: bool | None = None,
        use_causal_mask: bool = False,
        attention_bias: Tensor = None,
        *,
        distances: Tensor,
    ) -> Tensor:
        if len(distances.shape) != 3:
            raise ValueError(
                f"`distances` must be (batch, queries, keys). Received: shape {distances.shape}."
            )
        masks = (query_mask, value_mask, key_mask, attention_mask)
        mask, bias = self.decay_mask(distances), attention_bias
        scale = mask if self.decay_on == "scores" else None
        if scale is None:
            bias = mask if bias is None else mask + ops.cast(bias, mask.dtype)
        options = (return_attention_scores, training, use_causal_mask)
        return super().call(query, value, key, *masks, *options, bias, scale)

    def get_config(self) -> dict[str, Any]:
        own = {name: getattr(self.decay_mask, name) for name in ("decay", "start_hop", "slope")}
        return {**super().get_config(), **own, "decay_on": self.decay_on}
