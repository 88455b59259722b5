import json

import keras
import numpy as np
import pytest
from helpers import JIT, MOLECULES, TINY, assert_close, optimizer_state, run_python
from keras import layers
from keras.optimizers import SGD, Adagrad, Adam, RMSprop

import kerasgraph as kg
from kerasgraph.optimizers import SAM, GraphSAM, Teleportation

pytestmark = [pytest.mark.contract, pytest.mark.slow]
RNG = np.random.default_rng(0)
X, Y = RNG.normal(size=(24, 5)).astype("float32"), RNG.normal(size=(24, 1)).astype("float32")


def mlp(optimizer, activation="leaky_relu", **compiling):
    keras.utils.set_random_seed(0)
    model = keras.Sequential([keras.Input((5,)), layers.Dense(4, activation), layers.Dense(1)])
    model.compile(optimizer, "mse", jit_compile=JIT, **compiling)
    return model


def fit(model, epochs=1, **options):
    options = {"batch_size": 8, "shuffle": False, "verbose": 0, **options}
    return model.fit(X, Y, epochs=epochs, **options).history


def steps_of(model):
    return [step for step, _ in model.optimizer.history]


def test_a_teleport_in_fit_is_a_teleport_between_two_fits():
    model, twin = mlp(Teleportation(SGD(0.05, 0.9), epochs=[1])), mlp(SGD(0.05, 0.9))
    kept = {}

    class Keep(keras.callbacks.Callback):
        def on_train_batch_begin(self, batch, logs=None):
            kept.setdefault(len(self.model.optimizer.history), self.model.get_weights())

    history = fit(model, 2, callbacks=[Keep()])
    assert history["teleports"] == [0, 1] and history["teleport_rollbacks"] == [0, 0]
    fit(twin)
    (kernel, bias, last, last_bias), moments = twin.get_weights(), twin.optimizer.momentums
    scale = kept[1][0][0] / kernel[0]
    assert np.abs(np.log(scale)).max() > 0.5
    twin.set_weights([kernel * scale, bias * scale, last / scale[:, None], last_bias])
    for moment, factor in zip(moments, [1 / scale, 1 / scale, scale[:, None], 1], strict=True):
        moment.assign(moment.numpy() * factor)
    fit(twin)
    assert_close(model.get_weights(), twin.get_weights(), 1e-4)


@pytest.mark.parametrize(
    "make",
    [
        lambda: Adam(0.0, amsgrad=True, use_ema=True, gradient_accumulation_steps=2),
        lambda: Adagrad(0.0),
        lambda: RMSprop(0.0, centered=True),
        lambda: kg.optimizers.VaSSO(Adam(0.0), rho=0.0),
    ],
)
def test_carried_state_is_what_it_would_be_had_the_teleport_come_first(make):
    late, early = mlp(make()), mlp(make())
    fit(late)
    kg.teleport(late, X, Y)
    early.set_weights(late.get_weights())
    fit(early)
    assert_close(optimizer_state(late.optimizer), optimizer_state(early.optimizer), 1e-4)


def test_the_control_only_resets_the_moments():
    model = mlp(Adagrad(0.1))
    fit(model)
    weights = model.get_weights()
    assert kg.teleport(model, X, Y, ascent_steps=0, moments="reset").layers == ()
    assert_close(model.get_weights(), weights, 0)
    *reset, untouched = optimizer_state(model.optimizer)[2:]
    assert all(np.allclose(slot, 0.1) for slot in reset) and untouched > 0.11


@pytest.mark.parametrize("inner", [SAM, GraphSAM])
def test_around_a_sharpness_aware_wrapper(inner):
    model = mlp(Teleportation(inner(Adam(0.01)), steps=[0, 4], epochs=[0, 2], max_condition=2))
    history = fit(model, 3)
    assert steps_of(model) == [0, 4, 6] and history["gradient_passes"][0] > 1
    assert history["loss"][-1] < history["loss"][0]


