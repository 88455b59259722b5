"""What GASSIP costs, and what pruning saves. Run it on a machine that is otherwise idle.

KERAS_BACKEND=jax python benchmarks/gassip_speed.py cora      `kerasgraph search`, then inference
KERAS_BACKEND=jax python benchmarks/gassip_speed.py scaling   up to the size of ogbn-arxiv
"""

import concurrent.futures
import json
import multiprocessing
import resource
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import common
import numpy as np

ARXIV = {"nodes": 169_000, "edges": 1_200_000, "features": 128, "classes": 40}


def cora(arguments):
    import keras
    from gfsa_speed import compare

    import kerasgraph as kg

    with tempfile.TemporaryDirectory() as folder:
        start = time.perf_counter()
        command = [sys.executable, "-m", "kerasgraph", "search", "cora", "--out", folder]
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
        print(f"The whole command: {time.perf_counter() - start:.0f} s")
        print(metrics := json.loads(Path(folder, "metrics.json").read_text()))
        shutil.copy(Path(folder, "report.png"), common.IMAGES / "gassip_report.png")
        graph = kg.data.load("cora")
        search = kg.load_model(Path(folder, "search.keras"))

    def timed(model, graph):
        inputs = keras.tree.map_structure(keras.ops.convert_to_tensor, model.inputs_of(graph))
        model.jit_compile = kg.backend.SUPPORTS_XLA
        return lambda: model.predict_on_batch(inputs)

    def fixed(operations, graph, share):
        kept = np.random.default_rng(0).random(graph.num_edges) >= share / 5
        model = kg.search.NodeClassifier(operations, round(64 * (1 - share)))
        model.adapt(graph)
        return timed(model, graph.with_edges(graph.edges[kept]))

    found = (timed(*search.derive(graph, x, x, metrics["rank"])) for x in (0, None))
    rows = [["cora", ", ".join(metrics["architecture"]), *compare(*found, 300)]]
    for name, other, rounds in (("cora", graph, 300), ("arxiv's size", synthetic(1), 9)):
        for operations in (["gcn", "gcn"], ["sage", "sage"]):  # half the width, 90% of the edges
            sides = (fixed(operations, other, share) for share in (0, 0.5))
            rows.append([name, ", ".join(operations), *compare(*sides, rounds)])
    common.print_table(["Graph", "Layers", "Unpruned, ms", "Pruned, ms", "Speed-up"], rows)


def synthetic(share):
    import kerasgraph as kg

    rng, nodes = np.random.default_rng(0), int(share * ARXIV["nodes"])
    return kg.data.NodeGraph(
        rng.standard_normal((nodes, ARXIV["features"]), "float32"),
        rng.integers(nodes, size=(int(share * ARXIV["edges"]), 2)),
        rng.integers(ARXIV["classes"], size=nodes),
    ).with_random_split()


def scaled_search(share):
    import keras

    import kerasgraph as kg

    graph, ends = synthetic(share), []
    clock = keras.callbacks.LambdaCallback(on_epoch_end=lambda *_: ends.append(time.perf_counter()))
    kg.search.GASSIP(warmup=0).fit(graph, epochs=3, callbacks=[clock], verbose=0)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9
    return [
        f"{graph.num_nodes:,}",
        f"{graph.num_edges:,}",
        f"{np.diff(ends).mean():.1f}",
        f"{peak:.1f}",
    ]


def scaling(arguments):
    context = multiprocessing.get_context("spawn")
    with concurrent.futures.ProcessPoolExecutor(1, context, max_tasks_per_child=1) as pool:
        rows = list(pool.map(scaled_search, (0.25, 0.5, 1)))
    common.print_table(["Nodes", "Edges", "Seconds an epoch", "Peak memory, GB"], rows)


if __name__ == "__main__":
    common.run_command(__doc__, cora, scaling)
