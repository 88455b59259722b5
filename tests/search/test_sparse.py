import numpy as np
import pytest
from helpers import assert_close
from keras import ops

import kerasgraph as kg
from kerasgraph.search import sparse

pytestmark = pytest.mark.contract


@pytest.mark.parametrize("heads", [(), (2,)])
def test_a_product_in_chunks_and_its_gradients(monkeypatch, heads):
    monkeypatch.setattr(sparse, "CHUNK", 4)
    rng = np.random.default_rng(0)
    rows, columns = rng.integers(5, size=41, dtype="int32"), rng.integers(7, size=41, dtype="int32")
    values, x, upstream = (
        rng.standard_normal(shape, "float32")
        for shape in ((41, *heads), (7, *heads, 3), (5, *heads, 3))
    )
    matrix = np.zeros((5, 7, *heads))
    np.add.at(matrix, (rows, columns), values)

    @kg.backend.jit
    def results(values, x):
        def times(values, x):
            return sparse.product(values, ops.array(rows), ops.array(columns), x, 5)

        def gradient(function, point):
            return kg.backend.value_and_gradient(lambda p: ops.sum(function(p) * weight), point)[1]

        weight = ops.array(upstream)
        of_values = gradient(lambda v: times(v, x), values)
        return times(values, x), of_values, gradient(lambda x: times(values, x), x)

    expected = [
        np.einsum("rc...,c...w->r...w", matrix, x),
        (upstream[rows] * x[columns]).sum(-1),
        np.einsum("rc...,r...w->c...w", matrix, upstream),
    ]
    assert_close(results(ops.array(values), ops.array(x)), expected)
