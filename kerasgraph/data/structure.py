"""Structural encodings of a graph. The costly ones are kept on the graph once computed."""

import functools
from collections.abc import Callable

import numpy as np

from kerasgraph.data.graph import Graph

UNREACHABLE = 510
"""The distance between nodes that no path joins, as in Graphormer and Gradformer."""

_SMALL = 64  # up to this many nodes, Floyd-Warshall is done before SciPy has checked its input


def _cached(compute: Callable[..., np.ndarray]) -> Callable[..., np.ndarray]:
    @functools.wraps(compute)
    def lookup(graph: Graph, *args: int) -> np.ndarray:
        key = (compute.__name__, *args)
        if (result := graph.cache.get(key)) is None:
            result = graph.cache[key] = compute(graph, *args)
            result.flags.writeable = False
        return result

    return lookup


def degrees(graph: Graph) -> np.ndarray:
    """The number of edges at each node, `(nodes,)`.

    Example:
        >>> degrees(Graph([0, 0, 0], [[0, 1], [1, 2]])).tolist()
        [1, 2, 1]
    """
    return np.bincount(graph.edge_index[0], minlength=graph.num_nodes)


@_cached
def shortest_paths(graph: Graph) -> np.ndarray:
    """Hop counts, `(nodes, nodes)`: at most `UNREACHABLE - 1` where there is a path.

    Example:
        >>> shortest_paths(Graph([0, 0, 0], [[0, 1], [1, 2]]))[0].tolist()
        [0, 1, 2]
    """
    size = graph.num_nodes
    if size <= _SMALL:
        hops = _direct_hops(graph)
        for via in _inner_nodes(graph):
            np.minimum(hops, hops[:, via, None] + hops[via], out=hops)
        return np.where(hops < size, hops, np.int16(UNREACHABLE))
    from scipy.sparse import csgraph, csr_array

    adjacency = csr_array((np.ones(graph.num_edges), tuple(graph.edge_index)), shape=(size, size))
    hops = csgraph.dijkstra(adjacency, unweighted=True)
    return np.where(np.isinf(hops), UNREACHABLE, np.minimum(hops, UNREACHABLE - 1)).astype(np.int16)


def _direct_hops(graph: Graph) -> np.ndarray:
    hops = np.full((graph.num_nodes,) * 2, 2 * graph.num_nodes, np.int16)
    hops[tuple(graph.edge_index)] = 1
    np.fill_diagonal(hops, 0)
    return hops


def _inner_nodes(graph: Graph) -> list[int]:
    """Those that a shortest path can pass through."""
    nodes: list[int] = np.flatnonzero(degrees(graph) > 1).tolist()
    return nodes


def _first_edges(graph: Graph) -> np.ndarray:
    """The first edge of the path from i to j, or -1.

    This is Floyd-Warshall, with intermediates in ascending order and only strict
    improvements kept. Graphormer's checkpoints depend on that choice among tied
    paths, which SciPy's routines do not promise.
    """
    hops = _direct_hops(graph)
    first = np.full(hops.shape, -1, np.int16 if graph.num_edges < 2**15 - 1 else np.int32)
    first[tuple(graph.edge_index)] = np.arange(graph.num_edges)
    np.fill_diagonal(first, -1)
    for via in _inner_nodes(graph):
        detour = hops[:, via, None] + hops[via]
        np.copyto(first, first[:, via, None], where=detour < hops)
        np.minimum(hops, detour, out=hops)
    return first


@_cached
def path_edges(graph: Graph, max_hops: int) -> np.ndarray:
    """The first `max_hops` edges of each shortest path, `(nodes, nodes, max_hops)`.

    Entries are columns of `graph.edge_index`, and -1 past the end of a path.

    Example:
        >>> path_edges(Graph([0, 0, 0], [[0, 1], [1, 2]]), 3)[0, 2].tolist()
        [0, 2, -1]
    """
    first = _first_edges(graph)
    size = graph.num_nodes
    goal = np.arange(size)
    here = np.broadcast_to(goal[:, None], (size, size))
    arrives_at = np.append(graph.edge_index[1], 0)
    paths = np.empty((size, size, max_hops), first.dtype)
    for hop in range(max_hops):
        edge = paths[..., hop] = first[here, goal]
        here = np.where(edge < 0, goal, arrives_at[edge])
    return paths


@_cached
def random_walk(graph: Graph, steps: int) -> np.ndarray:
    """The chance that a random walk is back after 1 to `steps` steps, `(nodes, steps)`.

    Example:
        >>> random_walk(Graph([0, 0, 0], [[0, 1], [1, 2]]), 2).tolist()
        [[0.0, 0.5], [0.0, 1.0], [0.0, 0.5]]
    """
    # D^-1 A is similar to this symmetric matrix, so their powers share a diagonal.
    values, vectors = np.linalg.eigh(_normalised_adjacency(graph))
    returns = vectors**2 @ values[:, None] ** np.arange(1, steps + 1)
    return np.abs(returns.round(12)).astype(np.float32)


@_cached
def laplacian_vectors(graph: Graph, count: int) -> np.ndarray:
    """The normalised Laplacian's smoothest eigenvectors after the first, `(nodes, count)`.

    A graph with too few nodes has zeros for the rest. Each vector's largest entry is positive.
    Where eigenvalues or entries tie, the result depends on the order of the nodes.

    Example:
        >>> laplacian_vectors(Graph([0, 0, 0], [[0, 1], [1, 2]]), 4).shape
        (3, 4)
    """
    vectors = np.linalg.eigh(-_normalised_adjacency(graph))[1][:, 1 : count + 1]
    largest = np.take_along_axis(vectors, np.abs(vectors).argmax(0)[None], 0)
    padded = np.pad(vectors * np.sign(largest), ((0, 0), (0, count - vectors.shape[1])))
    return padded.astype(np.float32)


def _normalised_adjacency(graph: Graph) -> np.ndarray:
    source, target = graph.edge_index
    degree = degrees(graph)
    matrix = np.zeros((graph.num_nodes, graph.num_nodes))
    matrix[source, target] = 1 / np.sqrt(degree[source] * degree[target])
    return matrix
