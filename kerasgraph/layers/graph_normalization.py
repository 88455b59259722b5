"""Layer or batch normalisation of padded nodes and edges."""

from typing import Any

import keras
from keras import ops

from kerasgraph.backend import devices
from kerasgraph.layers.common import Shape, Tensor, check_choice, register


@register
class GraphNormalization(keras.layers.Layer):
    """Normalises `(batch, items, dim)`, item by item or over the batch's real items.

    For `kind="batch"`, padding enters no statistic. A batch of outsized graphs is
    no fair sample, so it leaves the moving statistics alone and is normalised by
    them, as it will be at inference, with the gradient of batch renormalisation
    (Ioffe 2017, 1702.03275). The moving statistics start as a plain mean over the
    first batches, so they hold no trace of their initial values.

    Args:
        kind: `"layer"` or `"batch"`.
        momentum: The share of the moving statistics that a step keeps.
        epsilon: Added to the variance.

    Call arguments:
        x: `(batch, items, dim)`.
        padding_mask: `(batch, items)`, true for real items.
        typical: `(batch,)`, false in a batch of outsized graphs.

    Example:
        >>> x, real = keras.ops.ones((1, 3, 8)), keras.ops.array([[True, True, False]])
        >>> tuple(GraphNormalization("batch")(x, real, training=True).shape)
        (1, 3, 8)
    """

    def __init__(
        self, kind: str = "layer", momentum: float = 0.9, epsilon: float = 1e-5, **kwargs: Any
    ) -> None:
        super().__init__(**kwargs)
        self.kind = check_choice("kind", kind, ("layer", "batch"))
        self.momentum = momentum
        self.epsilon = epsilon
        self.supports_masking = True
        self.synchronized = kind == "batch"  # over replicas, as Keras's BatchNormalization has it

    def build(self, x_shape: Shape) -> None:
        def weight(name: str, initializer: str, trainable: bool, shape: Shape) -> keras.Variable:
            return self.add_weight(
                shape,
                initializer,
                trainable=trainable,
                autocast=False,
                aggregation="mean",
                name=name,
            )

        self.gamma = weight("gamma", "ones", True, x_shape[-1:])
        self.beta = weight("beta", "zeros", True, x_shape[-1:])
        if self.kind == "batch":
            self.moving_mean = weight("moving_mean", "zeros", False, x_shape[-1:])
            self.moving_variance = weight("moving_variance", "ones", False, x_shape[-1:])
            self.updates = weight("updates", "zeros", False, ())

    def call(
        self,
        x: Tensor,
        padding_mask: Tensor = None,
        typical: Tensor = None,
        training: bool | None = None,
    ) -> Tensor:
        x = ops.cast(x, self.variable_dtype)
        if self.kind == "layer":
            centred = x - ops.mean(x, axis=-1, keepdims=True)
            variance = ops.mean(ops.square(centred), axis=-1, keepdims=True)
            normalized = centred * ops.rsqrt(variance + self.epsilon)
        elif training and self.trainable:
            normalized = self._over_batch(x, padding_mask, typical)
        else:
            normalized = (x - self.moving_mean) * ops.rsqrt(self.moving_variance + self.epsilon)
        return ops.cast(normalized * self.gamma + self.beta, self.compute_dtype)

    def _over_batch(self, x: Tensor, padding_mask: Tensor, typical: Tensor) -> Tensor:
        real = (
            ops.ones_like(x[..., :1], "bool") if padding_mask is None else padding_mask[..., None]
        )

        def total(values: Tensor) -> Tensor:
            return devices.sum_over_replicas(ops.sum(values, axis=(0, 1)))

        count = total(ops.cast(real, x.dtype))[0]
        mean = total(ops.where(real, x, 0.0)) / ops.maximum(count, 1)
        centred = ops.where(real, x - mean, 0.0)
        variance = total(ops.square(centred)) / ops.maximum(count, 1)
        scale = ops.rsqrt(variance + self.epsilon)

        fair = count > 1
        if typical is not None:
            fair = ops.logical_and(fair, ops.all(typical))
        rate = ops.cast(fair, x.dtype) * ops.maximum(1 - self.momentum, 1 / (self.updates + 1))
        borrow = ops.logical_and(ops.logical_not(fair), ops.greater(self.updates, 0))
        moving_scale = ops.rsqrt(self.moving_variance + self.epsilon)
        stretch = ops.stop_gradient(ops.where(borrow, moving_scale / scale, 1.0))
        shift = ops.stop_gradient(ops.where(borrow, (mean - self.moving_mean) * moving_scale, 0.0))

        self.moving_mean.assign_add(rate * (ops.stop_gradient(mean) - self.moving_mean))
        self.moving_variance.assign_add(rate * (ops.stop_gradient(variance) - self.moving_variance))
        self.updates.assign_add(ops.cast(fair, x.dtype))
        return centred * (scale * stretch) + shift

    def compute_output_shape(self, x_shape: Shape) -> Shape:
        return x_shape

    def get_config(self) -> dict[str, Any]:
        own = {"kind": self.kind, "momentum": self.momentum, "epsilon": self.epsilon}
        return {**super().get_config(), **own}
