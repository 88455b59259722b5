"""Muon for the graph backbones."""

import math
import re

import keras
from keras import ops

from kerasgraph.backend import private
from kerasgraph.layers.common import Tensor, register


@register
class BlockMuon(private.MuonBase):
    """`keras.optimizers.Muon` on the kernels of the encoder blocks, and AdamW on all else.

    Keras leaves attention's kernels to AdamW, as they have an axis for the heads. Here
    each is the square matrix that it stands for.
    """

    def is_matrix(self, variable: keras.Variable) -> bool:
        return bool(re.search(r"(^|/)block_\d+/(.*/)?kernel$", variable.path))

    def zeropower_via_newtonschulz5(self, x: Tensor, steps: int) -> Tensor:
        return ops.reshape(super().zeropower_via_newtonschulz5(_matrix(x), steps), x.shape)

    def lr_adjust(self, x: Tensor) -> Tensor:
        return ops.reshape(super().lr_adjust(_matrix(x)), x.shape)


def _matrix(x: Tensor) -> Tensor:
    return x if len(x.shape) == 2 else ops.reshape(x, (math.isqrt(math.prod(x.shape)), -1))
