"""One contract for every sharpness-aware optimizer."""

import json

import keras
import numpy as np
import pytest
from helpers import BACKEND, JIT, METHODS, assert_close, on_steps, optimizer_state, run_python
from keras import layers, ops
from keras.optimizers import SGD, Adam, AdamW

import kerasgraph as kg

pytestmark = pytest.mark.contract
each_method = pytest.mark.parametrize("method", METHODS.values(), ids=METHODS)

RNG = np.random.default_rng(0)
X = RNG.normal(size=(16, 3)).astype("float32")
Y = RNG.normal(size=(16, 1)).astype("float32")
IDS = RNG.integers(0, 4, (16, 5)).astype("int32")  # with repeats in each row, and 0 for padding


class Penalty(layers.Layer):
    def call(self, x):
        self.add_loss(0.1 * ops.mean(ops.square(x)))
        return x


def awkward_model():
    """BatchNorm, dropout, masked embeddings, regularizers, add_loss, a frozen layer, 2 outputs."""
    keras.utils.set_random_seed(1)
    x, ids = keras.Input((3,)), keras.Input((5,), dtype="int32")
    tokens = layers.Embedding(6, 4, mask_zero=True)(ids)
    h = layers.Dense(4, "tanh", kernel_regularizer="l2", activity_regularizer="l2")(x)
    h = Penalty()(layers.Dropout(0.3)(layers.BatchNormalization(momentum=0.5)(h)))
    h = layers.Dense(4, trainable=False)(h) + layers.GlobalAveragePooling1D()(tokens)
    outputs = [layers.Dense(1, name="whole")(h), layers.Dense(1, name="each")(tokens)]
    return keras.Model([x, ids], outputs)


def small_model(optimizer, *extra, **options):
    keras.utils.set_random_seed(1)
    model = keras.Sequential([keras.Input((3,)), layers.Dense(4, "tanh"), *extra, layers.Dense(1)])
    model.compile(optimizer, "mse", jit_compile=JIT, **options)
    return model


def fit(model, epochs=2, **options):
    return model.fit(X, Y, batch_size=4, epochs=epochs, shuffle=False, verbose=0, **options).history


def fit_awkward(optimizer, **options):
    model = awkward_model()
    model.compile(
        optimizer, ["mse", "mae"], [1, 0.5], [["mae"], ["mse"]], jit_compile=JIT, **options
    )
    weights = [np.linspace(0, 2, 16), np.ones((16, 5))]
    labels = [Y, np.tile(Y[:, None], (1, 5, 1))]
    history = model.fit([X, IDS], labels, 4, 3, 0, shuffle=False, sample_weight=weights).history
    return model, history


def decayed_sgd():
    rate = keras.optimizers.schedules.ExponentialDecay(0.1, 3, 0.5)
    return SGD(rate, momentum=0.9, weight_decay=0.5, use_ema=True, ema_momentum=0.5)


def accumulating_adam():
    return AdamW(0.01, 0.5, epsilon=1e-3, global_clipnorm=0.5, gradient_accumulation_steps=2)


@pytest.fixture(scope="module", params=[decayed_sgd, accumulating_adam])
def plain_run(request):
    def fit_with(wrap):
        optimizer = wrap(request.param())
        optimizer.exclude_from_weight_decay(var_names=["bias", "gamma"])
        many = {"steps_per_execution": 2} if BACKEND != "torch" else {}
        return fit_awkward(optimizer, **many)

    return fit_with, *fit_with(lambda inner: inner)


@each_method
def test_rho_zero_is_the_inner_optimizer(method, plain_run):
    fit_with, expected, logs = plain_run
    model, history = fit_with(lambda inner: method(inner, rho=0.0))
    assert_close(model.get_weights(), expected.get_weights(), 1e-4)
    assert_close({name: history[name] for name in logs}, logs, 1e-4)
    assert set(history) - set(logs) == {"rho", "gradient_passes"}
    assert int(model.optimizer.iterations) == int(expected.optimizer.iterations)


@each_method
def test_statistics_move_once_and_callbacks_see_unperturbed_weights(method, tmp_path):
    # With a learning rate of 0, any change in a trainable weight is a perturbation left behind.
    norm = layers.BatchNormalization(momentum=0.5)
    model = keras.Sequential([keras.Input((3,)), norm, layers.Dense(1)])
    model.compile(method(SGD(0.0), rho=1.0), "mse", jit_compile=JIT)
    before, seen = [w.numpy() for w in model.trainable_weights], []
    callbacks = [
        on_steps(lambda logs: seen.append([w.numpy() for w in model.trainable_weights])),
        keras.callbacks.ModelCheckpoint(tmp_path / "model.keras"),
    ]
    history = fit(model, 1, validation_data=(X, Y), callbacks=callbacks)
    seen.append([w.numpy() for w in kg.load_model(tmp_path / "model.keras").trainable_weights])
    assert len(seen) == 5
    for weights in seen:
        assert_close(weights, before, 0)
    assert_close(history["val_loss"][0], np.mean((ops.convert_to_numpy(model(X)) - Y) ** 2))
    assert_close(norm.moving_mean, 0.5 ** np.arange(4, 0, -1) @ X.reshape(4, 4, 3).mean(1))


