"""Training speed through `model.fit`, for Adam and each sharpness-aware method.

The methods take turns, one epoch each, so that drift in the machine hits all alike.
Run it on a machine that is otherwise idle.

KERAS_BACKEND=jax python benchmarks/sam_speed.py
"""

import time

import common
import keras
import numpy as np

import kerasgraph as kg
from kerasgraph.runs.recipe import WRAPPERS, Recipe


def main():
    parser = common.parser(__doc__)
    parser.add_argument("--dataset", default="bace")
    parser.add_argument("--preset", default="gradformer_small")
    parser.add_argument("--methods", nargs="+", default=list(WRAPPERS))
    parser.add_argument("--rounds", type=int, default=9)
    arguments = parser.parse_args()

    data, models = kg.data.load(arguments.dataset), {}
    for method in ["adamw", *arguments.methods]:
        keras.utils.set_random_seed(0)
        model = models[method] = kg.models.GraphRegressor.from_preset(arguments.preset)
        recipe = Recipe(method, epochs=arguments.rounds + 1)
        optimizer = recipe.make_optimizer(len(model.batches(data)))
        model.compile(optimizer, "mse", jit_compile=kg.backend.SUPPORTS_XLA)
        model.fit(data, verbose=0)

    seconds, passes = {name: [] for name in models}, {name: [] for name in models}
    for _ in range(arguments.rounds):
        for method, model in models.items():
            start = time.perf_counter()
            history = model.fit(data, verbose=0).history
            seconds[method].append(time.perf_counter() - start)
            passes[method] += history.get("gradient_passes", [1.0])

    def ratio(a, b):
        low, middle, high = np.percentile(np.divide(seconds[a], seconds[b]), [25, 50, 75])
        return f"{middle:.2f} ({low:.2f} to {high:.2f})"

    rows = [
        [
            method,
            f"{np.mean(passes[method]):.2f}",
            f"{data.num_graphs / np.median(seconds[method]):.0f}",
            ratio("adamw", method),
        ]
        for method in models
    ]
    common.print_table(["Method", "Passes a step", "Graphs a second", "Share of AdamW's"], rows)
    if {"sam", "graphsam"} <= set(models):
        print(f"GraphSAM's throughput over SAM's: {ratio('sam', 'graphsam')}")
        print(f"SAM's step over AdamW's: {ratio('sam', 'adamw')}")


if __name__ == "__main__":
    main()
