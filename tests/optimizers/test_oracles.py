"""Each method against its formulas, written out in NumPy."""

import keras
import numpy as np
import pytest
from helpers import JIT, METHODS, assert_close, on_steps
from numpy.linalg import norm

import kerasgraph as kg
from kerasgraph.optimizers import SAM, GraphSAM, schedules

pytestmark = pytest.mark.contract

RNG = np.random.default_rng(0)
X = (RNG.normal(size=(16, 3)) * np.repeat([0.5, 2, 1, 0.2], 4)[:, None]).astype("float32")
Y = RNG.normal(size=(16, 2)).astype("float32")
START = RNG.normal(size=8) / 2  # a 3 x 2 kernel, then the bias
RATE, RHO, EPOCHS, STEPS = 0.3, 0.4, 3, 4


def gradient(w, step):
    """Of the mean squared error of tanh(x W + b), on that step's batch."""
    x, y = (part[4 * (step % STEPS) :][:4] for part in (X, Y))
    out = np.tanh(x @ w[:6].reshape(3, 2) + w[6:])
    inner = 2 * (out - y) * (1 - out**2) / y.size
    return np.concatenate([(x.T @ inner).ravel(), inner.sum(0)])


def unit(v):
    return v / norm(v)


def sam(w, t, state, rho=RHO):
    return gradient(w + rho * unit(gradient(w, t)), t), 2


def asam(w, t, state):
    scale = np.concatenate([np.abs(w[:6]) + 0.01, np.ones(2)])
    g = gradient(w, t)
    return gradient(w + RHO * scale**2 * g / norm(scale * g), t), 2


def graphsam(w, t, state, period=STEPS, beta=0.9, rho=RHO):
    if t % period == 0:
        state["e"] = gradient(w, t)
    omega = gradient(w + rho * unit(state["e"]), t)
    state["e"] = beta * state["e"] + (1 - beta) * unit(omega)
    return omega, 1 + (t % period == 0)


def looksam(w, t, state):
    g = gradient(w, t)
    if t % 2:
        return g + 0.7 * norm(g) * unit(state["v"]), 1
    sharp, _ = sam(w, t, state)
    state["v"] = sharp - (g @ sharp) / (g @ g) * g
    return sharp, 2


def aesam(w, t, state):
    g = gradient(w, t)
    state["mean"] = 0.9 * state.get("mean", 0) + 0.1 * (g @ g)
    state["var"] = 0.9 * state.get("var", np.exp(-10)) + 0.1 * (g @ g - state["mean"]) ** 2
    threshold = 1 - 2 * min(t / 8, 1)
    return sam(w, t, state) if g @ g >= state["mean"] + threshold * state["var"] ** 0.5 else (g, 1)


def randomsam(w, t, state):
    return sam(w, t, state) if state["logged"][t] == 2 else (gradient(w, t), 1)


def vasso(w, t, state):
    g = gradient(w, t)
    state["d"] = 0.6 * state.get("d", g) + 0.4 * g
    return gradient(w + RHO * unit(state["d"]), t), 2


def model_with(optimizer):
    model = keras.Sequential([keras.Input((3,)), keras.layers.Dense(2, "tanh")])
    model.set_weights([START[:6].reshape(3, 2), START[6:]])
    model.compile(optimizer, "mse", jit_compile=JIT)
    return model


def flat(model):
    return np.concatenate([weight.ravel() for weight in model.get_weights()])


def check(optimizer, oracle):
    model, path, means = model_with(optimizer), [], []
    record = on_steps(
        lambda logs: (path.append(flat(model)), means.append(float(logs["gradient_passes"])))
    )
    history = model.fit(
        X, Y, batch_size=4, epochs=EPOCHS, shuffle=False, callbacks=[record], verbose=0
    )
    totals = np.reshape(means, (EPOCHS, STEPS)) * np.arange(1, STEPS + 1)
    logged = np.diff(totals, prepend=0).round().ravel()
    w, state = START, {"logged": logged}
    for t in range(EPOCHS * STEPS):
        update, passes = oracle(w, t, state)
        w = w - RATE * update
        assert_close(path[t], w, 1e-4)
        assert logged[t] == passes
    return logged, history.history


@pytest.mark.parametrize("name", METHODS)
def test_twelve_steps(name):
    passes, _ = check(METHODS[name](keras.optimizers.SGD(RATE), rho=RHO), globals()[name])
    assert set(passes) == ({2} if name in ("sam", "asam", "vasso") else {1, 2})


def test_sam_k():
    optimizer = GraphSAM(keras.optimizers.SGD(RATE), RHO, beta=1.0, anchor_every=5)
    check(optimizer, lambda w, t, state: graphsam(w, t, state, period=5, beta=1))


