import keras
import numpy as np
import pytest
from helpers import JIT, MOLECULES, SMALL_PRESETS, TINY, assert_close, randomize, softmax, to_numpy
from matplotlib.figure import Figure

import kerasgraph as kg
from kerasgraph import analysis

pytestmark = pytest.mark.contract

RNG = np.random.default_rng(0)
X = (RNG.normal(size=(50, 4)) * [3, 1, 1, 0.5]).astype("float32")
BEST = RNG.normal(size=(4, 1)).astype("float32")
HESSIAN = 2 * X.T @ X / len(X)
TOP = np.linalg.eigvalsh(HESSIAN)[-1]


def linear(weights):
    layers = [keras.Input((4,)), keras.layers.Dropout(0.5), keras.layers.Dense(1, use_bias=False)]
    model = keras.Sequential(layers)
    model.set_weights([weights])
    model.compile("sgd", "mse")
    return model


def test_a_quadratic_at_its_minimum():
    model = linear(BEST)
    assert analysis.top_hessian_eigenvalue(model, X, X @ BEST) == pytest.approx(TOP, rel=1e-3)
    assert analysis.sharpness(model, X, X @ BEST, rho=0.5) == pytest.approx(
        TOP * 0.25 / 2, rel=1e-2
    )
    assert_close(model.get_weights(), [BEST], 0)


def test_sharpness_away_from_the_minimum_matches_a_search_of_the_sphere():
    offset = np.array([0.0, 0.5, -0.3, 0.2])
    shifts = RNG.normal(size=(400_000, 4))
    points = offset + 0.3 * shifts / np.linalg.norm(shifts, axis=1, keepdims=True)
    worst = (
        np.einsum("ni,ij,nj->n", points, HESSIAN, points).max() - offset @ HESSIAN @ offset
    ) / 2
    found = analysis.sharpness(linear(BEST + offset[:, None]), X, X @ BEST, rho=0.3, steps=20)
    assert found == pytest.approx(worst, rel=1e-2)


def test_the_top_eigenvalue_is_the_highest_not_the_largest():
    model = linear(BEST)
    model.compile("sgd", lambda y, p: -keras.losses.mean_squared_error(y, p))
    lowest = np.linalg.eigvalsh(HESSIAN)[0]
    assert analysis.top_hessian_eigenvalue(model, X, X @ BEST) == pytest.approx(-lowest, rel=1e-2)


@pytest.mark.parametrize("dimensions", [1, 2])
def test_a_landscape_of_a_quadratic(dimensions):
    land = analysis.loss_landscape(linear(BEST), X, X @ BEST, points=3, dimensions=dimensions)
    assert_close(np.linalg.norm(land.directions, axis=1), np.full(dimensions, np.linalg.norm(BEST)))
    for index in np.ndindex(land.losses.shape):
        shift = land.offsets[list(index)] @ land.directions
        assert_close(land.losses[index], shift @ HESSIAN @ shift / 2, 1e-4)
    assert land.plot(Figure().subplots(), "run").has_data()


@pytest.mark.parametrize("preset", SMALL_PRESETS)
@pytest.mark.slow
def test_the_surface_of_a_graph_task(preset):
    data = kg.data.from_smiles(MOLECULES, np.arange(12) % 2, batch_size=5)
    model = randomize(kg.models.GraphClassifier.from_preset(preset, **TINY), 0.1)
    model.compile("sgd", kg.losses.MaskedBinaryCrossentropy(), jit_compile=JIT)
    surface = analysis.LossSurface(model, data)
    w = surface.weights
    assert_close(surface.loss_and_gradient(w)[0], model.evaluate(data, verbose=0), 1e-4)
    direction = RNG.normal(size=w.shape) * (np.arange(len(w)) > len(w) - 900)  # past the ReLUs
    ahead, behind = (surface.loss_and_gradient(w + step * direction)[1] for step in (1e-3, -1e-3))
    product = surface.hessian_product(direction)
    assert np.linalg.norm(product - (ahead - behind) / 2e-3) < 0.01 * np.linalg.norm(product)


