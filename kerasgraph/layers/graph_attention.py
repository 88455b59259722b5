"""Multi-head attention whose scores can be scaled and shifted pair by pair."""

from typing import Any

import keras
from keras import ops

from kerasgraph.backend import private
from kerasgraph.layers.common import Tensor, register


@register
class GraphAttention(private.AttentionBase):
    """`MultiHeadAttention` with two more inputs, through which a graph's structure enters.

        A = softmax(Q K^T / sqrt(d) * score_scale + attention_bias)

    It takes the arguments of `keras.layers.MultiHeadAttention`, and has its weights.

    Call arguments, beside those of `MultiHeadAttention`:
        attention_bias: Broadcastable to `(batch, heads, queries, keys)`.
        score_scale: The same.

    Example:
        >>> x = keras.ops.ones((2, 5, 8))
        >>> bias = keras.ops.zeros((2, 4, 5, 5))
        >>> tuple(GraphAttention(4, 2)(x, x, attention_bias=bias).shape)
        (2, 5, 8)
    """

    def call(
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
        score_scale: Tensor = None,
    ) -> Tensor:
        mask = self.combined_mask(
            query,
            value,
            query_mask=query_mask,
            value_mask=value_mask,
            key_mask=key_mask,
            attention_mask=attention_mask,
            use_causal_mask=use_causal_mask,
        )
        # The projections would warn that they drop an input's Keras mask.
        query, value, key = (unmasked(x) for x in (query, value, value if key is None else key))
        scores = self.scaled_scores(self.query_dense(query), self.key_dense(key))
        if score_scale is not None:
            scores = scores * ops.cast(score_scale, scores.dtype)
        if attention_bias is not None:
            scores = scores + ops.cast(attention_bias, scores.dtype)
        weights = self.softmax(scores, mask)
        heads = self.mix(self.drop(weights, training), self.value_dense(value))
        output = self.project_output(heads, query)
        return (output, weights) if return_attention_scores else output

    def mix(self, weights: Tensor, value: Tensor) -> Tensor:
        """Each head's output, from its attention weights and its values."""
        return self.attend(weights, value)

    def compute_output_spec(self, query: Tensor, value: Tensor, *args: Any, **kwargs: Any) -> Any:
        for name in ("attention_bias", "score_scale", "distances"):
            kwargs.pop(name, None)
        spec: keras.KerasTensor = super().compute_output_spec(query, value, *args, **kwargs)
        return spec


def unmasked(x: Tensor) -> Tensor:
    return x if private.get_mask(x) is None else ops.copy(x)
