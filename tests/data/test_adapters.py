import importlib
import types

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from helpers import JIT, MOLECULES, TINY, assert_close, graphs
from hypothesis import given
from rdkit import Chem
from scipy import sparse

import kerasgraph as kg

MOLECULE_DATA = kg.data.from_smiles(MOLECULES, np.arange(24).reshape(12, 2) / 2)


def content(graph):
    """All that a graph holds, whatever the order of its edges."""
    features = [None] * graph.num_edges if graph.edge_features is None else graph.edge_features
    edges = zip(graph.edge_index.T.tolist(), np.asarray(features).tolist(), strict=True)
    return graph.node_features.dtype, graph.node_features.tolist(), sorted(edges)


def assert_same(actual, expected):
    assert list(map(content, actual.graphs)) == list(map(content, expected.graphs))
    np.testing.assert_array_equal(actual.labels, expected.labels)


@pytest.mark.peer
def test_spektral_both_ways():
    import spektral

    theirs = kg.data.to_spektral(MOLECULE_DATA)
    assert (len(theirs), theirs.n_node_features, theirs.n_labels) == (12, 9, 2)
    assert_same(kg.data.from_spektral(theirs), MOLECULE_DATA)
    loader = spektral.data.DisjointLoader(theirs[4:6], batch_size=2, shuffle=False)
    (x, a, e, owner), y = next(loader)
    first = a.indices.numpy()[:, 0] < len(theirs[4].x)
    aspirin = kg.data.Graph(x[owner == 0], a.indices.numpy()[first].T, e[first])
    assert content(aspirin) == content(MOLECULE_DATA.graphs[4])
    assert_close(y, MOLECULE_DATA.labels[4:6])


@pytest.mark.peer
def test_spektrals_weights_dense_edges_and_node_labels():
    from spektral.data import Graph

    a, e = np.array([[0, 2.0, 0], [0, 0, 1], [0, 0, 0]]), np.arange(9.0).reshape(3, 3, 1)
    data = kg.data.from_spektral(Graph(a=a, e=e, y=np.eye(3)))
    assert content(data.graphs[0])[2][::2] == [([0, 1], [1, 2]), ([1, 2], [5, 1])]
    assert_close(kg.data.to_spektral(data)[0].y, np.eye(3))
    unclear = [Graph(a=sparse.eye(3).tocsr(), y=np.ones(3))] * 2
    with pytest.raises(ValueError, match="label_level"):
        kg.data.from_spektral(unclear)
    assert kg.data.from_spektral(unclear, "graph").labels.shape == (2, 3)
    with pytest.raises(ValueError, match=r"Graph 1: .*with `a`"):
        kg.data.from_spektral([unclear[0], Graph(x=np.ones((2, 1)))])


@pytest.mark.peer
@pytest.mark.parametrize("step", [1, 2])
def test_pyg_with_edges_in_both_directions_or_one(step):
    import torch
    from torch_geometric.data import Batch, Data

    theirs = [
        Data(
            x=torch.tensor(graph.node_features).long(),
            edge_index=torch.tensor(graph.edge_index[:, ::step]).long(),
            edge_attr=torch.tensor(graph.edge_features[::step]),
            y=torch.tensor(labels[None]),
        )
        for graph, labels in zip(MOLECULE_DATA.graphs, MOLECULE_DATA.labels, strict=True)
    ]
    assert_same(kg.data.from_pyg(theirs), MOLECULE_DATA)
    assert_same(kg.data.from_pyg(Batch.from_data_list(theirs)), MOLECULE_DATA)
    assert_same(kg.data.from_pyg(theirs[2]), MOLECULE_DATA.subset([2]))
    sized = [Data(num_nodes=n, y=torch.arange(n)) for n in (2, 3)]
    assert kg.data.from_pyg(sized).valid_labels.ravel().tolist() == [0, 1, 0, 1, 2]


@given(graphs())
def test_networkx_directed_or_not(graph):
    for kind in (nx.Graph, nx.DiGraph, nx.MultiGraph):
        theirs = kind()
        theirs.add_nodes_from(f"n{node}" for node in range(graph.num_nodes))
        theirs.add_edges_from((f"n{u}", f"n{v}") for u, v in graph.edge_index.T)
        assert content(kg.data.from_networkx(theirs).graphs[0]) == content(graph)


def test_networkx_attributes():
    pair, lone = nx.Graph(y=1), nx.Graph(y=0)
    pair.add_nodes_from([("b", {"size": 2, "at": [1, 0.5], "kind": 1}), ("a", {"size": 3})])
    pair.add_edge("a", "b", order=2)
    lone.add_node(7, size=1, at=[0, 0], colour="red")
    with pytest.raises(ValueError, match="Graph 0: node 'a' has no attribute 'at'"):
        kg.data.from_networkx([pair, lone], node_features=["size", "at"])
    pair.nodes["a"]["at"] = [4, 5]
    data = kg.data.from_networkx([pair, lone], "y", ["size", "at"], "order")
    assert content(data.graphs[0])[1:] == ([[2, 1, 0.5], [3, 4, 5]], [([0, 1], [2]), ([1, 0], [2])])
    assert data.labels.tolist() == [[1], [0]] and data.graphs[1].edge_features.shape == (0, 1)
    with pytest.warns(UserWarning, match=r"\['at', 'size'\] are left out"):
        data = kg.data.from_networkx(pair, edge_features=(), node_labels="kind")
    assert_close(data.valid_labels, np.array([[1], [np.nan]]))
    with pytest.raises(ValueError, match="node 7 has 'red' for 'colour'"):
        kg.data.from_networkx(lone, node_features="colour")


