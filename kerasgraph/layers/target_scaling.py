"""From standardised outputs to the user's units."""

from typing import Any

import keras
import numpy as np

from kerasgraph.layers.common import Shape, Tensor, register


@register
class TargetScaling(keras.layers.Layer):
    """`mean + scale * x`, for `(batch, tasks)`. The identity until `adapt` is called.

    Example:
        >>> layer = TargetScaling()
        >>> layer.adapt(np.array([[10.0], [30.0], [np.nan]]))
        >>> keras.ops.convert_to_numpy(layer(keras.ops.ones((1, 1)))).tolist()
        [[30.0]]
    """

    def __init__(self, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.supports_masking = True

    def build(self, x_shape: Shape) -> None:
        self.mean = self.add_weight(x_shape[-1:], "zeros", trainable=False, name="mean")
        self.scale = self.add_weight(x_shape[-1:], "ones", trainable=False, name="scale")
        self.adapted = self.add_weight((), "zeros", trainable=False, name="adapted")

    def adapt(self, labels: np.ndarray) -> None:
        """Take each task's mean and standard deviation from its labels that are not NaN."""
        if not self.built:
            self.build(labels.shape)
        present = np.ma.masked_invalid(labels)
        mean, deviation = present.mean(0).filled(0.0), present.std(0).filled(0.0)
        self.mean.assign(mean)
        self.scale.assign(np.where(deviation > 1e-7 * np.abs(mean), deviation, 1.0))
        self.adapted.assign(1.0)

    def call(self, x: Tensor) -> Tensor:
        return x * self.scale + self.mean

    def standardize(self, y: Tensor) -> Tensor:
        """The inverse of `call`."""
        return keras.ops.divide(keras.ops.subtract(y, self.mean), self.scale)

    def compute_output_shape(self, x_shape: Shape) -> Shape:
        return x_shape
