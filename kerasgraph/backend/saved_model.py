"""A graph model as a TensorFlow SavedModel. Import this on the TensorFlow backend alone.

Where kerasgraph is absent, nothing can compute a batch's structure on the host. So `one_graph`
does inside the SavedModel what `data/structure.py` and `data/collate.py` do in NumPy.
"""

from collections.abc import Mapping
from typing import Any

import keras
import tensorflow as tf

_GIVEN = ("node_features", "edge_index", "edge_features", "descriptors")


def write(model: keras.Model, inputs: Mapping[str, Any], path: str, unreachable: int) -> None:
    """`serve` takes a packed batch of the `inputs`, and `serve_graph` one graph's arrays."""
    packed = {name: tf.TensorSpec(x.shape, x.dtype, name) for name, x in inputs.items()}
    single = {name: tf.TensorSpec(x.shape[1:], x.dtype, name) for name, x in inputs.items()}
    single = {name: single[name] for name in _GIVEN if name in single}
    single["edge_index"] = tf.TensorSpec((2, None), "int32", "edge_index")
    if "descriptors" in single:
        single["descriptors"] = tf.TensorSpec(inputs["descriptors"].shape[2:], name="descriptors")

    def serve(batch: dict[str, Any]) -> Any:
        return model(batch, training=False)

    def serve_graph(graph: dict[str, Any]) -> Any:
        arrays = one_graph(graph, packed, unreachable)
        return serve(
            {k: tf.ensure_shape(arrays[k][None], spec.shape) for k, spec in packed.items()}
        )

    archive = keras.export.ExportArchive()
    archive.track(model)
    archive.add_endpoint("serve", serve, [packed])
    archive.add_endpoint("serve_graph", serve_graph, [single])
    archive.write_out(path, verbose=False)


def one_graph(graph: dict[str, Any], specs: dict[str, Any], unreachable: int) -> dict[str, Any]:
    """One row of a batch, which holds the graph and one edge of padding."""
    size, listed = tf.shape(graph["node_features"])[0], tf.transpose(graph["edge_index"])
    numbers = tf.tensor_scatter_nd_max(
        tf.fill((size, size), -1), listed, tf.range(tf.shape(listed)[0])
    )
    numbers = tf.maximum(numbers, tf.transpose(numbers))
    linked = numbers >= 0
    edges = tf.cast(tf.where(linked), "int32")
    count, degrees = tf.shape(edges)[0], tf.reduce_sum(tf.cast(linked, "int32"), 1)
    row = {
        "node_features": graph["node_features"],
        "padding_mask": tf.ones((size,), "bool"),
        "graph_ids": tf.zeros((size,), "int32"),
        "graph_mask": tf.ones((1,), "bool"),
        "typical": tf.constant(False),
        "degrees": degrees,
        "edge_index": tf.pad(edges, ((0, 1), (0, 0))),
        "edge_mask": tf.range(count + 1) < count,
    }
    if "edge_features" in specs:
        features = tf.gather(graph["edge_features"], tf.gather_nd(numbers, edges))
        row["edge_features"] = tf.pad(features, ((0, 1), (0, 0)))
    if "descriptors" in specs:
        row["descriptors"] = graph["descriptors"][None]
    if "distances" in specs:
        hops, first = _floyd_warshall(edges, size)
        row["distances"] = tf.where(hops < size, tf.minimum(hops, unreachable - 1), unreachable)
    if "path_edges" in specs:
        row["path_edges"] = _paths(first, row["edge_index"][:, 1], specs["path_edges"].shape[-1])
    if "random_walk" in specs or "laplacian" in specs:
        scale = tf.math.rsqrt(tf.cast(tf.maximum(degrees, 1), "float64"))
        values, vectors = tf.linalg.eigh(-tf.cast(linked, "float64") * scale * scale[:, None])
    if "random_walk" in specs:
        powers = tf.math.cumprod(tf.tile(-values[:, None], (1, specs["random_walk"].shape[-1])), 1)
        row["random_walk"] = tf.cast(tf.abs(vectors**2 @ powers), "float32")
    if "laplacian" in specs:
        width = specs["laplacian"].shape[-1]
        vectors = tf.pad(vectors, ((0, 0), (0, width)))[:, 1 : width + 1]
        largest = tf.gather(tf.transpose(vectors), tf.argmax(tf.abs(vectors)), batch_dims=1)
        row["laplacian"] = tf.cast(vectors * tf.sign(largest), "float32")
    return row


def _floyd_warshall(edges: Any, size: Any) -> tuple[Any, Any]:
    """The hops between each pair, `size` or more without a path, and the path's first edge."""
    first = tf.tensor_scatter_nd_update(
        tf.fill((size, size), -1), edges, tf.range(tf.shape(edges)[0])
    )
    itself = tf.eye(size, dtype="bool")
    hops, first = tf.where(itself, 0, tf.where(first < 0, 2 * size, 1)), tf.where(itself, -1, first)

    def through(via: Any, hops: Any, first: Any) -> Any:
        detour = hops[:, via, None] + hops[via]
        return (
            via + 1,
            tf.minimum(hops, detour),
            tf.where(detour < hops, first[:, via, None], first),
        )

    _, hops, first = tf.while_loop(lambda via, *_: via < size, through, (0, hops, first))
    return hops, first


def _paths(first: Any, arrives_at: Any, max_hops: int) -> Any:
    here, goal = tf.meshgrid(*[tf.range(tf.shape(first)[0])] * 2, indexing="ij")
    paths = []
    for _ in range(max_hops):
        paths.append(tf.gather_nd(first, tf.stack([here, goal], -1)))
        here = tf.where(paths[-1] < 0, goal, tf.gather(arrives_at, tf.maximum(paths[-1], 0)))
    return tf.stack(paths, -1)
