import itertools

import numpy as np
from helpers import assert_close, softmax, to_numpy
from hypothesis import given
from hypothesis import strategies as st
from keras import ops
from node_helpers import communities

import kerasgraph as kg
from kerasgraph.search import curriculum
from kerasgraph.search.pruning import highest


@given(st.lists(st.integers(1, 4), min_size=1, max_size=3), st.integers(1, 5), st.integers(0, 99))
def test_the_likeliest_architectures_against_listing_all(sizes, count, seed):
    rng = np.random.default_rng(seed)
    mixtures = [softmax(rng.normal(size=size)).astype("float32") for size in sizes]
    ranked = sorted(
        itertools.product(*map(range, sizes)),
        key=lambda picks: -np.prod([p[n] for p, n in zip(mixtures, picks, strict=True)]),
    )
    found = to_numpy(curriculum.likeliest([ops.array(p) for p in mixtures], count))
    assert [tuple(hot.argmax() for hot in layers) for layers in found] == ranked[:count]


def test_node_weights_against_loops():
    graph, rng = communities(15), np.random.default_rng(0)
    z, spread = softmax(rng.normal(size=(15, 3))), rng.random(graph.num_edges)
    labels, difficulty = z.argmax(1), np.zeros(15)
    for i in range(15):
        mine = [(e, sum(pair) - i) for e, pair in enumerate(graph.edges.tolist()) if i in pair]
        for e, j in mine:
            differing = np.mean([labels[k] != labels[i] for _, k in mine])
            cosine = z[i] @ z[j] / np.linalg.norm(z[i]) / np.linalg.norm(z[j])
            edge = spread[e] / (spread[e] + spread.mean()) + 0.7 * (cosine + 2 * differing)
            difficulty[i] += edge / len(mine)
    edges = kg.search.Edges.undirected(ops.array(graph.edges), ops.ones((graph.num_edges,)), 15)
    tensors = ops.array(z, "float32"), ops.array(labels, "int32"), ops.array(spread, "float32")
    assert_close(curriculum.node_weights(*tensors, edges, 2.0, 0.7), softmax(difficulty))


def test_the_step_is_bounded_where_architectures_agree_or_see_nothing():
    gradients = [ops.array([3e-6, 1.0, 0.0, -1.0]), ops.array([1e-6, 1.0, 0.0, 1.0])]
    step, spread = curriculum.combine(gradients)
    assert_close([step, spread], [np.array([2, 3, 0, 0]), np.array([1e-6, 0, 0, 1])])


def test_mask_entropy():
    p = np.array([0.5, 0.1, 0.999])
    expected = -np.mean(p * np.log(p) + (1 - p) * np.log(1 - p))
    assert_close(curriculum.mask_entropy(ops.array(np.log(p / (1 - p)), "float32")), expected)


@given(st.lists(st.integers(0, 3), min_size=1, max_size=50), st.integers(0, 99))
def test_binarising_removes_the_lowest_and_no_more_than_needed(scores, percent):
    scores = np.array(scores)
    kept = highest(scores, percent / 100)
    assert (~kept).sum() == -(-percent * len(scores) // 100)
    assert scores[~kept].max(initial=0) <= scores[kept].min(initial=3)
