"""The paper's two actions on consecutive `Dense` layers (Zhao et al., 2305.13404).

The pair computes `U s(V X)`, with a batch in the columns of `X`. One layer is multiplied by
`g`, and the other is fitted again so that the batch's outputs stay as they are:

    g1:  U <- U g^-1,  V <- V + (s^-1(g s(V X)) - V X) X^+
    g2:  V <- g V,     U <- U + U (s(V X) - s(g V X)) s(g V X)^+

These residual forms leave the weights alone outside the batch's span, where the paper's
erase them. A bias is one more column of `V` or `U`, and one more row of ones in its input.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from keras import ops

from kerasgraph import backend
from kerasgraph.symmetry.action import Action, Curve, Layout, balance

_CUTOFF = 1e-5  # smaller singular values, over the largest, are within 32-bit rounding


class RefitAction(Action):
    """`read(weights)` gives the first layer's inputs, with the batch's rows as rows."""

    exact, blocks = False, 1
    read: Callable[[np.ndarray], np.ndarray]

    def __init__(
        self, kind: str, first: Any, second: Any, activation: Callable[[Any], Any], layout: Layout
    ) -> None:
        self.kind, self.layers, self.layout = kind, (first, second), layout
        self.variables = (*first.weights, *second.weights)
        self.size, self._activation = first.units, activation
        # The slope below zero, for an activation that is linear on each side of it.
        points = np.array([[-100.0, -1, -0.01, 0.01, 1, 100]]).T * np.ones(self.size)
        ratios = self._activate(points) / points
        straight = np.allclose(ratios[:3], ratios[0, 0]) and np.allclose(ratios[3:], 1)
        self.slope = float(ratios[0, 0]) if straight and ratios[0, 0] > 0 else None

    @property
    def most_rows(self) -> int:
        """No larger batch can have the rank that the refit needs."""
        layer = self.layers[self.kind == "g2"]
        return int(layer.kernel.shape[0]) + layer.use_bias

    def unmet_condition(self, weights: np.ndarray) -> str | None:
        """Why the action would not preserve this batch's outputs, if it would not."""
        v, _, x = self._parts(weights)
        fitted = x if self.kind == "g1" else self._extended(self._activate((v @ x).T).T, 1)
        rows = np.unique(x, axis=1).shape[1]
        rank = np.linalg.matrix_rank(fitted, rtol=_CUTOFF)
        if rank >= rows:
            return None
        name = self.layers[self.kind == "g2"].name
        return f"the inputs of {name!r} have rank {rank}, below the batch's {rows} distinct rows"

    def move(self, weights: np.ndarray, g: np.ndarray) -> None:
        (v, u, x), g, k = self._parts(weights), g[0], self.size
        z = v @ x
        if self.kind == "g1":
            target = g @ (z * self._slopes(z))
            v = v + (target / self._slopes(target) - z) @ _pinv(x)
            u[:, :k] = u[:, :k] @ np.linalg.inv(g)
        else:
            before, after = self._activate(z.T).T, self._activate((g @ z).T).T
            v, u = g @ v, u + u[:, :k] @ (before - after) @ _pinv(self._extended(after, 1))
        self._write(weights, v, u)

    def ascent(self, weights: np.ndarray, gradient: np.ndarray) -> np.ndarray:
        (v, u, x), k = self._parts(weights), self.size
        dv, du = self._matrices(gradient)
        z = v @ x
        hidden, slopes = self._activate(z.T).T, self._slopes(z)
        if self.kind == "g1":
            terms = [(dv @ _pinv(x).T / slopes) @ hidden.T, -u[:, :k].T @ du[:, :k]]
        else:
            back = u[:, :k].T @ du @ _pinv(self._extended(hidden, 1)).T
            terms = [dv @ v.T, -(back * slopes) @ z.T]
        return balance([term[None] for term in terms])

    def curve(self, weights: np.ndarray, m: np.ndarray) -> Curve:
        """The curve of g1, on which the paper measures curvature for both actions."""
        (v, u, x), m, k = self._parts(weights), m[0], self.size
        z, inverse = v @ x, _pinv(x)
        slopes = self._slopes(z)
        hidden, rates = z * slopes, [(m, -m), (m @ m, m @ m)]
        velocity, acceleration = (
            np.concatenate([((a @ hidden / slopes) @ inverse).ravel(), (u[:, :k] @ b).ravel()])
            for a, b in rates
        )

        def pull(first: np.ndarray, second: np.ndarray, into: np.ndarray) -> None:
            dv, du = self._matrices(into)
            for part, (a, b) in zip((first, second), rates, strict=True):
                dv += (a.T @ (part[: v.size].reshape(v.shape) @ inverse.T / slopes) * slopes) @ x.T
                du[:, :k] += part[v.size :].reshape(-1, k) @ b.T
            self._write(into, dv, du)

        return Curve(velocity, acceleration, pull)

    def _activate(self, rows: np.ndarray) -> np.ndarray:
        values = self._activation(ops.convert_to_tensor(rows, self.layers[0].variable_dtype))
        return np.asarray(ops.convert_to_numpy(values), float)

    def _slopes(self, z: np.ndarray) -> np.ndarray:
        if self.slope is not None:
            return np.where(z > 0, 1.0, self.slope)
        point = ops.convert_to_tensor(z.T, self.layers[0].variable_dtype)
        slopes = backend.value_and_gradient(lambda t: ops.sum(self._activation(t)), point)[1]
        return np.asarray(ops.convert_to_numpy(slopes), float).T

    def _extended(self, inputs: np.ndarray, index: int) -> np.ndarray:
        return np.vstack([inputs, np.ones((int(self.layers[index].use_bias), inputs.shape[1]))])

    def _matrices(self, vector: np.ndarray) -> list[np.ndarray]:
        stacks = [[self.layout.view(vector, w) for w in layer.weights] for layer in self.layers]
        return [np.vstack(stack).T for stack in stacks]

    def _parts(self, weights: np.ndarray) -> list[np.ndarray]:
        """`V`, `U` and `X`."""
        return [*self._matrices(weights), self._extended(self.read(weights).T, 0)]

    def _write(self, vector: np.ndarray, v: np.ndarray, u: np.ndarray) -> None:
        for layer, matrix in zip(self.layers, (v.T, u.T), strict=True):
            self.layout.view(vector, layer.kernel)[...] = matrix[: layer.kernel.shape[0]]
            if layer.use_bias:
                self.layout.view(vector, layer.bias)[...] = matrix[-1]


def _pinv(matrix: np.ndarray) -> np.ndarray:
    return np.linalg.pinv(matrix, _CUTOFF)
