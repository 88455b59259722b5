import keras
import numpy as np
import pytest
from helpers import JIT, MOLECULES, ROOT, SMALL_PRESETS, TINY, assert_close, randomize, run_python
from keras import layers
from user_models import Block, functional, sequential, subclassed

import kerasgraph as kg
from kerasgraph.layers import GraphFilterAttention
from kerasgraph.layers.walk import attention_layers

X = np.random.default_rng(0).normal(size=(4, 5, 8)).astype("float32")
RELOAD = """
import sys, keras, numpy as np
sys.path.insert(0, sys.argv[1])
import kerasgraph as kg, user_models
x = np.load(sys.argv[2])
for path in sys.argv[3:]:
    model = kg.load_model(path)
    model.save(path)
    model = kg.load_model(path)
    model.run_eagerly = keras.backend.backend() == "tensorflow"  # quicker than compiling
    model.fit(x, x, verbose=0)
    np.save(path, model.predict(x, verbose=0))
"""


def filters(model):
    return [layer.name for layer in attention_layers(model) if hasattr(layer, "wk")]


@pytest.mark.slow
@pytest.mark.contract
def test_a_users_models_keep_their_outputs_learn_and_survive_saving(tmp_path):
    expected = {}
    for make, freeze in [(functional, True), (sequential, False), (subclassed, False)]:
        model = make()
        model(X)
        before = randomize(model, 0.1)(X)
        kg.apply_gfsa(model, order=4, freeze=freeze)
        assert filters(model) and all(name.startswith("self") for name in filters(model))
        assert_close(model(X), before)
        model.compile(keras.optimizers.SGD(0.05, 0.9, clipnorm=1), "mse", jit_compile=JIT)
        model.fit(X, X, verbose=0)
        assert all(x.wk.numpy().all() for x in attention_layers(model) if hasattr(x, "wk"))
        assert not freeze or {w.name for w in model.trainable_weights} == {"w0", "w1", "wk"}
        path = tmp_path / f"{make.__name__}{freeze}.keras"
        model.save(path)
        model.fit(X, X, verbose=0)
        expected[path] = model(X)
    np.save(tmp_path / "x.npy", X)
    run_python(RELOAD, ROOT / "tests", tmp_path / "x.npy", *expected)
    for path, outputs in expected.items():
        assert_close(np.load(f"{path}.npy"), outputs, 1e-4)


@pytest.mark.contract
@pytest.mark.parametrize("policy", ["float32", "mixed_bfloat16"])
def test_only_self_attention_is_chosen(policy):
    keras.config.set_dtype_policy(policy)
    model = kg.apply_gfsa(functional())
    assert filters(model) == ["self_bare", "self_early", "self_late", "self_positions"]
    assert filters(kg.apply_gfsa(functional(), layers="even")) == ["self_bare", "self_late"]
    assert filters(kg.apply_gfsa(functional(), layers=[-1])) == ["self_positions"]


def test_a_converted_layer_is_the_filter_itself():
    x = keras.Input((5, 8))
    layer, direct = layers.MultiHeadAttention(2, 4), GraphFilterAttention(2, 4, order=5, exact=True)
    model = keras.Model(x, layer(x, x, use_causal_mask=True))
    randomize(kg.apply_gfsa(model, order=5, exact=True))
    direct.build(X.shape, X.shape)
    direct.set_weights(layer.get_weights())
    assert_close(model(X), direct(X, X, use_causal_mask=True))
    assert layer.wk.path == f"{layer.name}/wk"


def test_a_model_that_has_trained_goes_on():
    model = sequential()
    model.compile("adam", "mse", jit_compile=JIT)
    model.fit(X, X, verbose=0)
    with pytest.warns(UserWarning, match="starts afresh"):
        kg.apply_gfsa(model, learn=["wk"])
    model.fit(X, X, verbose=0)
    first = attention_layers(model)[0]
    assert first.wk.numpy().all() and not first.w0.numpy().any()


@pytest.mark.slow
@pytest.mark.parametrize("preset", SMALL_PRESETS)
def test_graph_models(preset, tmp_path):
    model = kg.models.GraphRegressor.from_preset(preset, **TINY | {"num_layers": 2})
    before = model.predict(MOLECULES, verbose=0)
    kg.apply_gfsa(model, order=4, layers=[1], freeze=True)
    assert_close(model.predict(MOLECULES, verbose=0), before)
    with pytest.raises(ValueError, match="other settings"):
        kg.apply_gfsa(model, order=2)
    after = randomize(model).predict(MOLECULES, verbose=0)
    assert np.abs(after - before).max() > 1e-3
    model.save(tmp_path / "model.keras")
    model.save_to_preset(tmp_path / "preset")
    loaded = kg.load_model(tmp_path / "model.keras")
    assert len(loaded.trainable_weights) == 3
    for each in (loaded, kg.models.GraphRegressor.from_preset(tmp_path / "preset")):
        assert_close(each.predict(MOLECULES, verbose=0), after)


@pytest.mark.slow
def test_keras_hubs_own_models(tmp_path):
    import keras_hub

    sizes = {"num_layers": 2, "num_heads": 2, "hidden_dim": 8, "intermediate_dim": 8}
    inputs = {"token_ids": np.arange(6)[None], "padding_mask": np.ones((1, 6), int)}
    model = keras_hub.models.GPT2CausalLM(keras_hub.models.GPT2Backbone(9, **sizes))
    expected = randomize(kg.apply_gfsa(model))(inputs)
    model.save(tmp_path / "model.keras")
    model.save_to_preset(tmp_path / "preset")
    assert_close(kg.load_model(tmp_path / "model.keras")(inputs), expected)
    assert_close(type(model).from_preset(str(tmp_path / "preset"))(inputs), expected)
    with pytest.raises(ValueError, match=r"use kerasgraph.hub.CausalLM"):
        model.generate(inputs, stop_token_ids=None)


def test_refusals_change_nothing():
    class Own(layers.MultiHeadAttention):
        pass

    x, memory = keras.Input((5, 8)), keras.Input((5, 8))
    cross = keras.Model([x, memory], layers.MultiHeadAttention(2, 4)(x, memory))
    mixed = keras.Model(x, Own(2, 4, name="own")(y := Block()(x), y))
    for model, options, message in [
        (keras.Model(x, layers.Dense(2)(x)), {}, "has no MultiHeadAttention"),
        (cross, {}, "are cross-attention"),
        (subclassed(), {}, "not built"),
        (mixed, {}, "'own' is a Own"),
        (functional(), {"layers": [4]}, "from 0 to 3"),
        (functional(), {"layers": []}, "nothing to convert"),
        (functional(), {"order": 1}, "at least 2"),
    ]:
        with pytest.raises((ValueError, TypeError), match=message):
            kg.apply_gfsa(model, **options)
        assert not filters(model)
    with pytest.raises(ValueError, match="nothing to convert"):
        kg.apply_gfsa(kg.apply_gfsa(sequential()))
    assert filters(kg.apply_gfsa(cross, layers=attention_layers(cross)))
    assert filters(kg.apply_gfsa(subclassed(), example=X))
