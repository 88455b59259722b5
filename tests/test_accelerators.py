"""What a GPU or a TPU needs, as far as a CPU can check it."""

import re

import keras
import numpy as np
import pytest
from helpers import (
    BACKEND,
    JIT,
    METHODS,
    MOLECULES,
    SMALL_PRESETS,
    TINY,
    assert_close,
    randomize,
    weight_gradients,
)

import kerasgraph as kg
from kerasgraph.surface.batches import read_batches

pytestmark = pytest.mark.contract
on_jax = pytest.mark.skipif(BACKEND != "jax", reason="jax.export needs the JAX backend")


def assert_lowers(model, batch):
    import jax

    model.optimizer.build(model.trainable_variables)
    model.make_train_function()
    groups = [model.trainable_variables, model.non_trainable_variables]
    groups += [model.optimizer.variables, model.metrics_variables]
    state = tuple([variable.value for variable in group] for group in groups)
    exported = jax.export.export(jax.jit(model.train_step), platforms=["cpu", "cuda", "tpu"])
    text = exported(state, batch).mlir_module()
    assert "stablehlo.dot_general" in text
    assert not re.search(r"tensor<[\dx]*\?", text), "a shape is dynamic"
    assert not re.search(r"callback|stablehlo\.(send|recv|infeed|outfeed)", text)


def graph_model(preset, optimizer, **options):
    model = kg.models.GraphRegressor.from_preset(preset, **TINY, gfsa=True, dropout=0.1, **options)
    model.compile(optimizer, "mse", jit_compile=JIT)
    return model


@on_jax
@pytest.mark.parametrize("method", ["plain", *METHODS])
def test_a_graph_step_lowers_for_cuda_and_tpu(method):
    preset = SMALL_PRESETS[len(method) % 2]
    optimizer = METHODS.get(method, lambda inner: inner)(keras.optimizers.AdamW())
    model = graph_model(preset, optimizer, dtype="mixed_bfloat16")
    assert_lowers(model, model.batches(kg.data.from_smiles(MOLECULES, range(12)))[0])


@on_jax
def test_the_search_step_lowers_for_cuda_and_tpu():
    graph = kg.data.NodeGraph(np.eye(4), [(0, 1), (2, 3)], [0, 0, 1, 1], train=[0, 2], val=[1, 3])
    search = kg.search.GASSIP(hidden_dim=4)
    search.fit(graph, epochs=0, verbose=0)
    assert_lowers(search, search.batch(graph, "train")[0])


@on_jax
@pytest.mark.parametrize("task", ["text_classifier", "image_classifier", "causal_lm"])
def test_a_hub_task_trains_in_float16_and_lowers(task):
    import hub_helpers

    model = getattr(hub_helpers, task)(gfsa=True, dtype="mixed_float16")
    x = hub_helpers.images() if task == "image_classifier" else hub_helpers.TEXTS
    y = None if task == "causal_lm" else np.array([0, 1] * 3)
    inner = kg.optimizers.SAM(keras.optimizers.Adam(0.01))
    model.compile(keras.optimizers.LossScaleOptimizer(inner, initial_scale=16.0))
    losses = model.fit(x, y, epochs=5, verbose=0).history["loss"]
    assert losses[-1] < losses[0]
    assert_lowers(model, read_batches(model, x, y, 6)[0][:3])


@pytest.mark.slow
@pytest.mark.parametrize("preset", SMALL_PRESETS)
def test_float16_follows_float32(preset):
    data, results = kg.data.from_smiles(MOLECULES, np.sin(range(12))), []
    for policy in ("float32", "mixed_float16"):
        keras.utils.set_random_seed(0)
        optimizer = keras.optimizers.SGD(0.01)
        if policy != "float32":
            optimizer = keras.optimizers.LossScaleOptimizer(optimizer, initial_scale=128.0)
        model = kg.models.GraphRegressor.from_preset(preset, **TINY, gfsa=True, dtype=policy)
        model.compile(optimizer, "mse", jit_compile=JIT)
        results.append(np.array(model.fit(data, epochs=5, verbose=0).history["loss"]))
    assert results[1][-1] < results[1][0]
    assert_close(results[1], results[0], 0.02)


MASK = np.random.default_rng(0).random((2, 5, 5)) < 0.6
MASK[0, 1] = False  # a query that sees nothing
BIAS = np.random.default_rng(1).standard_normal((3, 5, 5), "float32")
CALLS = {
    "plain": {},
    "causal": {"use_causal_mask": True},
    "masked": {"attention_mask": MASK, "use_causal_mask": True},
    "biased": {"attention_bias": BIAS, "use_causal_mask": True},
    "both": {"attention_bias": BIAS, "attention_mask": MASK},
}


@pytest.mark.parametrize("call", CALLS)
def test_fused_gfsa_equals_the_plain_path(call, monkeypatch):
    x = keras.ops.array(np.random.default_rng(2).standard_normal((2, 5, 6), "float32"))
    layer = kg.layers.GraphFilterAttention(3, 4, exact=call == "causal")
    layer.build(x.shape, x.shape)
    randomize(layer)
    kernel, calls = keras.ops.dot_product_attention, []
    monkeypatch.setattr(
        keras.ops, "dot_product_attention", lambda *a, **k: calls.append(1) or kernel(*a, **k)
    )

    def results(fused):
        layer.fused = fused
        loss = lambda: keras.ops.sum(keras.ops.sin(layer(x, x, **CALLS[call])))  # noqa: E731
        return [layer(x, x, **CALLS[call]), *weight_gradients(layer, loss)]

    expected = results(None)
    assert not calls
    assert_close(results(True), expected, 2e-5)
    assert len(calls) == 2 * layer.num_products


def test_gfsa_is_fused_on_an_accelerator_unless_it_needs_the_weights(monkeypatch):
    monkeypatch.setattr(kg.backend.devices, "has_accelerator", lambda: True)
    layers = [
        kg.layers.GraphFilterAttention(2, 4, dropout=0.1, dtype=policy)
        for policy in ("mixed_bfloat16", "float32")
    ]
    x = keras.ops.ones((1, 3, 8))
    assert [tuple(layer(x, x).shape) for layer in layers] == [(1, 3, 8)] * 2
    assert [layer.fuses(training=False) for layer in layers] == [True, False]
    assert not layers[0].fuses(training=True)
    with kg.backend.private.recording_attention(layers[0]) as recorded:
        layers[0](x, x)
    assert len(recorded) == 1
