import keras
import numpy as np
import pytest
from helpers import assert_close, randomize, to_numpy, weight_gradients
from keras import layers, ops

import kerasgraph as kg
from kerasgraph.surface.batches import read_batches
from kerasgraph.symmetry import objectives
from kerasgraph.symmetry.settings import Settings
from kerasgraph.symmetry.teleporter import Teleporter

RNG = np.random.default_rng(0)
X, Y = RNG.normal(size=(40, 12)).astype("float32"), RNG.normal(size=(40, 2)).astype("float32")


def mlp(activation="leaky_relu", widths=(9, 8)):
    hidden = [layers.Dense(width, activation, name=f"d{n}") for n, width in enumerate(widths)]
    model = keras.Sequential([keras.Input((12,)), *hidden, layers.Dense(2, name="out")])
    model.compile(loss="mse")
    return randomize(model, 0.1)


def attention():
    x = keras.Input((12,))
    h = layers.Reshape((3, 4))(x)
    h = layers.MultiHeadAttention(2, 3, value_dim=2, dropout=0.1)(h, h)
    model = keras.Model(x, layers.Dense(2)(layers.Flatten()(h)))
    model.compile(loss="mse")
    return randomize(model)


def gradient_norm(model, x, y):
    grads = weight_gradients(model, lambda: ops.mean((model(x) - ops.array(y)) ** 2))
    return np.sqrt(sum((grad**2).sum() for grad in to_numpy(grads)))


def actions_of(model, kinds, rows=6):
    teleporter = Teleporter(model, Settings(actions=kinds))
    teleporter.prepare(read_batches(model, X[:rows], Y[:rows], None))
    return teleporter.usable(teleporter.surface), teleporter.surface


@pytest.mark.contract
@pytest.mark.parametrize(
    ("make", "kind"), [(mlp, "rescale"), (attention, "exact"), (mlp, "g1"), (mlp, "g2")]
)
def test_the_result_is_what_the_model_now_has(make, kind):
    model, x, y = make(), X[:6], Y[:6]
    outputs, norm = model(x), gradient_norm(model, x, y)
    result = kg.teleport(model, x, y, actions=kind, max_condition=9)
    assert_close(model(x), outputs, 1e-4)
    assert_close(
        [result.loss_before, result.loss_after], [np.mean((to_numpy(outputs) - y) ** 2)] * 2, 1e-4
    )
    assert_close(
        [result.objective_before, result.objective_after], [norm, gradient_norm(model, x, y)], 1e-3
    )
    assert result.objective_after > 1.2 * norm and 1 < result.condition <= 9 + 1e-6


def test_one_unit_goes_to_the_bound():
    dense = [layers.Dense(1, use_bias=False) for _ in range(2)]
    model = keras.Sequential([keras.Input((1,)), *dense])
    model.set_weights([np.array([[1.0]]), np.array([[2.0]])])
    model.compile(loss="mse")
    result = kg.teleport(model, np.ones((1, 1)), np.zeros((1, 1)), max_condition=4)
    # The gradient of (a b)^2 is 2 a b (b, a), so the smaller weight shrinks.
    assert_close(model.get_weights(), [np.array([[0.5]]), np.array([[4.0]])])
    assert_close(result.objective_after, 4 * np.hypot(4, 0.5))


@pytest.mark.parametrize("kind", ["g1", "g2"])
def test_the_papers_actions_against_their_formulas(kind):
    model = mlp(widths=[9])
    (action,), surface = actions_of(model, kind)
    k1, b1, k2, b2 = model.get_weights()
    v, u, x = np.c_[k1.T, b1], k2.T, np.c_[X[:6], np.ones(6)].T
    g, weights = np.eye(9) + 0.2 * RNG.normal(size=(9, 9)), surface.weights.astype(float)

    def leaky(z, slope=0.2):
        return np.where(z > 0, z, slope * z)

    if kind == "g1":
        v = v + (leaky(g @ leaky(v @ x), 5) - v @ x) @ np.linalg.pinv(x)
        u = np.c_[u @ np.linalg.inv(g), b2]
    else:
        after = np.r_[leaky(g @ v @ x), np.ones((1, 6))]
        v, u = g @ v, np.c_[u, b2] + u @ (leaky(v @ x) - after[:-1]) @ np.linalg.pinv(after)
    action.move(weights, action.identity())
    assert_close(weights, surface.weights, 1e-6)
    action.move(weights, g[None])
    assert_close(weights, np.r_[v.T.ravel(), u.T.ravel()], 1e-4)


