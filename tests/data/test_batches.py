import numpy as np
import pytest
from helpers import MOLECULES, chain
from hypothesis import given
from hypothesis import strategies as st

import kerasgraph as kg
from kerasgraph.data import GraphDataset
from kerasgraph.data.packing import Packing

sizes = st.lists(st.integers(1, 40) | st.integers(1, 1024), min_size=1, max_size=150)


@given(sizes, st.integers(1, 40), st.integers(1, 4), st.booleans(), st.integers(0, 9))
def test_every_graph_is_placed_once_and_fits(sizes, batch_size, devices, standard, seed):
    nodes = np.array(sizes)
    edges = nodes * np.random.default_rng(seed).integers(0, 5, len(nodes))
    packing = Packing(nodes, edges, batch_size, devices, standard)
    plain = packing.plan(np.random.default_rng(0), shuffle_batches=False)
    plans = packing.plan(np.random.default_rng(seed), shuffle_batches=True)
    assert sorted(plan.shape for plan in plans) == sorted(plan.shape for plan in plain)
    placed = np.concatenate([row for plan in plans for row in plan.rows])
    assert sorted(placed) == list(range(len(nodes)))
    for shape, rows, _ in plans:
        assert shape.rows % devices == 0 and 1 <= len(rows) <= shape.rows
        for row in rows:
            assert nodes[row].sum() <= shape.nodes and edges[row].sum() <= shape.edges
            assert len(row) <= shape.graphs
    for axis in (1, 2, 3):  # TensorFlow fixes the axes on which the first two batches agree
        if len({plan.shape[axis] for plan in plain}) > 1:
            assert plain[0].shape[axis] != plain[1].shape[axis]


@pytest.mark.parametrize("standard", [False, True])
@pytest.mark.parametrize("count", [1, 30, 3000])
def test_one_huge_graph_does_not_inflate_the_others(count, standard):
    nodes = np.array([20] * count + [900])
    for shape, rows, _ in Packing(nodes, nodes, 32, 1, standard).plan(
        np.random.default_rng(0), True
    ):
        assert shape.nodes <= 64 or (shape.rows == 1 and rows[0].tolist() == [count])


@pytest.mark.parametrize("name", ["lipophilicity", "sider"])
def test_real_datasets_need_few_shapes_and_little_padding(shared, name):
    data = kg.data.load(name)
    batches = data.batches(
        kg.data.InputSpec(frozenset(["node_features", "padding_mask", "graph_ids", "graph_mask"]))
    )
    masks = [x["padding_mask"] for x, _, _ in batches]
    assert len({mask.shape for mask in masks}) <= 4
    assert sum(mask.sum() for mask in masks) / sum(mask.size for mask in masks) > 0.8


def test_labels_and_outputs_follow_their_graphs_through_a_shuffle():
    graphs = [chain(1 + i % 9, value=i) if i % 7 else None for i in range(60)]
    batches = GraphDataset(graphs, np.arange(60), batch_size=8).batches()
    before = [y for _, y, _ in batches]
    batches.shuffle(3)
    assert any(not np.array_equal(a, b[1]) for a, b in zip(before, batches, strict=True))
    for x, y, weight in batches:
        slots = x["graph_mask"].shape[1]
        np.testing.assert_array_equal(weight, x["graph_mask"].ravel())
        for row, node in np.argwhere(x["padding_mask"]):
            assert y[row * slots + x["graph_ids"][row, node]] == x["node_features"][row, node]
    expected = np.where(np.arange(60) % 7, np.arange(60), np.nan)[:, None]
    outputs = np.concatenate([y for _, y, _ in batches])
    np.testing.assert_array_equal(batches.unpack_graphs(outputs), expected)
    nodes = batches.unpack_nodes([x["node_features"] for x, _, _ in batches])
    for graph, features in zip(graphs, nodes, strict=True):
        np.testing.assert_array_equal(features, graph and graph.node_features)


def test_invalid_rows_are_kept_and_counted():
    with pytest.warns(kg.data.InvalidRowsWarning, match="1 of 3 rows.*row 1: empty"):
        data = kg.data.from_smiles(["C", "", "CC"], [1, 2, 3])
    assert (data.num_rows, data.num_graphs) == (3, 2)
    assert data.subset([2, 1]).labels.ravel().tolist() == [3, 2]
    assert data.subset([2, 1]).invalid[0].row == 1
    with pytest.raises(ValueError, match=r"no valid molecule.*limit of 1024"):
        kg.data.from_smiles(["C" * 2000])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"labels": [1]}, r"shape \(2,\)"),
        ({"labels": ["a", "b"]}, "must be numbers"),
        ({"labels": [1, np.inf]}, "row 1"),
        ({"batch_size": 0}, "positive"),
        ({"sample_weight": [1, -1]}, "negative"),
        ({"graphs": [chain(2), kg.data.Graph([1])]}, "graph 1 has 1 integer"),
    ],
)
def test_bad_datasets(arguments, message):
    with pytest.raises(ValueError, match=message):
        GraphDataset(**{"graphs": [chain(2), chain(3)], **arguments})


def test_parts_share_the_schema_of_the_whole():
    data = GraphDataset([kg.data.Graph([category]) for category in range(10)])
    assert {tuple(part.schema["node_schema"]) for part in kg.data.random_split(data)} == {(10,)}
    assert kg.data.from_smiles(MOLECULES).schema["featurizer"]["canonical"]
