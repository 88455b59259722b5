"""The initial weights of PyTorch's layers, with which the papers' recipes were tuned."""

import math
from collections.abc import Iterable

import keras

INITIALIZATIONS = ("keras", "torch")


def draw_like_torch(weights: Iterable[keras.Variable]) -> None:
    """Redraw the kernels among `weights` within ±1 / sqrt(inputs), as `torch.nn.Linear` does."""
    for weight in weights:
        if weight.name == "kernel":
            merges_heads = weight.path.endswith("attention_output/kernel")  # (heads, dim, outputs)
            bound = math.prod(weight.shape[: 1 + merges_heads]) ** -0.5
            uniform = keras.initializers.RandomUniform(-bound, bound)
            weight.assign(uniform(weight.shape, weight.dtype))