@each_method
def test_both_passes_see_one_dropout_mask(method):
    # A dropped input has no gradient, so its weight is neither perturbed nor updated. The loss
    # is w^2 summed over the kept ones, so a kept weight's update reveals its perturbation.
    model = keras.Sequential(
        [keras.Input((1,)), layers.Dense(64, use_bias=False), layers.Dropout(0.5)]
    )
    options = {"probability": 1.0} if method is METHODS["randomsam"] else {}
    model.compile(method(SGD(1.0), rho=1.0, **options), "mse", jit_compile=JIT)
    masks = []
    for _ in range(2):
        model.set_weights([np.ones((1, 64))])
        model.fit(np.ones((1, 1)), np.zeros((1, 64)), verbose=0)
        masks.append(model.get_weights()[0][0] != 1)
        if len(masks) == 1:
            change = 1 - model.get_weights()[0][0][masks[0]]
            length = 1.01 if method is METHODS["asam"] else 1.0
            assert_close(change, np.full(len(change), (1 + length / len(change) ** 0.5) / 8))
    assert 16 < masks[0].sum() < 48 and (masks[0] != masks[1]).any()


@each_method
def test_a_zero_gradient_gives_no_nan(method):
    model = small_model(method(Adam()))
    model.set_weights([np.zeros_like(weight) for weight in model.get_weights()])
    model.fit(X, 0 * Y, batch_size=4, epochs=2, verbose=0)
    assert not any(weight.any() for weight in model.get_weights())
    assert all(np.isfinite(value).all() for value in optimizer_state(model.optimizer))


class Cliff(layers.Layer):
    """Overflows as soon as its weight is perturbed."""

    def build(self, shape):
        self.w = self.add_weight((), "zeros", name="w")

    def call(self, x):
        factor = ops.where(ops.abs(self.w) > 0, float("inf"), 1.0)
        return (x + self.w) * ops.cast(factor, x.dtype)


@each_method
@pytest.mark.parametrize("policy", ["mixed_float16", "mixed_bfloat16"])
def test_an_overflow_in_either_pass_skips_the_step(method, policy):
    keras.config.set_dtype_policy(policy)
    options = {"probability": 1.0} if method is METHODS["randomsam"] else {}
    wrapper = method(Adam(1e-4), rho=0.5, **options)
    outer = (
        keras.optimizers.LossScaleOptimizer(wrapper, 256.0)
        if policy == "mixed_float16"
        else wrapper
    )
    model = small_model(outer, layers.BatchNormalization(), Cliff())
    model.optimizer.build(model.trainable_variables)
    clock = ("epochs", "epoch_steps", "epoch_passes")

    def state():
        kept = [v.numpy().copy() for v in wrapper.variables if v.name not in clock]
        return model.get_weights() + kept

    before = state()
    model.train_on_batch(np.full_like(X, np.inf) * np.sign(X), Y)  # the first pass overflows
    assert_close(state(), before, 0)
    logs = model.train_on_batch(X, Y + 5, return_dict=True)  # only the second does
    assert logs["gradient_passes"] == 2
    assert_close(state(), before, 0)
    assert outer is wrapper or float(outer.dynamic_scale) == 64


@each_method
@pytest.mark.parametrize("policy", ["mixed_float16", "mixed_bfloat16"])
def test_mixed_precision_follows_float32(method, policy):
    def change(model, steps):
        before = model.get_weights()
        for _ in range(40):  # the first steps overflow, until the loss scale has fallen
            if int(model.optimizer.iterations) < steps:
                model.train_on_batch(X, 10 * Y)
        return np.concatenate(
            [(a - b).ravel() for a, b in zip(model.get_weights(), before, strict=True)]
        )

    def optimizer():
        options = {"anchor_every": 9} if method is METHODS["graphsam"] else {}
        return method(SGD(0.01), rho=0.5, **options)

    expected = change(small_model(optimizer()), 3)
    keras.config.set_dtype_policy(policy)
    model = small_model(optimizer())
    assert isinstance(model.optimizer, keras.optimizers.LossScaleOptimizer) == ("bf" not in policy)
    assert np.linalg.norm(change(model, 3) - expected) < 0.04 * np.linalg.norm(expected)


