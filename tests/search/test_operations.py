import keras
import numpy as np
import pytest
from helpers import assert_close, randomize, softmax, to_numpy
from keras import ops
from node_helpers import communities

import kerasgraph as kg
from kerasgraph.search.graph_layer import GraphLayer
from kerasgraph.search.operations import new_operation

NAMES = ["gcn", "gat", "sage", "gin", "arma", "linear", "appnp"]
GRAPH = communities(12)
X = GRAPH.features
WEIGHT = np.random.default_rng(0).uniform(0.2, 1, GRAPH.num_edges).astype("float32")


def layer_of(*operations, units=4):
    layer = GraphLayer(units, [new_operation(x) for x in operations], False, 0.0, 0.0, None)
    layer.build(X.shape)
    return randomize(layer)


def apply(layer, weight, pairs=GRAPH.edges, **options):
    edges = kg.search.Edges.undirected(ops.array(pairs), ops.convert_to_tensor(weight), len(X))
    return layer(ops.array(X), edges, **options)


def dense(layer, weight):
    """The published formulas, on an adjacency matrix."""
    a, eye = np.zeros((len(X), len(X))), np.eye(len(X))
    a[tuple(GRAPH.edges.T)] = weight
    a += a.T
    (operation,) = layer.candidates
    h, root = np.split(X @ layer.kernel.numpy().astype(float), [layer.units], 1)
    own = operation.get_weights()

    def symmetric(m):
        scale = np.maximum(m.sum(1), 1e-30) ** -0.5
        return scale[:, None] * m * scale

    if operation.name == "gat":
        scores = (h @ own[0])[None] + (h @ own[1])[:, None]
        shares = (a + eye) * softmax(np.maximum(scores, 0.2 * scores))
        h = shares / shares.sum(1, keepdims=True) @ h
    elif operation.name == "gin":
        h = np.maximum((a + (1 + own[0]) * eye) @ h + own[1], 0) @ own[2]
    elif operation.name == "appnp":
        powers = [np.linalg.matrix_power(0.9 * symmetric(a + eye), k) for k in range(11)]
        h = (powers[10] + 0.1 * sum(powers[:10])) @ h
    elif operation.name == "gcn":
        h = symmetric(a + eye) @ h
    elif operation.name == "sage":
        h = a / np.maximum(a.sum(1, keepdims=True), 1e-30) @ h + root
    elif operation.name == "arma":
        h = symmetric(a) @ h + root
    return h + layer.bias.numpy()


@pytest.mark.contract
@pytest.mark.parametrize("name", NAMES)
def test_values_and_edge_gradients_against_the_dense_formula(name):
    layer = layer_of(name)
    assert_close(apply(layer, WEIGHT), dense(layer, WEIGHT), 1e-4)

    def loss(weight):
        return ops.sum(apply(layer, weight) ** 2) + ops.sum(weight)

    def expected(weight):
        return np.sum(dense(layer, weight) ** 2) + weight.sum()

    steps = 1e-6 * np.eye(len(WEIGHT))
    slopes = [(expected(WEIGHT + step) - expected(WEIGHT - step)) / 2e-6 for step in steps]
    assert_close(kg.backend.value_and_gradient(loss, ops.array(WEIGHT))[1], np.array(slopes), 2e-3)


@pytest.mark.parametrize("name", NAMES)
def test_a_weight_of_zero_is_no_edge(name):
    layer, kept = layer_of(name), np.arange(len(WEIGHT)) % 2 == 0
    assert_close(apply(layer, WEIGHT * kept), apply(layer, WEIGHT[kept], GRAPH.edges[kept]))
    slope = kg.backend.value_and_gradient(
        lambda weight: ops.sum(apply(layer, weight)) + ops.sum(weight), ops.array(0 * WEIGHT)
    )[1]
    assert np.isfinite(to_numpy(slope)).all()


