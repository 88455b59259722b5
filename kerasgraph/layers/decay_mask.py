"""Gradformer's exponential decay mask."""

import math
from typing import Any

import keras
from keras import ops

from kerasgraph.layers.common import Shape, Tensor, register

DECAY_TARGETS = ("scores", "weights")
_LOWEST = -1e4  # a weight of exactly 0, and finite in 16 bits


@register
class DecayMask(keras.layers.Layer):
    """The mask of "Gradformer: Graph Transformer with Exponential Decay" (2404.15729).

        M[h, i, j] = decay ** leaky_relu(distances[i, j] - start[h], slope)

    Maps distances of any kind, `(batch, n, m)`, to `(batch, heads, n, m)`.

    Args:
        num_heads: Each head learns its own `start`.
        decay: The factor for each hop past the start, in (0, 1].
        start_hop: The initial `start`.
        slope: With 0, the paper's form, the mask is 1 up to the start. With more,
            as in some of the authors' runs, it is above 1 there.
        logarithm: Return `log M`. Added to the scores, it multiplies the attention
            weights by `M` before they are normalised.

    Example:
        >>> mask = DecayMask(1, decay=0.5, start_hop=1)(keras.ops.array([[[0, 1, 2, 3]]]))
        >>> keras.ops.convert_to_numpy(mask).ravel().round(2).tolist()
        [1.0, 1.0, 0.5, 0.25]
    """

    def __init__(
        self,
        num_heads: int,
        decay: float = 0.6,
        start_hop: float = 2.0,
        slope: float = 0.0,
        logarithm: bool = False,
        **kwargs: Any,
    ) -> None:
        super().__init__(**{"autocast": False, **kwargs})
        if not 0 < decay <= 1:
            raise ValueError(f"`decay` must be in (0, 1]. Received: decay={decay}.")
        self.num_heads = num_heads
        self.decay = decay
        self.start_hop = start_hop
        self.slope = slope
        self.logarithm = logarithm

    def build(self, distances_shape: Shape | None = None) -> None:
        initializer = keras.initializers.Constant(self.start_hop)
        self.start = self.add_weight((self.num_heads,), initializer, autocast=False, name="start")

    def call(self, distances: Tensor) -> Tensor:
        distances = ops.minimum(ops.cast(distances, self.variable_dtype), 1e30)  # inf is allowed
        beyond = distances[:, None] - self.start[:, None, None]
        hops = ops.where(beyond > 0, beyond, self.slope * beyond)
        logarithm = math.log(self.decay) * hops
        mask = ops.maximum(logarithm, _LOWEST) if self.logarithm else ops.exp(logarithm)
        return ops.cast(mask, self.compute_dtype)

    def compute_output_shape(self, distances_shape: Shape) -> Shape:
        return (distances_shape[0], self.num_heads, *distances_shape[1:])

    def get_config(self) -> dict[str, Any]:
        names = ("num_heads", "decay", "start_hop", "slope", "logarithm")
        return {**super().get_config(), **{name: getattr(self, name) for name in names}}
