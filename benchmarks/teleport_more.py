"""Teleportation on a graph transformer, and what a teleport costs.

python benchmarks/teleport_more.py esol
python benchmarks/teleport_more.py cost    on a machine that is otherwise idle
"""

import json
import time

import common
import numpy as np


def esol_run(split, teleport, epochs=15):
    import keras

    import kerasgraph as kg
    from kerasgraph.runs.recipe import Recipe

    data = kg.data.load("esol")
    rows = json.loads((common.SHARED / "reference/splits/esol.json").read_text())["splits"][split]
    train, test = data.subset(rows["train"]), data.subset(rows["test"])
    keras.utils.set_random_seed(split)
    model = kg.models.GraphRegressor.from_preset("gradformer_small")
    optimizer = Recipe("adamw", epochs=epochs).make_optimizer(len(model.batches(train)))
    optimizer = kg.optimizers.Teleportation(optimizer) if teleport else optimizer
    model.compile(optimizer, "mse", jit_compile=kg.backend.SUPPORTS_XLA)
    model.fit(train, epochs=epochs, verbose=0)
    return {
        name: float(np.sqrt(np.mean((model.predict(part, verbose=0) - part.labels) ** 2)))
        for name, part in (("train", train), ("test", test))
    }


def esol(arguments):
    jobs = [{"split": split, "teleport": t} for t in (False, True) for split in range(3)]
    groups = common.grouped(common.run_all(esol_run, jobs, arguments), "teleport")
    rows = [
        [*key, *(common.spread(runs, name, each=True) for name in ("train", "test"))]
        for key, runs in groups.items()
    ]
    common.print_table(["Teleported", "Training RMSE", "Test RMSE"], rows)


def cost(arguments):
    import keras

    import kerasgraph as kg
    from kerasgraph.surface.batches import read_batches
    from kerasgraph.symmetry.settings import Settings
    from kerasgraph.symmetry.teleporter import Teleporter

    def seconds(function):
        start = time.perf_counter()
        function()
        return time.perf_counter() - start

    rng, rows = np.random.default_rng(0), []
    x, y = rng.standard_normal((256, 784), "float32"), rng.standard_normal((256, 10), "float32")
    for width, depth in [(64, 2), (256, 2), (1024, 2), (256, 8), (256, 32)]:
        hidden = [
            keras.layers.Dense(width, "relu", kernel_initializer="he_normal") for _ in range(depth)
        ]
        model = keras.Sequential([keras.Input((784,)), *hidden, keras.layers.Dense(10)])
        model.compile(keras.optimizers.SGD(1e-6), "mse", jit_compile=kg.backend.SUPPORTS_XLA)
        step = np.median([seconds(lambda m=model: m.train_on_batch(x, y)) for _ in range(9)])
        teleporter, batches = Teleporter(model, Settings()), read_batches(model, x, y, 256)
        first, *later = (seconds(lambda t=teleporter, b=batches: t.run(b, b)) for _ in range(4))
        times = [f"{1e3 * value:.3g}" for value in (step, np.median(later))]
        rows.append([f"{depth} × {width}", f"{model.count_params():,}", *times, f"{first:.1f}"])
    header = ["Hidden layers", "Weights", "Training step, ms", "Teleport, ms", "First teleport, s"]
    common.print_table(header, rows)


if __name__ == "__main__":
    common.run_command(__doc__, esol, cost)