def test_maps_and_entropy_of_a_plain_transformer():
    x, real = RNG.normal(size=(3, 5, 8)).astype("float32"), np.arange(5) < np.array([[5], [2], [3]])
    inputs = {
        "x": keras.Input((5, 8), name="x"),
        "padding_mask": keras.Input((5,), dtype="bool", name="padding_mask"),
    }
    layer = keras.layers.MultiHeadAttention(2, 4)
    output = layer(inputs["x"], inputs["x"], attention_mask=inputs["padding_mask"][:, None])
    model, data = randomize(keras.Model(inputs, output)), {"x": x, "padding_mask": real}
    q, k = (to_numpy(dense(x)).swapaxes(1, 2) for dense in (layer.query_dense, layer.key_dense))
    expected = [
        softmax((q @ k.swapaxes(2, 3) / 2)[row, :, :n, :n]) for row, n in enumerate(real.sum(1))
    ]
    assert_close(analysis.attention_maps(model, data, batch_size=2), expected, 1e-4)
    entropy = np.concatenate([-(w * np.log(w)).sum(-1) for w in expected], 1).mean(1)
    assert_close(analysis.attention_entropy(model, data), entropy[None], 1e-4)
    assert "_masked_softmax" not in vars(layer)
    assert analysis.top_hessian_eigenvalue(compiled(model), data, x, steps=3) > 0
    with pytest.raises(ValueError, match="no MultiHeadAttention"):
        analysis.attention_maps(linear(BEST), X)


def compiled(model):
    model.compile("sgd", "mse")
    return model


@pytest.mark.parametrize(("preset", "token"), [("graphormer_small", 1), ("gradformer_small", 0)])
def test_uniform_attention_over_a_graph_has_entropy_log_n(preset, token):
    model = kg.models.GraphRegressor.from_preset(preset, **TINY)
    model.set_weights([np.zeros_like(weight) for weight in model.get_weights()])
    with pytest.warns(kg.data.InvalidRowsWarning):
        data = kg.data.from_smiles(["CCO", "", "c1ccccc1O"])
    sizes = np.array([3, 7]) + token
    first, invalid, last = analysis.attention_maps(model, data)
    assert invalid is None
    assert_close([first, last], [np.full((2, n, n), 1 / n) for n in sizes])
    entropy = analysis.attention_entropy(model, data)
    assert_close(entropy, np.full((1, 2), sizes @ np.log(sizes) / sizes.sum()))
    assert len(analysis.plot_attention(last[0], axes=Figure().subplots(1, 2))) == 2
    assert analysis.plot_attention_entropy(entropy, Figure().subplots()).has_data()


def test_the_gradient_tracker():
    model, tracker = (
        keras.Sequential([keras.Input((4,)), keras.layers.Dense(1, use_bias=False)]),
        analysis.GradientTracker(),
    )
    model.set_weights([BEST + 1])
    model.compile(kg.optimizers.SAM(keras.optimizers.SGD(0.0), 2.0), "mse", jit_compile=JIT)
    model.fit(X, X @ BEST, batch_size=50, callbacks=[tracker], verbose=0)
    plain = HESSIAN @ np.ones(4)
    sharp = plain + HESSIAN @ plain * 2 / np.linalg.norm(plain)
    lengths = np.linalg.norm([plain, sharp], axis=1)
    angle = np.degrees(np.arccos(plain @ sharp / lengths.prod()))
    assert_close(list(tracker.history.values()), [*lengths, angle], 1e-3)
    assert all(axes.has_data() for axes in tracker.plot(Figure().subplots(1, 2)))
    assert "gradient_angle" not in model.fit(X, X @ BEST, verbose=0).history
    with pytest.raises(ValueError, match="needs one of the optimizers"):
        linear(BEST).fit(X, X @ BEST, callbacks=[tracker], verbose=0)
