"""Dropout at a rate of one half, which needs one random bit for each entry."""

import keras
import numpy as np
from keras import ops

from kerasgraph.layers.common import Tensor

_BITS = 16


def drop_half(x: Tensor, seed: keras.random.SeedGenerator) -> Tensor:
    """Zero each entry of `(..., rows, columns)` by a coin's toss, and double the others.

    Keras draws a number for each entry, which is slow on a CPU. Here 16 rows share the
    bits of one number.
    """
    *leading, rows, columns = ops.shape(x)
    groups = (rows + _BITS - 1) // _BITS
    numbers = keras.random.randint((*leading, groups, 1, columns), 0, 2**_BITS, seed=seed)
    bits = ops.bitwise_and(numbers, ops.convert_to_tensor(2 ** np.arange(_BITS)[:, None], "int32"))
    kept = ops.reshape(bits, (*leading, groups * _BITS, columns))[..., :rows, :] > 0
    return ops.where(kept, x + x, ops.zeros((), x.dtype))
