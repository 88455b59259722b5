"""Turning a batch's plan into arrays."""

import dataclasses
from collections.abc import Sequence

import numpy as np

from kerasgraph.data import structure
from kerasgraph.data.graph import Graph
from kerasgraph.data.packing import BatchPlan


@dataclasses.dataclass(frozen=True)
class InputSpec:
    """What a model reads from a batch.

    Args:
        names: The arrays to build; `None` for all of them.
        random_walk_steps: The width of `random_walk`.
        max_hops: The depth of `path_edges`.
        descriptors: The names of RDKit's descriptors in `descriptors`, if any.
        laplacian_vectors: The width of `laplacian`, if any.

    Example:
        >>> from kerasgraph.data import from_smiles
        >>> (inputs,) = from_smiles(["CCO"]).batches(InputSpec(random_walk_steps=4))[0]
        >>> inputs["random_walk"].shape[2]
        4
    """

    names: frozenset[str] | None = None
    random_walk_steps: int = 20
    max_hops: int = 5
    descriptors: tuple[str, ...] = ()
    laplacian_vectors: int = 0

    def structure_bytes(self, nodes: np.ndarray) -> np.ndarray:
        """What graphs of these sizes keep in memory once they have been collated."""
        sizes = {
            "random_walk": 4 * nodes * self.random_walk_steps,
            "laplacian": 4 * nodes * self.laplacian_vectors,
            "distances": 2 * nodes**2,
            "path_edges": 2 * nodes**2 * self.max_hops,
        }
        wanted = [size for name, size in sizes.items() if self.names is None or name in self.names]
        return sum(wanted, 0 * nodes)


def collate(graphs: Sequence[Graph], plan: BatchPlan, spec: InputSpec) -> dict[str, np.ndarray]:
    """Build one batch's inputs. docs/data.md has the table of names and shapes."""
    rows, nodes, edges, slots = plan.shape
    example = graphs[0]
    layout: dict[str, tuple[tuple[int, ...], np.dtype | type, int]] = {
        "node_features": ((nodes, example.node_features.shape[1]), example.node_features.dtype, 0),
        "padding_mask": ((nodes,), bool, 0),
        "graph_ids": ((nodes,), np.int32, -1),
        "graph_mask": ((slots,), bool, 0),
        "degrees": ((nodes,), np.int32, 0),
        "random_walk": ((nodes, spec.random_walk_steps), np.float32, 0),
        "distances": ((nodes, nodes), np.int32, structure.UNREACHABLE),
        "path_edges": ((nodes, nodes, spec.max_hops), np.int32, -1),
        "edge_index": ((edges, 2), np.int32, 0),
        "edge_mask": ((edges,), bool, 0),
        "typical": ((), bool, plan.typical),
    }
    if spec.laplacian_vectors:
        layout["laplacian"] = ((nodes, spec.laplacian_vectors), np.float32, 0)
    if example.edge_features is not None:
        features = example.edge_features
        layout["edge_features"] = ((edges, features.shape[1]), features.dtype, 0)
    batch = {
        name: np.full((rows, *shape), fill, dtype)
        for name, (shape, dtype, fill) in layout.items()
        if spec.names is None or name in spec.names
    }
    for row, members in enumerate(plan.rows):
        arrays = {name: array[row] for name, array in batch.items()}
        node = edge = 0
        for slot, index in enumerate(members):
            graph = graphs[index]
            _place(graph, arrays, slot, node, edge, spec)
            node += graph.num_nodes
            edge += graph.num_edges
    return batch


def _place(
    graph: Graph, row: dict[str, np.ndarray], slot: int, node: int, edge: int, spec: InputSpec
) -> None:
    nodes, edges = slice(node, node + graph.num_nodes), slice(edge, edge + graph.num_edges)
    row["node_features"][nodes] = graph.node_features
    row["padding_mask"][nodes] = True
    row["graph_ids"][nodes] = slot
    row["graph_mask"][slot] = True
    if "degrees" in row:
        row["degrees"][nodes] = structure.degrees(graph)
    if "random_walk" in row:
        row["random_walk"][nodes] = structure.random_walk(graph, spec.random_walk_steps)
    if "laplacian" in row:
        row["laplacian"][nodes] = structure.laplacian_vectors(graph, spec.laplacian_vectors)
    if "distances" in row:
        row["distances"][nodes, nodes] = structure.shortest_paths(graph)
    if "path_edges" in row:
        paths = structure.path_edges(graph, spec.max_hops)
        row["path_edges"][nodes, nodes] = np.where(paths < 0, -1, paths + np.int32(edge))
    if "edge_index" in row:
        row["edge_index"][edges] = graph.edge_index.T + node
        row["edge_mask"][edges] = True
    if "edge_features" in row:
        row["edge_features"][edges] = graph.edge_features
