import keras
import numpy as np
import pytest
from helpers import assert_close, randomize, softmax, to_numpy, weight_gradients
from keras import ops

from kerasgraph.layers import DecayMaskAttention, GraphAttention, GraphFilterAttention

pytestmark = pytest.mark.contract

X = np.random.default_rng(0).normal(size=(2, 6, 8)).astype("float32")
REAL = np.arange(6) < np.array([[6], [4]])
MASKS = {
    "none": ({}, np.ones((2, 6, 6), bool)),
    "causal": ({"use_causal_mask": True}, np.tril(np.ones((2, 6, 6), bool))),
    "padding": ({"attention_mask": REAL[:, None].repeat(6, 1)}, REAL[:, None].repeat(6, 1)),
}


def built(layer, **kwargs):
    layer(X, X, **kwargs)
    return randomize(layer)


def project(dense, x):
    return ops.einsum("bnd,dhk->bhnk", x, dense.kernel) + dense.bias[:, None]


def output(layer, heads):
    return ops.einsum("bhnk,hkd->bnd", heads, layer.output_dense.kernel) + layer.output_dense.bias


def cubic(layer, allowed):
    """The paper's formula, with the filter as an n x n matrix."""
    q, k, v = (project(d, X) for d in (layer.query_dense, layer.key_dense, layer.value_dense))
    a = ops.softmax(ops.where(allowed[:, None], ops.einsum("bhik,bhjk->bhij", q, k) / 2, -1e9))
    power = a + (layer.order - 1) * (ops.matmul(a, a) - a)
    if layer.exact:
        power = a
        for _ in range(layer.order - 1):
            power = ops.matmul(power, a)
    w0, w1, wk = (w[:, None, None] for w in (layer.w0, layer.w1, layer.wk))
    return output(layer, ops.matmul(w0 * ops.eye(6) + w1 * a + wk * power, v))


@pytest.mark.parametrize("mask", MASKS)
@pytest.mark.parametrize(("order", "exact"), [(2, False), (5, False), (4, True)])
def test_values_and_gradients_equal_the_cubic_formula(mask, order, exact):
    options, allowed = MASKS[mask]
    layer = built(GraphFilterAttention(2, 4, order=order, exact=exact))
    assert_close(layer(X, X, **options), cubic(layer, allowed), 1e-4)
    assert_close(
        weight_gradients(layer, lambda: ops.mean(ops.sin(layer(X, X, **options)))),
        weight_gradients(layer, lambda: ops.mean(ops.sin(cubic(layer, allowed)))),
        1e-4,
    )


@pytest.mark.parametrize(
    ("options", "shape"),
    [
        ({}, (2, 6, 8)),
        ({"value_dim": 3, "output_shape": 5, "use_bias": False}, (2, 6, 8)),
        ({"use_gate": True, "sliding_window": 2}, (2, 6, 8)),
        ({"attention_axes": (1, 2)}, (2, 2, 3, 8)),
        ({"attention_axes": 2}, (2, 2, 3, 8)),
    ],
)
def test_it_starts_as_multi_head_attention(options, shape):
    x = X.reshape(shape)
    plain, ours = (
        kind(2, 4, **options) for kind in (keras.layers.MultiHeadAttention, GraphFilterAttention)
    )
    plain.build(shape, shape), ours.build(shape, shape)
    ours.set_weights(ours.get_weights()[:3] + randomize(plain).get_weights())
    assert isinstance(ours, keras.layers.MultiHeadAttention)
    assert_close(*(layer(x, x, return_attention_scores=True) for layer in (ours, plain)))


def test_neither_padding_nor_the_future_leaks():
    layer, changed = built(GraphFilterAttention(2, 4, order=4)), X.copy()
    changed[:, 4:] += 5
    causal = [layer(x, x, use_causal_mask=True)[:, :4] for x in (X, changed)]
    assert_close(*causal)
    padded = keras.layers.Masking()(X * (np.arange(6) < 4)[:, None])
    result = layer(padded, padded)
    assert_close(result[:, :4], layer(X[:, :4], X[:, :4]))
    assert to_numpy(result._keras_mask).sum() == 8


