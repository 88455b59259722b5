"""The actions that preserve a model's outputs on every input.

Each multiplies the weights that write some features by `g`, and those that read them by the
inverse transpose of `g`, so that every product of the two stays as it is.
"""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import keras
import numpy as np

from kerasgraph.symmetry.action import Action, Curve, Layout, balance, transposed


class Leg(NamedTuple):
    """A variable, which reshapes to `(-1, blocks, size, after)`; `g` acts on axis 2."""

    variable: keras.Variable
    after: int
    writes: bool


class ExactAction(Action):
    exact = True

    def __init__(
        self,
        kind: str,
        layers: Sequence[keras.Layer],
        legs: Sequence[Leg],
        shape: tuple[int, int],
        layout: Layout,
    ) -> None:
        self.kind, self.layers, self.legs, self.layout = kind, tuple(layers), tuple(legs), layout
        self.blocks, self.size = shape
        self.variables = tuple(leg.variable for leg in legs)

    def matrices(self, g: np.ndarray, dual: bool = False) -> Iterator[tuple[Leg, np.ndarray]]:
        """What multiplies each leg. Gradients, with `dual`, change the opposite way."""
        inverse = transposed(np.linalg.inv(g))
        return ((leg, g if leg.writes != dual else inverse) for leg in self.legs)

    def multiply(self, array: np.ndarray, leg: Leg, matrix: np.ndarray) -> np.ndarray:
        """`matrix` applied to an array of that leg's shape."""
        product = (matrix @ self._rows(array, leg)).reshape(self.blocks, self.size, -1, leg.after)
        return product.transpose(2, 0, 1, 3).reshape(array.shape)

    def move(self, weights: np.ndarray, g: np.ndarray, dual: bool = False) -> None:
        for leg, matrix in self.matrices(g, dual):
            part = self.layout.view(weights, leg.variable)
            part[...] = self.multiply(part, leg, matrix)

    def ascent(self, weights: np.ndarray, gradient: np.ndarray) -> np.ndarray:
        terms = []
        for leg in self.legs:
            w, d = (self._rows(self.layout.view(v, leg.variable), leg) for v in (weights, gradient))
            # Rotations change no objective, so only the symmetric part is kept.
            term = d @ transposed(w)
            terms.append((term + transposed(term)) * (1 if leg.writes else -1))
        return balance(terms)

    def curve(self, weights: np.ndarray, m: np.ndarray) -> Curve:
        rates = [m if leg.writes else -transposed(m) for leg in self.legs]

        def each(parts: Sequence[np.ndarray], adjoint: bool = False) -> list[np.ndarray]:
            return [
                self.multiply(part, leg, transposed(rate) if adjoint else rate)
                for part, leg, rate in zip(parts, self.legs, rates, strict=True)
            ]

        start = [self.layout.view(weights, variable).ravel() for variable in self.variables]
        velocity, cuts = each(start), np.cumsum([len(part) for part in start])[:-1]

        def pull(first: np.ndarray, second: np.ndarray, into: np.ndarray) -> None:
            first = first + np.concatenate(each(np.split(second, cuts), adjoint=True))
            for variable, part in zip(
                self.variables, each(np.split(first, cuts), True), strict=True
            ):
                into[self.layout.places[id(variable)]] += part

        return Curve(np.concatenate(velocity), np.concatenate(each(velocity)), pull)

    def _rows(self, array: np.ndarray, leg: Leg) -> np.ndarray:
        split = array.reshape(-1, self.blocks, self.size, leg.after)
        return split.transpose(1, 2, 0, 3).reshape(self.blocks, self.size, -1)


def rescale(first: Any, second: Any, layout: Layout) -> ExactAction:
    """A positive factor for each unit or channel between two `Dense` or convolution layers."""
    legs = [*_outputs(first, True), Leg(second.kernel, second.kernel.shape[-1], False)]
    return ExactAction("rescale", (first, second), legs, (first.kernel.shape[-1], 1), layout)


def query_key(attention: Any, layout: Layout) -> ExactAction:
    """A matrix for each head, which cancels in the scores."""
    legs = [*_outputs(attention.query_dense, True), *_outputs(attention.key_dense, False)]
    shape = (attention.num_heads, attention.key_dim)
    return ExactAction("query_key", (attention,), legs, shape, layout)


def value_output(attention: Any, layout: Layout) -> ExactAction:
    """A matrix for each head, which commutes with any mixing of tokens: GFSA's too."""
    kernel = attention.output_dense.kernel
    legs = [
        *_outputs(attention.value_dense, True),
        Leg(kernel, int(np.prod(kernel.shape[2:])), False),
    ]
    shape = (attention.num_heads, attention.value_dim)
    return ExactAction("value_output", (attention,), legs, shape, layout)


def _outputs(layer: Any, writes: bool) -> list[Leg]:
    return [Leg(weight, 1, writes) for weight in (layer.kernel, layer.bias) if weight is not None]
