"""From a molecule's descriptors to inputs of one scale."""

import keras
import numpy as np
from keras import ops

from kerasgraph.data.descriptors import MOST_DEVIATIONS, robust_moments
from kerasgraph.layers.common import Shape, Tensor, register


@register
class DescriptorScaling(keras.layers.Layer):
    """`(x - mean) / deviation` along the last axis, clipped to ±6. NaN gives 0.

    A column that did not vary in `adapt` gives 0 too, as do all before it is called.

    Example:
        >>> layer = DescriptorScaling()
        >>> layer.adapt(np.array([[10.0, 1.0], [30.0, 1.0]]))
        >>> ops.convert_to_numpy(layer(np.array([[1e9, 2.0], [np.nan, 1.0]]))).tolist()
        [[6.0, 0.0], [0.0, 0.0]]
    """

    def build(self, x_shape: Shape) -> None:
        self.mean = self.add_weight(x_shape[-1:], "zeros", trainable=False, name="mean")
        self.factor = self.add_weight(x_shape[-1:], "zeros", trainable=False, name="factor")
        self.adapted = self.add_weight((), "zeros", trainable=False, name="adapted")

    def adapt(self, values: np.ndarray) -> None:
        """Take each column's mean and deviation from the middle 98% of its values."""
        if not self.built:
            self.build(values.shape)
        mean, deviation = robust_moments(values)
        self.mean.assign(np.nan_to_num(mean))
        self.factor.assign(np.nan_to_num(1 / deviation))
        self.adapted.assign(1.0)

    def call(self, x: Tensor) -> Tensor:
        centred = ops.where(ops.isnan(x), 0.0, x - self.mean)
        return ops.clip(centred * self.factor, -MOST_DEVIATIONS, MOST_DEVIATIONS)

    def compute_output_shape(self, x_shape: Shape) -> Shape:
        return x_shape
