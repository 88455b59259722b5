import numpy as np
import pytest
from helpers import assert_close, randomize, to_numpy
from keras import ops

from kerasgraph import layers

pytestmark = pytest.mark.contract

RNG = np.random.default_rng(0)
X, EDGES = (RNG.normal(size=(2, count, 4)).astype("float32") for count in (5, 7))
INDEX = RNG.integers(0, 5, (2, 7, 2)).astype("int32")
MASK = np.arange(7) < np.array([[5], [0]])
REAL = np.arange(5) < np.array([[5], [2]])


def dense(layer, x):
    return x @ layer.kernel.numpy() + layer.bias.numpy()


def layer_norm(layer, x):
    standard = (x - x.mean(-1, keepdims=True)) / np.sqrt(x.var(-1, keepdims=True) + 1e-5)
    return standard * layer.gamma.numpy() + layer.beta.numpy()


def incoming(message):
    total = np.zeros_like(X)
    for row, edge in np.argwhere(MASK):
        source, target = INDEX[row, edge]
        total[row, target] += message(row, edge, source)
    return total


def run(layer, *inputs):
    layer(*inputs)
    return randomize(layer)(*inputs)


def test_gin_and_gine():
    gin, gine = layers.GINConv(3), layers.GINEConv(3)
    actual = run(gin, X, INDEX, MASK), run(gine, X, INDEX, EDGES, MASK)
    sums = (
        incoming(lambda row, edge, source: X[row, source]),
        incoming(lambda row, edge, source: np.maximum(X[row, source] + EDGES[row, edge], 0)),
    )
    for conv, result, total in zip((gin, gine), actual, sums, strict=True):
        assert_close(result, dense(conv.mlp[1], np.maximum(dense(conv.mlp[0], X + total), 0)))


def test_gated_gcn():
    conv = layers.GatedGCNConv(4)
    actual = run(conv, X, INDEX, EDGES, MASK)
    source, target = (X[np.arange(2)[:, None], INDEX[..., end]] for end in (0, 1))
    logits = (
        dense(conv.edge_gate, EDGES)
        + dense(conv.target_gate, target)
        + dense(conv.source_gate, source)
    )
    gates = 1 / (1 + np.exp(-logits))
    total = incoming(lambda row, edge, node: gates[row, edge] * dense(conv.message, X[row, node]))
    nodes = dense(conv.root, X) + total / (incoming(lambda row, edge, _: gates[row, edge]) + 1e-6)
    expected = layer_norm(conv.node_norm, nodes), layer_norm(conv.edge_norm, logits)
    assert_close(actual, [np.maximum(part, 0) for part in expected], 1e-4)


def test_gradformer_block_is_wired_as_gps():
    block = layers.GradformerBlock(2, 6, "relu")
    actual = run(block, X, INDEX, EDGES, MASK)
    local, far = to_numpy([block.conv(X, INDEX, EDGES, MASK), block.attention(X, X)])
    both = layer_norm(block.local_norm, X + local) + layer_norm(block.attention_norm, X + far)
    mlp = dense(block.mlp[1], np.maximum(dense(block.mlp[0], both), 0))
    assert_close(actual, layer_norm(block.output_norm, both + mlp), 1e-4)


@pytest.mark.parametrize("sizes", [(3, 4), (600, 4)])
def test_feature_embedding_sums_one_row_a_column(sizes):
    layer, features = layers.FeatureEmbedding(sizes, 5), RNG.integers(0, 3, (2, 6, 2))
    actual, table = layer(features), layer.embeddings.numpy()
    assert_close(actual, table[features[..., 0]] + table[sizes[0] + features[..., 1]])


def test_unreachable_pairs_have_their_own_bias():
    bias = layers.SpatialEncoding(1, max_distance=2, locality=1.0)(np.array([[[0, 1, 2, 9, 510]]]))
    assert to_numpy(bias).ravel().tolist() == [0, -1, -2, -2, -3]


def test_batch_statistics_ignore_padding_and_their_initial_values():
    norm = layers.GraphNormalization("batch")
    padded = np.where(REAL[..., None], X, 1e6).astype("float32")
    mean, variance = X[REAL].mean(0), X[REAL].var(0)
    expected = (X[REAL] - mean) / np.sqrt(variance + 1e-5)
    assert_close(to_numpy(norm(padded, REAL, training=True))[REAL], expected)
    assert_close([norm.moving_mean, norm.moving_variance], [mean, variance])
    assert_close(to_numpy(norm(padded, REAL))[REAL], expected)


def test_outsized_batches_do_not_skew_batch_statistics():
    norm = layers.GraphNormalization("batch")
    norm(X, REAL, ops.ones(2, "bool"), training=True)
    before, skewed = norm.get_weights(), 3 * X + 10
    training = norm(skewed, REAL, ops.zeros(2, "bool"), training=True)
    norm(skewed, np.zeros_like(REAL), training=True)  # no real item at all
    assert_close(norm.get_weights(), before)
    assert_close(to_numpy(training)[REAL], to_numpy(norm(skewed))[REAL], 1e-4)


@pytest.mark.parametrize(
    ("pooling", "expected"), [("sum", [3, 4]), ("mean", [1.5, 4]), ("scaled_sum", [0.12, 0.16])]
)
def test_pooling(pooling, expected):
    states, ids = np.array([[[1], [2], [4], [8]]], "float32"), np.array([[0, 0, 1, -1]])
    _, graphs = layers.GraphReadout(pooling)(states, ids, np.array([[True, True, False]]))
    assert_close(graphs, np.array([*expected, 0])[:, None])