def test_a_mixture_is_the_weighted_sum_of_its_candidates():
    mixed, shares = layer_of("gcn", "sage", "skip", units=5), np.array([0.2, 0.5, 0.3], "float32")
    expected = shares[2] * X
    for name, share in zip(("gcn", "sage"), shares, strict=False):
        alone = layer_of(name, units=5)
        alone.set_weights([mixed.kernel.numpy()[:, : alone.kernel.shape[1]], mixed.bias.numpy()])
        expected = expected + share * dense(alone, WEIGHT)
    assert_close(apply(mixed, WEIGHT, mixture=ops.array(shares)), expected)


@pytest.mark.peer
@pytest.mark.parametrize("name", ["gcn", "gat", "sage", "gin", "arma", "appnp"])
def test_against_pyg(name):
    import torch
    from torch_geometric import nn

    layer = layer_of(kg.search.GAT(heads=2) if name == "gat" else name)
    own, bias = layer.candidates[0].get_weights(), layer.bias.numpy()
    w, v = np.split(layer.kernel.numpy(), [4], 1)
    x, mlp = X, torch.nn.Sequential(nn.Linear(5, 4), torch.nn.ReLU(), nn.Linear(4, 4))
    if name == "gcn":
        conv, state = nn.GCNConv(5, 4), {"lin.weight": w.T, "bias": bias}
    elif name == "gat":
        conv = nn.GATConv(5, 2, heads=2)
        state = {"lin.weight": w.T, "att_src": own[0], "att_dst": own[1], "bias": bias}
    elif name == "sage":
        conv = nn.SAGEConv(5, 4)
        state = {"lin_l.weight": w.T, "lin_l.bias": bias, "lin_r.weight": v.T}
    elif name == "gin":
        conv = nn.GINConv(mlp)
        state = {"eps": own[0], "nn.0.weight": w.T, "nn.0.bias": own[1]}
        state |= {"nn.2.weight": own[2].T, "nn.2.bias": bias}
    elif name == "arma":
        conv = nn.ARMAConv(5, 4, act=None)
        state = {"init_weight": w, "weight": np.zeros(16), "root_weight": v, "bias": bias}
    else:
        conv, state, x = nn.APPNP(10, 0.1), {}, X @ w
    shapes = conv.state_dict()
    conv.load_state_dict({k: torch.tensor(a).reshape(shapes[k].shape) for k, a in state.items()})
    both_ways = torch.tensor(np.concatenate([GRAPH.edges, GRAPH.edges[:, ::-1]]).T).long()
    expected = conv(torch.tensor(x), both_ways).detach().numpy() + (name == "appnp") * bias
    assert_close(apply(layer, np.ones_like(WEIGHT)), expected)


@pytest.mark.parametrize("normalization", ["rows", "none"])
def test_sparse_features_give_what_dense_ones_do(normalization):
    graph = communities(sparse=True)
    model = kg.search.NodeClassifier(["sage", "gcn"], 4, normalization=normalization)
    model.adapt(graph)
    inputs = model.inputs_of(graph)
    assert "features" not in inputs
    full = {"features": graph.features.toarray(), "edges": graph.edges, "nodes": inputs["nodes"]}
    assert_close(model(inputs), model(full))


def test_columns_are_standardised_by_the_first_graph():
    graph = communities()
    features = np.c_[1000 + 50 * graph.features, np.full(60, 0.1)]
    graph = kg.data.NodeGraph(features, graph.edges, graph.labels, [0, 1, 2])
    model = kg.search.NodeClassifier(["linear"])
    model.adapt(graph)
    scaled = to_numpy(model.fresh().features({"features": graph.features}))
    assert_close([scaled.mean(0), scaled.std(0)], [np.zeros(6), np.r_[np.ones(5), 0]], 1e-4)


def test_the_consistency_loss_against_numpy():
    model = kg.search.NodeClassifier(["linear"], dropout=0.0, l2=0.0, consistency=3.0)
    model.adapt(graph := communities())
    inputs = keras.tree.map_structure(ops.array, model.inputs_of(graph))
    logits = to_numpy(model.logits(inputs))
    model(inputs, training=True)
    expected = 3 * np.square(softmax(logits) - softmax(2 * logits)).sum(1).mean()
    assert_close(sum(model.losses), expected)