@pytest.mark.parametrize(
    ("schedule", "radii"),
    [
        (schedules.StepDecay(RHO), [RHO, RHO / 2, RHO / 4]),
        (schedules.CosineDecay(RHO, 3), [RHO, RHO * 0.75, RHO * 0.25]),
        (schedules.InverseSqrtDecay(RHO), [RHO, RHO, RHO / 2**0.5]),
    ],
)
def test_schedules_follow_the_epoch(schedule, radii):
    optimizer = GraphSAM(keras.optimizers.SGD(RATE), schedule, beta=0.9)
    optimizer = keras.optimizers.deserialize(keras.optimizers.serialize(optimizer))
    _, history = check(optimizer, lambda w, t, state: graphsam(w, t, state, rho=radii[t // STEPS]))
    assert_close(history["rho"], radii)


def test_the_default_radius_follows_the_learning_rate():
    model = model_with(GraphSAM(keras.optimizers.SGD(0.1)))
    rates = keras.callbacks.LearningRateScheduler(lambda epoch: [0.05, 0.1, 0.025, 0.0][epoch])
    history = model.fit(X, Y, batch_size=8, epochs=4, callbacks=[rates], verbose=0).history
    assert_close(history["rho"], [0.02, 0.02, 0.005, 0.0])


def test_train_on_batch_with_anchor_every():
    optimizer = GraphSAM(keras.optimizers.SGD(RATE), schedules.StepDecay(RHO), 0.9, anchor_every=3)
    model, w, state = model_with(optimizer), START, {}
    for t in range(8):
        loss = model.train_on_batch(X[4 * (t % 4) :][:4], Y[4 * (t % 4) :][:4])
        w = w - RATE * graphsam(w, t, state, period=3, rho=RHO / 2 ** (t // 3))[0]
    assert_close(flat(model), w, 1e-4)
    assert np.ndim(loss) == 0  # as with any optimizer


def test_an_endless_dataset():
    def endless():
        while True:
            yield from zip(X.reshape(4, 4, 3), Y.reshape(4, 4, 2), strict=True)

    model = model_with(GraphSAM("sgd", anchor_every=4))
    history = model.fit(endless(), steps_per_epoch=12, shuffle=False, verbose=0)
    assert history.history["gradient_passes"] == [1.25]


def test_excluded_variables_train_but_are_not_perturbed():
    def oracle(w, t, state):
        return gradient(w + RHO * unit(gradient(w, t) * (np.arange(8) >= 6)), t), 2

    check(SAM(keras.optimizers.SGD(RATE), RHO, exclude="kernel"), oracle)

    def sometimes(w, t, state):
        return oracle(w, t, state) if state["logged"][t] == 2 else (gradient(w, t), 1)

    check(METHODS["randomsam"](keras.optimizers.SGD(RATE), rho=RHO, exclude=["kernel"]), sometimes)


@pytest.mark.parametrize("name", ["sam", "graphsam", "looksam", "aesam", "vasso"])
def test_closed_form(name):
    model = keras.Sequential([keras.Input((1,)), keras.layers.Dense(1, use_bias=False)])
    model.set_weights([np.array([[3.0]])])
    model.compile(METHODS[name](keras.optimizers.SGD(0.1), rho=1.0), "mse", jit_compile=JIT)
    model.fit(np.ones((1, 1)), np.zeros((1, 1)), verbose=0)
    assert_close(flat(model), np.array([2.2]))


def test_random_sam_draws_with_its_probability():
    model = model_with(kg.optimizers.RandomSAM("sgd", probability=0.25))
    history = model.fit(np.tile(X, (25, 1)), np.tile(Y, (25, 1)), batch_size=1, verbose=0)
    assert history.history["gradient_passes"][0] == pytest.approx(1.25, abs=0.07)


@pytest.mark.peer
@pytest.mark.parametrize("adaptive", [False, True])
def test_against_pytorch_optimizer(adaptive):
    torch = pytest.importorskip("torch")
    peer = pytest.importorskip("pytorch_optimizer")
    # Its adaptive form has no eta and treats biases as weights, so the model has none.
    layers = [keras.layers.Dense(5, "tanh", use_bias=False), keras.layers.Dense(2, use_bias=False)]
    model = keras.Sequential([keras.Input((3,)), *layers])
    a, b = (torch.tensor(weight, requires_grad=True) for weight in model.get_weights())
    theirs = peer.SAM([a, b], torch.optim.SGD, rho=RHO, adaptive=adaptive, lr=0.1, momentum=0.9)
    for x, y in zip(torch.tensor(X).split(4), torch.tensor(Y).split(4), strict=True):
        for step in (theirs.first_step, theirs.second_step):
            ((torch.tanh(x @ a) @ b - y) ** 2).mean().backward()
            step(zero_grad=True)
    model.compile(SAM(keras.optimizers.SGD(0.1, 0.9), RHO, adaptive, eta=0), "mse", jit_compile=JIT)
    model.fit(X, Y, batch_size=4, shuffle=False, verbose=0)
    assert_close(model.get_weights(), [a.detach().numpy(), b.detach().numpy()], 1e-4)