def test_rdkit_molecules():
    molecules = [Chem.AddHs(Chem.MolFromSmiles(smiles)) for smiles in MOLECULES]
    assert_same(kg.data.from_rdkit(molecules, MOLECULE_DATA.labels), MOLECULE_DATA)
    molecules[0].SetProp("active", "yes")
    molecules[1].SetProp("active", "no")
    with pytest.warns(kg.data.InvalidRowsWarning, match="1 of 4"):
        data = kg.data.from_rdkit([*molecules[:3], None], target_columns="active")
    assert_close(data.labels.ravel(), np.array([1, 0, np.nan, np.nan]))
    model = kg.models.GraphRegressor.from_preset("gradformer_small", **TINY)
    assert_close(model.predict(molecules[4], verbose=0), model.predict(MOLECULES[4], verbose=0))


def test_pandas_frames():
    frame = pd.DataFrame(MOLECULE_DATA.labels, columns=["a", "b"], index=np.arange(12)[::-1])
    frame["compound_id"], frame["a"] = np.arange(12) * 7, frame["a"] + 0.25
    expected = kg.data.from_smiles(MOLECULES, frame[["a", "b"]])
    assert_same(kg.data.from_pandas(frame.assign(SMILES=MOLECULES)), expected)
    molecules = list(map(Chem.MolFromSmiles, MOLECULES))
    assert_same(kg.data.from_pandas(frame.assign(ROMol=molecules)), expected)
    gaps = pd.DataFrame({"smiles": ["C", "N"], "y": pd.array([True, None], "boolean")})
    assert_close(kg.data.from_pandas(gaps).labels.ravel(), np.array([1, np.nan]))
    with pytest.raises(ValueError, match="frame, line 2, column 'y': '>5' is a censored"):
        kg.data.from_pandas(gaps.assign(y=[1, ">5"]))


def through_tfds(name, examples):
    """Examples encoded and decoded by a real dataset's features, with zeros for what they lack.

    Making the builder would go online, so a stand-in asks it for them.
    """
    import tensorflow as tf

    module = importlib.import_module(f"tensorflow_datasets.datasets.{name}.{name}_dataset_builder")
    config = types.SimpleNamespace(permutation_seed=None)
    stand_in = types.SimpleNamespace(dataset_info_from_configs=dict, builder_config=config)
    features = module.Builder._info(stand_in)["features"]
    blank = {
        key: ""
        if info.dtype == tf.string
        else np.zeros([n or 1 for n in info.shape], info.np_dtype)
        for key, info in features.get_tensor_info().items()
    }
    records = [features.serialize_example(blank | example) for example in examples]
    return tf.data.Dataset.from_tensor_slices(records).map(features.deserialize_example)


@pytest.mark.peer
def test_tfds_molpcba_feeds_a_preset_for_molecules():
    labels = np.random.default_rng(0).choice([0, 1, np.nan], (12, 128))
    examples = [
        {
            "node_feat": graph.node_features.astype("float32"),
            "edge_feat": graph.edge_features.astype("float32"),
            "edge_index": graph.edge_index.T.astype("int64"),
            "labels": row.astype("float32"),
        }
        for graph, row in zip(MOLECULE_DATA.graphs, labels, strict=True)
    ]
    theirs = through_tfds("ogbg_molpcba", examples)
    data = kg.data.from_tfds(theirs)
    assert_same(data, kg.data.from_smiles(MOLECULES, labels))
    model = kg.models.GraphClassifier.from_preset("gradformer_small", num_tasks=128, **TINY)
    model.compile("adam", kg.losses.MaskedBinaryCrossentropy(), jit_compile=JIT)
    assert np.isfinite(model.fit(data, verbose=0).history["loss"][0])
    with pytest.raises(ValueError, match="unbatch"):
        kg.data.from_tfds(theirs.padded_batch(4))


@pytest.mark.peer
def test_tfds_qm9():
    pairs = zip(MOLECULES, MOLECULE_DATA.labels.astype("float32"), strict=True)
    theirs = through_tfds("qm9", [{"SMILES": s, "gap": y[0], "mu": y[1]} for s, y in pairs])
    assert_same(kg.data.from_tfds(theirs, target_keys=["gap", "mu"]), MOLECULE_DATA)
    names = kg.data.from_tfds(theirs).target_names
    assert len(names) == 19 and not {"index", "num_atoms"} & set(names)
    for wrong, message in [({"train": theirs}, "pick one"), (theirs.map(lambda e: e["A"]), "dict")]:
        with pytest.raises(ValueError, match=message):
            kg.data.from_tfds(wrong)
    with pytest.raises(ValueError, match=r"no 'Gap'.*gap"):
        kg.data.from_tfds(theirs, target_keys="Gap")
