"""What teaches a model that an eigenvector's sign means nothing."""

from typing import Any

import keras
from keras import ops

from kerasgraph.layers.common import Shape, Tensor, register


@register
class RandomSigns(keras.layers.Layer):
    """In training, flips each column of each row of `(batch, nodes, columns)` with chance 1/2.

    Example:
        >>> flipped = RandomSigns()(ops.ones((1, 3, 1)), training=True)
        >>> abs(float(ops.sum(flipped)))
        3.0
    """

    def __init__(self, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.seed_generator = keras.random.SeedGenerator()

    def call(self, x: Tensor, training: bool | None = None) -> Tensor:
        if not training:
            return x
        chance = keras.random.uniform((ops.shape(x)[0], 1, x.shape[-1]), seed=self.seed_generator)
        return ops.where(chance < 0.5, -x, x)

    def compute_output_shape(self, x_shape: Shape) -> Shape:
        return x_shape
