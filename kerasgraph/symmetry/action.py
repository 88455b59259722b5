"""A group action on part of a vector of weights."""

import itertools
import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import keras
import numpy as np


class Layout:
    """Where each trainable variable lies in a vector of all of them."""

    def __init__(self, variables: Sequence[keras.Variable]) -> None:
        ends = [0, *itertools.accumulate(math.prod(variable.shape) for variable in variables)]
        self.size = ends[-1]
        self.places = {id(v): slice(*ends[n : n + 2]) for n, v in enumerate(variables)}

    def view(self, vector: np.ndarray, variable: keras.Variable) -> np.ndarray:
        """That variable's part, in its shape. Writing to it changes the vector."""
        return vector[self.places[id(variable)]].reshape(variable.shape)


class Curve(NamedTuple):
    """The first two derivatives of `exp(t M) . w` at `t = 0`, on the weights that move.

    `pull(d_velocity, d_acceleration, into)` adds a function's gradient for `w` to a vector.
    """

    velocity: np.ndarray
    acceleration: np.ndarray
    pull: Callable[[np.ndarray, np.ndarray, np.ndarray], None]


class Action:
    """A group of invertible matrices, `(blocks, size, size)`, that acts on some layers.

    Attributes:
        kind: Its name in `actions`.
        exact: Whether it preserves the outputs on every input, or only on one batch.
    """

    kind: str
    exact: bool
    layers: tuple[keras.Layer, ...]
    variables: tuple[keras.Variable, ...]
    blocks: int
    size: int

    def identity(self) -> np.ndarray:
        return np.tile(np.eye(self.size), (self.blocks, 1, 1))

    def move(self, weights: np.ndarray, g: np.ndarray) -> None:
        """Replace `weights` by `g . weights`."""
        raise NotImplementedError

    def ascent(self, weights: np.ndarray, gradient: np.ndarray) -> np.ndarray:
        """A `T` along whose `exp(t T)` a function with this gradient rises."""
        raise NotImplementedError

    def curve(self, weights: np.ndarray, m: np.ndarray) -> Curve:
        raise NotImplementedError


def balance(terms: Sequence[np.ndarray]) -> np.ndarray:
    """Each block's sum of terms, over the sum of their norms.

    Every block then climbs by how unevenly its two sides pull, however weakly they both do.
    """
    total = sum(np.linalg.norm(term, 2, axis=(1, 2), keepdims=True) for term in terms)
    return np.asarray(sum(terms) / np.maximum(total, 1e-300))


def transposed(blocks: np.ndarray) -> np.ndarray:
    return blocks.swapaxes(-1, -2)
