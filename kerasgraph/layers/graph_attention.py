"""Multi-head attention whose scores can be scaled and shifted pair by pair."""

import functools
from collections.abc import Callable
from typing import Any

import keras
from keras import ops

from kerasgraph.backend import private
from kerasgraph.layers.common import Tensor, register
from kerasgraph.layers.drop_half import drop_half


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
        key = value if key is None else key
        alone = query is value is key
        # The projections would warn that they drop an input's Keras mask.
        query, value, key = (unmasked(x) for x in (query, value, key))
        shortcuts = not return_attention_scores and self.allows_shortcuts()
        if shortcuts and score_scale is None and self.fuses(training):
            given = (query_mask, value_mask, key_mask, attention_mask, self.window, attention_bias)
            causal = use_causal_mask and all(part is None for part in given)
            projected = self.query_dense(query), self.key_dense(key)
            product = _fused_product(*projected, None if causal else mask, attention_bias, causal)
            return self.project_output(self.filter(product, self.value_dense(value)), query)
        if shortcuts and alone and mask is None and "16" not in self.compute_dtype:
            heads = self._unmasked(query, score_scale, attention_bias, training)
            return self.project_output(heads, query)
        scores = self.scaled_scores(self.query_dense(query), self.key_dense(key))
        weights = self.softmax(_adjusted(scores, score_scale, attention_bias), mask)
        heads = self.mix(self.drop(weights, training), self.value_dense(value))
        output = self.project_output(heads, query)
        return (output, weights) if return_attention_scores else output

    def _unmasked(self, x: Tensor, scale: Tensor, bias: Tensor, training: bool | None) -> Tensor:
        """The heads of self-attention without a mask, in fewer and larger operations.

        The three projections are one product, and the softmax's division falls on `A V`, which
        is smaller than `A`. In 16 bits the undivided sums could overflow.
        """
        parts = (self.query_dense, self.key_dense, self.value_dense)
        batch, tokens, width = ops.shape(x)
        kernel = ops.concatenate([ops.reshape(part.kernel, (width, -1)) for part in parts], 1)
        projected = ops.matmul(ops.reshape(x, (-1, width)), kernel)
        if self.use_bias:
            projected += ops.concatenate([ops.reshape(part.bias, (-1,)) for part in parts])
        projected = ops.reshape(projected, (batch, tokens, 3, self.num_heads, self.key_dim))
        query, key, value = ops.unstack(projected, 3, axis=2)
        scores = _adjusted(self.scaled_scores(query, key), scale, bias)
        odds = ops.exp(scores - ops.stop_gradient(ops.max(scores, -1, keepdims=True)))
        dropped, totals = self.drop(odds, training), ops.swapaxes(ops.sum(odds, -1), 1, 2)
        return self.filter(lambda value: self.attend(dropped, value) / totals[..., None], value)

    def drop(self, weights: Tensor, training: bool | None) -> Tensor:
        if training and self.dropout == 0.5:  # the rate of GraphGPS and Gradformer
            return drop_half(weights, self.dropout_seed)
        return super().drop(weights, training)

    def mix(self, weights: Tensor, value: Tensor) -> Tensor:
        """Each head's output, from its attention weights and its values."""
        return self.filter(functools.partial(self.attend, weights), value)

    def filter(self, product: Callable[[Tensor], Tensor], value: Tensor) -> Tensor:
        """Each head's output, from the function `V -> A V` and its values."""
        return product(value)

    def fuses(self, training: bool | None) -> bool:
        """Whether to leave `A V` to `keras.ops.dot_product_attention`, which never returns `A`."""
        return False

    def compute_output_spec(self, query: Tensor, value: Tensor, *args: Any, **kwargs: Any) -> Any:
        for name in ("attention_bias", "score_scale", "distances"):
            kwargs.pop(name, None)
        spec: keras.KerasTensor = super().compute_output_spec(query, value, *args, **kwargs)
        return spec


def _adjusted(scores: Tensor, scale: Tensor, bias: Tensor) -> Tensor:
    scores = scores if scale is None else scores * ops.cast(scale, scores.dtype)
    return scores if bias is None else scores + ops.cast(bias, scores.dtype)


def _fused_product(
    query: Tensor, key: Tensor, mask: Tensor, bias: Tensor, causal: bool
) -> Callable[[Tensor], Tensor]:
    while mask is not None and len(mask.shape) < 4:
        mask = ops.expand_dims(ops.cast(mask, "bool"), -3)
    options = {"mask": None if mask is None else ops.cast(mask, "bool"), "is_causal": causal}
    if bias is not None:  # torch takes a bias or a mask, but not both
        bias = ops.cast(bias, query.dtype)
        if mask is not None:
            bias = ops.where(options["mask"], bias, ops.full((), -3e4, query.dtype))
        options = {"bias": ops.reshape(bias, (1,) * (4 - len(bias.shape)) + ops.shape(bias))}

    def product(value: Tensor) -> Tensor:
        result = ops.dot_product_attention(query, key, value, **options)
        if mask is None:
            return result
        sees = ops.transpose(ops.any(mask, axis=-1, keepdims=True), (0, 2, 1, 3))
        return result * ops.cast(sees, result.dtype)  # a query with no key gets zeros

    return product


def unmasked(x: Tensor) -> Tensor:
    return x if private.get_mask(x) is None else ops.copy(x)