def test_rank_conditions():
    assert kg.teleport(mlp(), X[:12], Y[:12], actions="g1").layers == ("d0", "d1")
    with pytest.raises(ValueError, match=r"inputs of 'd0' have rank 13, below the batch's 40"):
        kg.teleport(mlp(), X, Y, actions="g1")
    with pytest.raises(ValueError, match="can be inverted"):
        kg.teleport(mlp("relu"), X[:4], Y[:4], actions="g1")
    result = kg.teleport(mlp("gelu"), X[:4], Y[:4], actions="g2")
    assert result.objective_after > result.objective_before
    assert_close(result.loss_after, result.loss_before, 1e-3)


@pytest.mark.parametrize("kinds", ["exact", "g1"])
def test_curves_and_ascents_against_finite_differences(kinds):
    from scipy.linalg import expm

    found, surface = actions_of(attention() if kinds == "exact" else mlp(widths=[9]), kinds)
    start = surface.weights.astype(float)
    for action in found:
        m, step = RNG.normal(size=action.identity().shape), 1e-4
        points = [start.copy() for _ in range(3)]
        for point, t in zip(points, (-step, 0, step), strict=True):
            action.move(point, expm(t * m))
        v, a = (
            (points[2] - points[0]) / (2 * step),
            (points[0] - 2 * points[1] + points[2]) / step**2,
        )
        expected = np.sqrt((v @ v) * (a @ a) - (v @ a) ** 2) / (v @ v) ** 1.5
        assert_close(objectives.curvature_of(*action.curve(start, m)[:2])[0], expected, 1e-3)
    way = 1e-6 * RNG.normal(size=start.shape)
    low, high = (objectives.mean_curvature(found, start + s * way, 4, 0)[0] for s in (-1, 1))
    slope = objectives.mean_curvature(found, start, 4, 0)[1]
    assert (high - low) / 2 == pytest.approx(slope @ way, rel=1e-3)


def test_curvature_of_a_hyperbola():
    model = keras.Sequential([keras.Input((1,)), *[layers.Dense(1, use_bias=False) for _ in "ab"]])
    model.set_weights([np.array([[1.0]]), np.array([[2.0]])])
    model.compile(loss="mse")
    # On a b = c, the curvature is 2 a b / (a^2 + b^2)^1.5.
    for actions in ("exact", "g1"):
        assert_close(kg.analysis.curvature(model, X[:1, :1], Y[:1, :1], actions), 4 / 5**1.5)


def test_average_sharpness_of_a_quadratic():
    model = keras.Sequential([keras.Input((12,)), layers.Dense(1, use_bias=False)])
    model.compile(loss="mse")
    found = kg.analysis.average_sharpness(model, X, Y[:, :1], [2.0], directions=400, batch_size=40)
    assert found == pytest.approx(4 * np.mean(X**2), rel=0.05)


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["exact", "g1"])
@pytest.mark.parametrize("measure", ["sharpness", "curvature"])
@pytest.mark.parametrize(("verb", "sign"), [("raise", 1), ("lower", -1)])
def test_objectives_move_on_directions_that_they_never_saw(verb, sign, measure, kind):
    model, x, y = mlp(widths=[9]), X[:8], Y[:8]

    def value():
        if measure == "curvature":
            return kg.analysis.curvature(model, x, y, kind, seed=7)
        return kg.analysis.average_sharpness(model, x, y, directions=90, seed=7)

    before = value()
    result = kg.teleport(model, x, y, f"{verb}_{measure}", actions=kind)
    assert sign * (result.objective_after - result.objective_before) > 0
    assert sign * (value() - before) > 0
    assert_close(result.loss_after, result.loss_before, 1e-3)


def test_rollbacks():
    model = mlp()
    weights = model.get_weights()
    # The climb is guided by the first held-out batch, here its own, and judged by both.
    held_out = (np.r_[X[:6], X[6:12]], np.r_[Y[:6], Y[6:12]])
    options = {"validation_data": held_out, "batch_size": 6, "tolerance": 1e-3}
    result = kg.teleport(model, X[:6], Y[:6], actions="g1", **options)
    assert "held-out loss went from" in result.rolled_back and not result.layers
    assert result.objective_after == result.objective_before
    assert "not finite" in kg.teleport(model, X, np.where(Y > 1, np.nan, Y)).rolled_back
    assert_close(model.get_weights(), weights, 0)
    result = kg.teleport(model, X[:6], Y[:6], actions="g1", validation_data=(X[6:], Y[6:]))
    assert result.layers and result.held_out_after == pytest.approx(result.held_out_before, 0.02)


@pytest.mark.parametrize(
    "options", [{"objective": "flat"}, {"actions": "g3"}, {"max_condition": 0.5}, {"moments": 1}]
)
def test_bad_settings(options):
    with pytest.raises(ValueError, match=next(iter(options))):
        kg.optimizers.Teleportation("sgd", **options)