RESUME = """
import json, sys, numpy as np, kerasgraph as kg
model, data = kg.load_model(sys.argv[1]), np.load(sys.argv[2])
model.fit(data["x"], data["y"], batch_size=8, epochs=2, shuffle=False, verbose=0)
steps = [step for step, _ in model.optimizer.history]
print(json.dumps([steps, [w.tolist() for w in model.get_weights()]]))
"""


def test_a_resumed_run_neither_repeats_nor_skips(tmp_path):
    def make():
        return mlp(Teleportation(Adam(0.01), steps=[1, 4], epochs=[0, 2], max_condition=2))

    whole = make()
    fit(whole, 3, callbacks=[keras.callbacks.ModelCheckpoint(tmp_path / "{epoch}.keras")])
    assert steps_of(whole) == [0, 1, 4, 6]
    np.savez(tmp_path / "data.npz", x=X, y=Y)
    steps, weights = json.loads(run_python(RESUME, tmp_path / "1.keras", tmp_path / "data.npz"))
    assert steps == [4, 6]
    assert_close(list(map(np.array, weights)), whole.get_weights(), 1e-4)

    class Interrupt(keras.callbacks.Callback):
        def on_train_batch_begin(self, batch, logs=None):
            if batch == 2:
                raise KeyboardInterrupt

    broken, resumed = make(), make()
    with pytest.raises(KeyboardInterrupt):
        fit(broken, 3, callbacks=[keras.callbacks.BackupAndRestore(tmp_path / "b", 1), Interrupt()])
    history = fit(resumed, 3, callbacks=[keras.callbacks.BackupAndRestore(tmp_path / "b", 1)])
    assert steps_of(broken) == [0, 1] and steps_of(resumed) == [4, 8]
    assert history["teleports"][-1] == 4


def test_every_kind_of_data_and_no_batch_is_lost():
    import tensorflow as tf

    batches = list(zip(X.reshape(3, 8, 5), Y.reshape(3, 8, 1), strict=True))
    for data in ((batch for batch in batches), tf.data.Dataset.from_tensor_slices((X, Y)).batch(8)):
        model = mlp(Teleportation("sgd", steps=[0, 2], actions="g1"))
        model.fit(data, steps_per_epoch=3, shuffle=False, verbose=0)
        assert steps_of(model) == [0, 2] and model.optimizer.iterations.numpy() == 3
    model = mlp(Teleportation("sgd", steps=[1]))
    for x, y in batches:
        model.train_on_batch(x, y)
    assert steps_of(model) == [1] and model.optimizer.history[0][1].layers


def test_a_graph_model_in_mixed_precision():
    model = kg.models.GraphRegressor.from_preset("gradformer_small", **TINY, dtype="mixed_float16")
    model.compile(Teleportation(Adam(), epochs=[1]), "mse", jit_compile=JIT)
    history = model.fit(MOLECULES, np.arange(12.0), batch_size=6, epochs=2, verbose=0).history
    assert history["teleports"] == [0, 1] and model.optimizer.inner_optimizer.history[0][1].layers


def test_a_rollback_is_logged(caplog):
    model = mlp(Teleportation(SGD(1e12), epochs=[1]))
    assert fit(model, 2)["teleport_rollbacks"] == [0, 1]
    assert "step 3 was rolled back: the weights or the loss are not finite" in caplog.text


def test_it_never_trains_without_its_teleports():
    model = mlp(Teleportation("sgd", epochs=[5]), "gelu")
    weights = model.get_weights()
    with pytest.raises(ValueError, match="has no symmetry"):
        fit(model)
    with pytest.raises(ValueError, match="has no epochs"):
        model.train_on_batch(X, Y)
    with pytest.raises(RuntimeError, match=r"works in `model.fit`"):
        model.optimizer.apply(weights, model.trainable_variables)
    assert_close(model.get_weights(), weights, 0)
    model.compile("sgd", "mse")
    assert list(fit(model)) == ["loss"]
