import keras
import numpy as np
import pytest
from helpers import TINY, assert_close

import kerasgraph as kg
from kerasgraph.optimizers.block_muon import BlockMuon

pytestmark = pytest.mark.contract


def test_a_blocks_kernels_move_along_their_gradients_singular_vectors():
    model = kg.models.GraphRegressor.from_preset("gradformer_small", **TINY)
    variables, rng = model.trainable_variables, np.random.default_rng(0)
    gradients = [rng.normal(size=v.shape).astype("float32") for v in variables]
    before = [v.numpy().copy() for v in variables]
    optimizer = BlockMuon(0.1, weight_decay=None, adam_weight_decay=None)
    optimizer.apply([keras.ops.convert_to_tensor(g) for g in gradients], variables)
    matrices = 0
    for variable, start, gradient in zip(variables, before, gradients, strict=True):
        step = (start - variable.numpy()) / 0.1
        if "block_0" in variable.path and variable.name == "kernel":
            left, _, right = np.linalg.svd(gradient.reshape(16, 16))
            core = left.T @ step.reshape(16, 16) @ right.T / (0.2 * 16**0.5)
            assert_close(core, np.diag(np.diag(core)), 1e-2)
            assert np.abs(np.diag(core)[:12] - 1).max() < 0.35  # five iterations come this close
            matrices += 1
        else:  # Adam's first step
            clear = np.abs(gradient) > 0.01
            assert_close(step[clear], np.sign(gradient)[clear], 1e-2)
    assert matrices == 8
