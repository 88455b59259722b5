"""Graph-filter-based self-attention."""

import numbers
from collections.abc import Callable, Sequence
from typing import Any

import keras
from keras import ops

from kerasgraph.backend import devices
from kerasgraph.layers.common import Shape, Tensor, register
from kerasgraph.layers.graph_attention import GraphAttention

COEFFICIENTS = ("w0", "w1", "wk")
PLAIN = (0.0, 1.0, 0.0)


@register
class GraphFilterAttention(GraphAttention):
    """GFSA, from "Graph Convolutions Enrich the Self-Attention in Transformers!" (2312.04234).

    A drop-in `MultiHeadAttention` for self-attention. Each head filters its values with

        H = w0 I + w1 A + wk A^K,    A^K ~ A + (K - 1)(A^2 - A)

    The matrix `A^2` is never formed, so the cost stays quadratic in the length:

        H V = w0 V + (w1 + wk (2 - K)) A V + wk (K - 1) A (A V)

    At the initial coefficients, (0, 1, 0), this is plain attention. Masks and
    dropout act on `A`, before the filter. The returned attention scores are `A`.

    Args:
        num_heads: As for `MultiHeadAttention`, like any further arguments.
        key_dim: The size of each head.
        order: K, at least 2.
        exact: Use the true `A^K V`, by K products.
        learn: Which of `"w0"`, `"w1"` and `"wk"` train. Each has shape `(num_heads,)`.
        initial_coefficients: The initial `(w0, w1, wk)`.
        fused: Take each product by `keras.ops.dot_product_attention`, which uses flash
            attention where the device has it. By default, in 16 bits on a GPU or a TPU. A
            call that needs `A` itself, to drop out, scale or return it, is never fused.

    Example:
        >>> x = keras.ops.ones((2, 5, 8))
        >>> tuple(GraphFilterAttention(4, 2, order=3)(x, x).shape)
        (2, 5, 8)
    """

    fused: bool | None = None  # also for a layer that `apply_gfsa` converts

    def __init__(
        self,
        num_heads: int,
        key_dim: int,
        *args: Any,
        order: int = 3,
        exact: bool = False,
        learn: Sequence[str] = COEFFICIENTS,
        initial_coefficients: Sequence[float] = PLAIN,
        fused: bool | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(num_heads, key_dim, *args, **kwargs)
        self.set_filter(order, exact, learn, initial_coefficients)
        self.fused = fused

    def set_filter(
        self,
        order: int,
        exact: bool,
        learn: Sequence[str],
        initial_coefficients: Sequence[float] = PLAIN,
    ) -> None:
        options = filter_options(order, exact, learn)
        if len(initial_coefficients) != 3:
            raise ValueError(
                f"`initial_coefficients` must be (w0, w1, wk). Received: {initial_coefficients}."
            )
        self.order, self.exact = options["order"], options["exact"]
        self.learn = tuple(options["learn"])
        self.initial_coefficients = tuple(float(value) for value in initial_coefficients)

    def build(self, query_shape: Shape, value_shape: Shape, key_shape: Shape | None = None) -> None:
        _check_square(query_shape[1:-1], value_shape[1:-1])
        super().build(query_shape, value_shape, key_shape)
        self.add_coefficients()

    def add_coefficients(self) -> None:
        self.w0, self.w1, self.wk = (
            self.add_weight(
                shape=(self.num_heads,),
                initializer=keras.initializers.Constant(value),
                trainable=name in self.learn,
                name=name,
            )
            for name, value in zip(COEFFICIENTS, self.initial_coefficients, strict=True)
        )

    def filter(self, product: Callable[[Tensor], Tensor], value: Tensor) -> Tensor:
        powers = [value]
        for _ in range(self.num_products):
            powers.append(product(powers[-1]))
            _check_square(powers[-1].shape[1:-2], value.shape[1:-2])
        return self.combine(value, powers[1], powers[-1])

    def fuses(self, training: bool | None) -> bool:
        wanted = self.fused
        if wanted is None:
            flash = keras.config.is_flash_attention_enabled() is not False
            wanted = flash and "16" in self.compute_dtype and devices.has_accelerator()
        return wanted and not (training and self.dropout)

    @property
    def num_products(self) -> int:
        """How many times the values are multiplied by `A`."""
        return self.order if self.exact else 2

    def combine(self, value: Tensor, once: Tensor, last: Tensor) -> Tensor:
        """`H V` from `V`, `A V` and the last of the repeated products."""
        w0, w1, wk = (ops.cast(w, value.dtype)[:, None] for w in (self.w0, self.w1, self.wk))
        if not self.exact:
            w1, wk = w1 + wk * (2 - self.order), wk * (self.order - 1)
        return w0 * value + w1 * once + wk * last

    def get_config(self) -> dict[str, Any]:
        return {
            **super().get_config(),
            **filter_options(self.order, self.exact, self.learn),
            "initial_coefficients": list(self.initial_coefficients),
            "fused": self.fused,
        }


def filter_options(order: int, exact: bool, learn: Sequence[str]) -> dict[str, Any]:
    """The three arguments, checked, as they are stored."""
    learn = (learn,) if isinstance(learn, str) else tuple(learn)
    if not isinstance(order, numbers.Integral) or order < 2:
        raise ValueError(f"`order` must be an integer, at least 2. Received: order={order!r}.")
    if not set(learn) <= set(COEFFICIENTS):
        raise ValueError(f"`learn` may name {COEFFICIENTS}. Received: learn={learn}.")
    return {"order": int(order), "exact": bool(exact), "learn": list(learn)}


def _check_square(queries: Sequence[int | None], keys: Sequence[int | None]) -> None:
    if None not in (*queries, *keys) and tuple(queries) != tuple(keys):
        raise ValueError(
            "GraphFilterAttention needs as many queries as keys, since it takes powers of the "
            f"attention matrix. Received: {tuple(queries)} queries and {tuple(keys)} keys. "
            "For cross-attention, use MultiHeadAttention."
        )
