"""Size buckets against packed rows: training speed, compile time and padding.

KERAS_BACKEND=jax python benchmarks/layout.py
"""

import time

import common
import keras
import numpy as np

import kerasgraph as kg
from kerasgraph.data.collate import collate
from kerasgraph.data.packing import BatchPlan, Packing, Shape

LADDERS = {
    "coarse buckets": (32, 64, 128, 256, 512),
    "fine buckets": (16, 24, 32, 40, 48, 64, 96, 128, 256, 512),
}


def bucket_plans(nodes, edges, ladder, batch_size):
    """One graph a row; a batch holds graphs of one bucket, and fewer of the very large."""
    plans, bucket = [], np.searchsorted(ladder, nodes)
    for index in np.unique(bucket):
        members, length = np.flatnonzero(bucket == index), ladder[index]
        rows = min(batch_size, len(members), batch_size * 128**2 // length**2)
        shape = Shape(rows, length, int(edges[members].max()), 1)
        for start in range(0, len(members), rows):
            plans.append(BatchPlan(shape, list(members[start : start + rows, None]), True))
    return plans


def measure(graphs, plans, layers):
    model = kg.models.GraphRegressor.from_preset("gradformer_small", num_layers=layers)
    model.compile(keras.optimizers.AdamW(), "mse", jit_compile=True)
    batches = [
        (collate(graphs, plan, model.batch_spec), np.zeros(plan.shape.rows * plan.shape.graphs))
        for plan in plans
    ]
    seconds = []
    for _ in range(4):
        start = time.perf_counter()
        for x, y in batches:
            model.train_on_batch(x, y)
        seconds.append(time.perf_counter() - start)
    epoch = np.median(seconds[1:])
    return epoch, seconds[0] - epoch


def main():
    parser = common.parser(__doc__)
    parser.add_argument("--datasets", nargs="+", default=["esol", "lipophilicity", "sider"])
    parser.add_argument("--layers", type=int, default=3)
    arguments = parser.parse_args()
    print("| Dataset | Layout | Shapes | Padding | Compile, s | Graphs a second | 60 epochs, s |")
    for name in arguments.datasets:
        graphs = [graph for graph in kg.data.load(name).graphs if graph]
        nodes = np.array([graph.num_nodes for graph in graphs])
        edges = np.array([graph.num_edges for graph in graphs])
        layouts = {"packed": Packing(nodes, edges, 32).plan(np.random.default_rng(0), True)}
        layouts |= {key: bucket_plans(nodes, edges, ladder, 32) for key, ladder in LADDERS.items()}
        for layout, plans in layouts.items():
            epoch, compiling = measure(graphs, plans, arguments.layers)
            padding = 1 - nodes.sum() / sum(plan.shape.rows * plan.shape.nodes for plan in plans)
            print(
                f"| {name} | {layout} | {len({plan.shape for plan in plans})} | {padding:.0%} "
                f"| {compiling:.0f} | {len(graphs) / epoch:.0f} | {compiling + 60 * epoch:.0f} |",
                flush=True,
            )


if __name__ == "__main__":
    main()
