import keras
import networkx as nx
import numpy as np
import pytest
from helpers import JIT, MOLECULES, TINY, assert_close, chain, randomize, to_numpy
from rdkit import Chem
from sklearn.metrics import log_loss

import kerasgraph as kg
from kerasgraph.models import NodeClassifier, NodeRegressor

SIZES = [1, 3, 9, 4, 4, 20, 2]
GRAPHS = [chain(size, size / 10) for size in SIZES]


@pytest.mark.contract
def test_padding_and_missing_labels_enter_no_loss_or_metric():
    rng = np.random.default_rng(0)
    labels = [rng.choice([0, 1, 2, np.nan], size) for size in SIZES]
    data = kg.data.GraphDataset(GRAPHS, node_labels=labels, sample_weight=rng.uniform(1, 2, 7))
    model = NodeClassifier.from_preset("gradformer_small", num_classes=3, **TINY, **data.schema)
    randomize(model).compile(
        "adam", "sparse_categorical_crossentropy", metrics=["accuracy"], jit_compile=JIT
    )
    predicted = model.predict(data, verbose=0)
    assert [each.shape for each in predicted] == [(size, 3) for size in SIZES]
    y, p, weights = *map(np.concatenate, (labels, predicted)), np.repeat(data.sample_weight, SIZES)
    y, p, weights = (array[~np.isnan(y)] for array in (y, p, weights))
    loss = log_loss(y, p, sample_weight=weights, normalize=False) / len(y)
    for batch_size in (2, 32):
        logs = model.evaluate(data, batch_size=batch_size, verbose=0, return_dict=True)
        assert_close(logs, {"loss": loss, "accuracy": np.mean(p.argmax(1) == y)}, 1e-4)


def test_shuffled_batches_keep_each_node_with_its_label_and_weight():
    graphs = [kg.data.Graph(np.arange(size) + 100.0 * row) for row, size in enumerate(SIZES)]
    labels = [graph.node_features for graph in graphs]
    data = kg.data.GraphDataset([None, *graphs], node_labels=[[], *labels], batch_size=3)
    data.class_weight = {201: 5.0}
    batches, seen = data.subset(range(8)[::-1]).batches(), 0
    batches.shuffle(3)
    for inputs, y, weights in batches:
        real = inputs["padding_mask"].ravel()
        np.testing.assert_array_equal(y, inputs["node_features"].reshape(-1, 1))
        np.testing.assert_array_equal(weights, np.where(y[:, 0] == 201, 5, real))
        seen += real.sum()
    assert seen == sum(SIZES)


@pytest.mark.contract
@pytest.mark.slow
def test_atoms_are_learned_and_returned_in_the_order_written(tmp_path):
    written = ["OCC", "ClCCN", *MOLECULES]
    numbers = [[a.GetAtomicNum() for a in Chem.MolFromSmiles(s).GetAtoms()] for s in written]
    model = NodeRegressor.from_preset("graphormer_small", **TINY)
    optimizer = kg.optimizers.GraphSAM(keras.optimizers.AdamW(1e-2))
    model.compile(optimizer, kg.losses.MaskedMeanSquaredError(), jit_compile=JIT)
    model.fit(written, numbers, epochs=80, verbose=0)
    model.save(tmp_path / "model.keras")
    with pytest.warns(kg.data.InvalidRowsWarning):
        predicted = kg.load_model(tmp_path / "model.keras").predict(["NCCCl", "C("], verbose=0)
    np.testing.assert_allclose(predicted[0][:, 0], [7, 6, 6, 17], atol=2)
    assert predicted[1] is None


def test_wrong_labels_are_named():
    labels = [np.zeros(size) for size in SIZES]
    with pytest.raises(ValueError, match=r"Graph 1: .*one row for each node"):
        kg.data.GraphDataset(GRAPHS, node_labels=[[0]] * 7)
    with pytest.raises(ValueError, match="each of the 7 graphs"):
        kg.data.GraphDataset(GRAPHS, node_labels=labels[1:])
    with pytest.raises(ValueError, match="graph 0 has 2, but graph 6 has 1"):
        kg.data.GraphDataset(GRAPHS, node_labels=[[[0, 0]], *labels[1:]])
    labels[2][5] = 7
    data = kg.data.GraphDataset(GRAPHS, node_labels=labels)
    options = {"num_classes": 3, **TINY, **data.schema}
    nodes = NodeClassifier.from_preset("gradformer_small", **options)
    with pytest.raises(ValueError, match="graph 2, node 5, task 0, is 7"):
        nodes.fit(data)
    with pytest.raises(ValueError, match="Use a GraphClassifier"):
        nodes.fit(kg.data.GraphDataset(GRAPHS, [0] * 7))
    with pytest.raises(ValueError, match="Use a NodeClassifier"):
        kg.models.GraphClassifier.from_preset("gradformer_small", **options).fit(data)


def test_laplacian_vectors_equal_networkx():
    graph = nx.gnp_random_graph(9, 0.5, seed=1)
    expected = np.linalg.eigh(nx.normalized_laplacian_matrix(graph).toarray())[1][:, 1:]
    vectors = kg.data.laplacian_vectors(kg.data.Graph(np.ones(9), np.array(graph.edges).T), 10)
    assert_close(np.abs(expected.T @ vectors), np.eye(8, 10), 1e-4)


@pytest.mark.contract
def test_their_signs_are_random_in_training_only():
    x = np.random.default_rng(0).uniform(1, 2, (20, 3, 10)).astype("float32")
    layer = kg.layers.RandomSigns()
    signs = to_numpy(layer(x, training=True)) / x
    assert (np.abs(signs) == 1).all() and (signs == signs[:, :1]).all() and abs(signs.mean()) < 0.3
    assert_close(layer(x), x)


@pytest.mark.contract
@pytest.mark.slow
def test_the_cluster_preset_trains():
    labels = [np.arange(size) % 6 for size in SIZES]
    data = kg.data.GraphDataset(GRAPHS, node_labels=labels)
    model = NodeClassifier.from_preset(
        "gradformer_cluster", num_classes=6, num_layers=1, **data.schema
    )
    model.compile("adam", kg.losses.MaskedSparseCategoricalCrossentropy(), jit_compile=JIT)
    losses = model.fit(data, epochs=20, verbose=0).history["loss"]
    assert np.mean(losses[-3:]) < np.mean(losses[:3])
