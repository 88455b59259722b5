"""GFSA for decoding one token at a time."""

from typing import Any

from keras import ops

from kerasgraph.layers.common import Tensor, register
from kerasgraph.layers.graph_attention import unmasked
from kerasgraph.layers.graph_filter_attention import GraphFilterAttention


@register
class CachedGraphFilterAttention(GraphFilterAttention):
    """`GraphFilterAttention` with the interface of keras-hub's `CachedMultiHeadAttention`.

    Under a causal mask, row t of `A (A V)` needs row t of `A` and the earlier rows of
    `A V`, which never change. So the cache holds `A V` beside `K` and `V` (with `exact`,
    each product but the last), and a token costs time linear in the length.

    Call arguments, beside `query`, `value`, `key` and `attention_mask`:
        cache: `(batch, cache_slots, max_length, heads, key_dim)`, at first zeros. With
            it, the mask is `(batch, queries, max_length)`, and must be causal.
        cache_update_index: The position of the first query.

    Returns:
        The output, then any attention scores, then any updated cache.

    Example:
        >>> layer, x = CachedGraphFilterAttention(4, 2), ops.ones((1, 1, 8))
        >>> cache, mask = ops.zeros((1, layer.cache_slots, 3, 4, 2)), ops.array([[[1, 0, 0]]])
        >>> y, cache = layer(x, x, attention_mask=mask, cache=cache, cache_update_index=0)
        >>> tuple(y.shape), tuple(cache.shape)
        ((1, 1, 8), (1, 3, 3, 4, 2))
    """

    @property
    def cache_slots(self) -> int:
        return 1 + self.num_products

    def call(  # type: ignore[override]
        self,
        query: Tensor,
        value: Tensor,
        key: Tensor = None,
        attention_mask: Tensor = None,
        cache: Tensor = None,
        cache_update_index: Any = None,
        return_attention_scores: bool = False,
        training: bool | None = None,
    ) -> Tensor:
        if (cache is None) != (cache_update_index is None):
            raise ValueError("Pass `cache` and `cache_update_index` together, or neither.")
        if cache is None:
            return super().call(
                query,
                value,
                key,
                attention_mask=attention_mask,
                return_attention_scores=return_attention_scores,
                training=training,
            )
        if cache.shape[1] != self.cache_slots:
            raise ValueError(
                f"GFSA needs a cache with {self.cache_slots} slots on axis 1, and this one has "
                f"{cache.shape[1]}. To generate with GPT-2, use kerasgraph.hub.CausalLM."
            )
        query, value, key = (unmasked(x) for x in (query, value, value if key is None else key))
        slots: list[Tensor] = []

        def stored(rows: Tensor) -> Tensor:
            """The next slot, with these rows written into it."""
            slots.append(
                ops.slice_update(cache[:, len(slots)], [0, cache_update_index, 0, 0], rows)
            )
            return slots[-1]

        scores = self.scaled_scores(self.query_dense(query), stored(self.key_dense(key)))
        mask = None if attention_mask is None else ops.cast(attention_mask, "bool")
        weights = self.softmax(scores, mask)
        dropped, powers = self.drop(weights, training), [self.value_dense(value)]
        for _ in range(self.num_products):
            powers.append(self.attend(dropped, stored(powers[-1])))
        output = self.project_output(self.combine(powers[0], powers[1], powers[-1]), query)
        cache = ops.stack(slots, axis=1)
        return (output, weights, cache) if return_attention_scores else (output, cache)

    def compute_output_spec(self, query: Tensor, value: Tensor, *args: Any, **kwargs: Any) -> Any:
        cache, _ = kwargs.pop("cache", None), kwargs.pop("cache_update_index", None)
        scores = kwargs.get("return_attention_scores", False)
        spec = super().compute_output_spec(query, value, return_attention_scores=scores)
        if cache is None:
            return spec
        return *(spec if scores else [spec]), type(query)(cache.shape, self.compute_dtype)