def test_only_the_chosen_coefficients_learn():
    layer = GraphFilterAttention(2, 4, learn=["wk"], initial_coefficients=(0.1, 1, 0))
    layer(X, X)
    layer.trainable = False
    layer.trainable = True
    assert [w.name for w in layer.non_trainable_weights] == ["w0", "w1"]
    assert_close(layer.w0, np.full(2, 0.1))


def test_both_products_share_one_dropout_mask():
    # With one token, A is 0 or 2 after dropout. One mask gives A A - 2 A = 0; two would not.
    layer = GraphFilterAttention(8, 1, dropout=0.5, order=2, initial_coefficients=(0, -2, 1))
    x = X.reshape(12, 1, 8)
    assert_close(layer(x, x, training=True), np.zeros_like(x))
    assert np.abs(to_numpy(layer(x, x))).max() > 0.1


def test_bad_arguments():
    with pytest.raises(ValueError, match="at least 2"):
        GraphFilterAttention(2, 4, order=1)
    with pytest.raises(ValueError, match="learn"):
        GraphFilterAttention(2, 4, learn=["w2"])
    with pytest.raises(ValueError, match="cross-attention"):
        GraphFilterAttention(2, 4)(X, X[:, :3])


@pytest.mark.parametrize("slope", [0.0, 0.2])
@pytest.mark.parametrize("mask", MASKS)
def test_decay_mask_attention_equals_numpy(slope, mask):
    options, allowed = MASKS[mask]
    distances = np.random.default_rng(1).uniform(0, 6, (2, 6, 6)).astype("float32")
    distances[0, 0, 1] = np.inf
    layer = built(DecayMaskAttention(2, 4, decay=0.6, slope=slope), distances=distances)
    q, k, v = to_numpy(
        [project(d, X) for d in (layer.query_dense, layer.key_dense, layer.value_dense)]
    )
    beyond = distances[:, None] - layer.decay_mask.start.numpy()[:, None, None]
    decay = 0.6 ** (np.maximum(beyond, 0) + slope * np.minimum(beyond, 0))
    weights = softmax(np.where(allowed[:, None], q @ k.swapaxes(2, 3) / 2 * decay, -np.inf))
    actual = layer(X, X, distances=distances, return_attention_scores=True, **options)
    assert_close(actual, (output(layer, (weights @ v).astype("float32")), weights), 1e-4)


def test_decay_on_the_weights_scales_them_and_shuts_out_unreachable_keys():
    distances = np.random.default_rng(1).uniform(0, 6, (2, 6, 6)).astype("float32")
    distances[0, 0, 1], distances[1, 2, 3] = np.inf, 510
    layer = built(DecayMaskAttention(2, 4, decay=0.6, decay_on="weights"), distances=distances)
    q, k = to_numpy([project(d, X) for d in (layer.query_dense, layer.key_dense)])
    beyond = distances[:, None] - layer.decay_mask.start.numpy()[:, None, None]
    weights = softmax(q @ k.swapaxes(2, 3) / 2) * 0.6 ** np.maximum(beyond, 0)
    actual = to_numpy(layer(X, X, distances=distances, return_attention_scores=True)[1])
    assert_close(actual, weights / weights.sum(-1, keepdims=True), 1e-4)
    assert not actual[0, :, 0, 1].any() and not actual[1, :, 2, 3].any()


@pytest.mark.parametrize("rows", [5, 16, 37])
def test_half_dropout_is_independent_fair_coins(rows):
    layer = GraphAttention(1, 1, dropout=0.5, seed=0)
    layer(X, X)
    weights = ops.full((50, 4, rows, 20), 3.0)
    first, second = (to_numpy(layer.drop(weights, True)) for _ in range(2))
    assert first.shape == (50, 4, rows, 20) and set(np.unique(first)) == {0, 6}
    coins = np.concatenate([first, second], 2).swapaxes(0, 2).reshape(2 * rows, -1) / 3 - 1
    limit = 5 / coins.shape[1] ** 0.5  # five standard errors
    assert np.abs(coins.mean(1)).max() < limit
    assert np.abs(np.corrcoef(coins) - np.eye(2 * rows)).max() < limit
    assert_close(layer.drop(weights, False), weights)