@each_method
@pytest.mark.slow
def test_callbacks(method, tmp_path):
    def train(*extra):
        model = small_model(method(Adam(0.05), rho=kg.optimizers.schedules.StepDecay(0.5)))
        backup = keras.callbacks.BackupAndRestore(tmp_path / "backup")
        return model, lambda: fit(model, 3, callbacks=[backup, *extra])

    class Interrupt(keras.callbacks.Callback):
        def on_epoch_begin(self, epoch, logs=None):
            if epoch == 2:
                raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        train(Interrupt())[1]()
    (resumed, resume), (whole, run) = train(), train()
    assert len(resume()["loss"]) == 1 and len(run()["loss"]) == 3
    assert_close(resumed.get_weights(), whole.get_weights())

    never = {"monitor": "loss", "min_delta": 1e9, "mode": "min"}
    callbacks = [
        keras.callbacks.ReduceLROnPlateau(factor=0.5, patience=1, **never),
        keras.callbacks.EarlyStopping(patience=2, **never),
    ]
    assert len(fit(whole, 9, callbacks=callbacks)["loss"]) == 3
    assert_close(whole.optimizer.inner_optimizer.learning_rate, 0.0125)


RESUME = """
import json, sys, keras, numpy as np, kerasgraph
data = np.load(sys.argv[1])
for path in sys.argv[2:]:
    model = keras.saving.load_model(path)
    model.fit(data["x"], data["y"], batch_size=4, shuffle=False, verbose=0)
    print(json.dumps([weight.tolist() for weight in model.get_weights()]))
"""


@pytest.mark.slow
def test_an_epoch_then_another_in_a_new_process_equals_two(tmp_path):
    np.savez(tmp_path / "data.npz", x=X, y=Y)
    expected = []
    for name, method in METHODS.items():
        options = (
            {"k": 3} if name == "looksam" else {"anchor_every": 3} if name == "graphsam" else {}
        )
        optimizer = method(Adam(0.05), rho=kg.optimizers.schedules.StepDecay(0.5), **options)
        model = small_model(optimizer, layers.BatchNormalization())
        save = keras.callbacks.ModelCheckpoint(tmp_path / (name + "{epoch}.keras"))
        fit(model, 2, callbacks=[save])
        expected.append(model.get_weights())
    paths = [tmp_path / f"{name}1.keras" for name in METHODS]
    lines = run_python(RESUME, tmp_path / "data.npz", *paths).splitlines()
    assert_close([[np.array(w) for w in json.loads(line)] for line in lines], expected)


@each_method
def test_config_and_weights(method):
    optimizer = method(AdamW(0.5, clipnorm=1.0), rho=0.25, exclude=["bias"], steps_per_epoch=7)
    config = json.loads(json.dumps(keras.optimizers.serialize(optimizer)))
    clone = keras.optimizers.deserialize(config)
    assert clone.get_config() == optimizer.get_config() and clone.inner_optimizer.clipnorm == 1
    for each in (optimizer, clone):
        each.build(small_model("sgd").trainable_variables)
    values = [value + 1 for value in optimizer_state(optimizer)]
    clone.set_weights(values)
    assert_close(optimizer_state(clone), values)


def test_repeated_ids_add_up_before_the_norm_is_taken():
    def train(first, x):
        model = keras.Sequential(
            [keras.Input(x.shape[1:], dtype=x.dtype.name), first, layers.Flatten()]
        )
        model.set_weights([np.arange(8).reshape(4, 2) / 8])
        model.compile(kg.optimizers.SAM(Adam(0.1), 0.5), "mse", jit_compile=JIT)
        model.fit(x, np.tile(Y, 10), batch_size=4, shuffle=False, verbose=0)
        return model.get_weights()

    dense = train(layers.Dense(2, use_bias=False), np.eye(4, dtype="float32")[IDS])
    assert_close(train(layers.Embedding(4, 2), IDS), dense, 1e-4)


def test_a_fixed_loss_scale_changes_nothing():
    models = [
        small_model(kg.optimizers.GraphSAM(SGD(0.1, loss_scale_factor=s), 0.5))
        for s in (None, 64.0)
    ]
    assert_close(*([fit(model)["loss"], model.get_weights()] for model in models))


def test_validation_can_use_the_averaged_weights():
    def run(optimizer):
        swap = keras.callbacks.SwapEMAWeights()
        return fit(small_model(optimizer), validation_data=(X, Y), callbacks=[swap])["val_loss"]

    assert_close(run(kg.optimizers.SAM(decayed_sgd(), 0.0)), run(decayed_sgd()))


def test_the_inner_slots_are_saved_once(tmp_path):
    def size(optimizer):
        model = keras.Sequential([keras.Input((300,)), layers.Dense(300)])
        model.compile(optimizer, "mse")
        model.optimizer.build(model.trainable_variables)
        model.save(tmp_path / "model.keras")
        return (tmp_path / "model.keras").stat().st_size

    assert size(kg.optimizers.SAM(Adam())) < 1.05 * size(Adam())
