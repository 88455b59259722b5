"""Graphormer's encoding of the distance between two nodes."""

from typing import Any

import keras
import numpy as np
from keras import ops

from kerasgraph.data.structure import UNREACHABLE
from kerasgraph.layers.common import Shape, Tensor, register


@register
class SpatialEncoding(keras.layers.Layer):
    """Graphormer's spatial encoding (2106.05234): each head's bias for each hop count.

    Maps `(batch, nodes, nodes)` to `(batch, heads, nodes, nodes)`.

    Args:
        num_heads: The number of attention heads.
        max_distance: Longer paths share this one's bias. Unreachable pairs have their own.
        locality: The first head's bias starts at `-locality * hops`, and each further
            head's at half the slope of the one before, so that the heads begin with
            ranges from the nearest neighbours to the whole graph. The paper's start is 0.

    Example:
        >>> tuple(SpatialEncoding(4)(keras.ops.array([[[0, 1], [1, 0]]])).shape)
        (1, 4, 2, 2)
    """

    def __init__(
        self, num_heads: int, max_distance: int = 30, locality: float = 0.0, **kwargs: Any
    ) -> None:
        super().__init__(**kwargs)
        self.num_heads = num_heads
        self.max_distance = max_distance
        self.locality = locality

    def build(self, distances_shape: Shape) -> None:
        hops = np.arange(self.max_distance + 2)[:, None]
        start = -self.locality * hops * 0.5 ** np.arange(self.num_heads)
        self.embeddings = self.add_weight(
            start.shape, lambda shape, dtype: ops.convert_to_tensor(start, dtype), name="embeddings"
        )

    def call(self, distances: Tensor) -> Tensor:
        rows = ops.where(
            distances >= UNREACHABLE,
            self.max_distance + 1,
            ops.minimum(distances, self.max_distance),
        )
        return ops.transpose(ops.take(self.embeddings, rows, axis=0), (0, 3, 1, 2))

    def compute_output_shape(self, distances_shape: Shape) -> Shape:
        return (distances_shape[0], self.num_heads, *distances_shape[1:])

    def get_config(self) -> dict[str, Any]:
        names = ("num_heads", "max_distance", "locality")
        return {**super().get_config(), **{name: getattr(self, name) for name in names}}
