import itertools

import networkx as nx
import numpy as np
import pytest
from helpers import chain, graphs
from hypothesis import given

import kerasgraph as kg
from kerasgraph.data import Graph


def as_networkx(graph):
    other = nx.empty_graph(graph.num_nodes)
    other.add_edges_from(graph.edge_index.T.tolist())
    return other


def test_edges_in_one_direction_or_both_give_one_graph():
    once = Graph([0, 1, 2], [[0, 1], [1, 2]], [5, 6])
    twice = Graph([0, 1, 2], [[0, 1, 1, 2, 0], [1, 0, 2, 1, 1]], [5, 5, 6, 6, 5])
    for graph in (once, twice):
        assert graph.edge_index.tolist() == [[0, 1, 1, 2], [1, 0, 2, 1]]
        assert graph.edge_features.ravel().tolist() == [5, 5, 6, 6]


def test_a_self_loop_is_kept_once():
    assert Graph([0, 0], [[0, 0], [0, 1]]).edge_index.tolist() == [[0, 0, 1], [0, 1, 0]]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((np.zeros((0, 1)),), "at least one node"),
        ((np.zeros(1025),), "1025 nodes, over the limit of 1024"),
        (([[0.0, np.nan]],), r"node_features\[0, 1\] is nan"),
        (([-1],), "categories"),
        ((["a"],), "must be numbers"),
        (([0, 0], [[0], [2]]), "Edge 0 joins nodes 0 and 2"),
        (([0, 0], [[0, 1], [0, 1], [1, 0]]), "transpose"),
        (([0, 0], [[0], [1]], [1, 2]), "2 rows"),
        (([0, 0], [[0, 1], [1, 0]], [1, 2]), "different features"),
    ],
)
def test_bad_graphs(arguments, message):
    with pytest.raises(ValueError, match=message):
        Graph(*arguments)


@given(graphs())
def test_distances_equal_networkx(graph):
    expected = nx.floyd_warshall_numpy(as_networkx(graph))
    expected[np.isinf(expected)] = kg.data.UNREACHABLE
    np.testing.assert_array_equal(kg.data.shortest_paths(graph), expected)


def test_a_long_path_is_not_taken_for_unreachable():
    assert kg.data.shortest_paths(chain(600))[0, -1] == kg.data.UNREACHABLE - 1


@given(graphs())
def test_paths_are_shortest_and_break_ties_as_floyd_warshall(graph):
    paths, other = kg.data.path_edges(graph, 4), as_networkx(graph)
    for i, j in np.ndindex(graph.num_nodes, graph.num_nodes):
        route = [i]
        if nx.has_path(other, i, j):
            # Ascending intermediates with strict improvement keep the lowest-numbered ones.
            route = min(nx.all_shortest_paths(other, i, j), key=lambda p: sorted(p[1:-1])[::-1])
        hops = [tuple(graph.edge_index[:, edge]) for edge in paths[i, j] if edge >= 0]
        assert hops == list(itertools.pairwise(route))[:4]


@given(graphs())
def test_random_walk_equals_matrix_powers(graph):
    adjacency = nx.to_numpy_array(as_networkx(graph))
    np.testing.assert_array_equal(kg.data.degrees(graph), adjacency.sum(1))
    step = adjacency / np.maximum(adjacency.sum(1, keepdims=True), 1)
    expected = np.stack([np.linalg.matrix_power(step, k).diagonal() for k in range(1, 9)], 1)
    np.testing.assert_allclose(kg.data.random_walk(graph, 8), expected, atol=1e-6)
