"""Teleportation on the paper's 784-16-10-10 MLP, trained on MNIST's 10,000 test digits.

python benchmarks/teleport_mnist.py paper        five optimizers at the paper's learning rates
python benchmarks/teleport_mnist.py tuned        SGD and momentum, each side at its best rate
python benchmarks/teleport_mnist.py generalise   sharpness and curvature teleports

Rates are chosen by the training loss, on seeds that are not reported.
"""

import functools
import time

import common
import numpy as np
from sam_mnist import digits

EVERY, EPOCH = 50, 500  # steps between measurements, and in an epoch
PAPER_RATES = {"sgd": 1e-2, "momentum": 1e-3, "adagrad": 1e-2, "rmsprop": 1e-4, "adam": 1e-4}
GRIDS = {"sgd": (0.06, 0.09, 0.135, 0.2, 0.3), "momentum": (0.006, 0.009, 0.0135, 0.02, 0.03)}
LATER = {"epochs": [1, 3], "max_condition": 4}
VARIANTS = {
    "plain": None,
    "teleported": {},
    "gently teleported": {"max_condition": 4},
    "sharpness lowered": {**LATER, "objective": "lower_sharpness"},
    "moments reset": {**LATER, "ascent_steps": 0, "moments": "reset"},
}
GENERALISING = ("lower_sharpness", "raise_sharpness", "lower_curvature", "raise_curvature")


@functools.cache
def data():
    return [(x.reshape(-1, 784), y) for x, y in digits()[::-1]]


def mean_loss(weights, x, y):
    for kernel in weights[:-1]:
        x = x @ kernel
        x = np.maximum(x, 0.1 * x)
    logits = x @ weights[-1]
    return float(np.mean(np.logaddexp.reduce(logits, 1) - logits[np.arange(len(y)), y]))


def mlp_run(name, rate, teleport, seed, epochs=6, every=EVERY):
    import keras

    import kerasgraph as kg

    keras.utils.set_random_seed(seed)
    model = keras.Sequential([keras.Input((784,))])
    for units in (16, 10, 10):
        if model.layers:
            model.add(keras.layers.LeakyReLU(0.1))
        start = keras.initializers.VarianceScaling(1 / 3, distribution="uniform")  # PyTorch's
        model.add(keras.layers.Dense(units, use_bias=False, kernel_initializer=start))
    optimizer = (
        keras.optimizers.SGD(rate, 0.9) if name == "momentum" else keras.optimizers.get(name)
    )
    optimizer.learning_rate = rate
    if teleport is not None:
        optimizer = kg.optimizers.Teleportation(optimizer, **teleport)
    loss = keras.losses.SparseCategoricalCrossentropy(from_logits=True)
    model.compile(optimizer, loss, jit_compile=kg.backend.SUPPORTS_XLA)
    result, clock = {"losses": [], "seconds": []}, {"start": time.process_time()}

    class Measure(keras.callbacks.Callback):
        def on_train_batch_end(self, batch, logs=None):
            if (batch + 1) % every == 0:
                weights, now = self.model.get_weights(), time.process_time()
                result["seconds"].append(round(now - clock["start"], 3))
                result["losses"].append(mean_loss(weights, *data()[0]))
                clock["start"] += time.process_time() - now  # measuring is not training

    model.fit(*data()[0], batch_size=20, epochs=epochs, callbacks=[Measure()], verbose=0)
    return {
        **result,
        "val": mean_loss(model.get_weights(), *data()[1]),
        "last": float(np.nan_to_num(np.mean(result["losses"][-5:]), nan=np.inf)),
    }


def runs(arguments, name, rate, teleport, seeds=range(5), **options):
    jobs = [{"name": name, "rate": rate, "teleport": teleport, "seed": s, **options} for s in seeds]
    return common.run_all(mlp_run, jobs, arguments)


def smoothed(record):
    """A mean over five measurements, so that one lucky dip reaches nothing."""
    return np.convolve(record["losses"], np.ones(5) / 5, "valid")


def saving(plain, other):
    """By seed, the share of steps saved in first reaching the plain run's last loss."""
    shares = []
    for a, b in zip(plain, other, strict=True):
        first = [np.flatnonzero(smoothed(run) <= smoothed(a)[-1]) for run in (a, b)]
        shares.append(100 * (1 - (first[1][0] + 5) / (first[0][0] + 5)) if len(first[1]) else None)
    return ", ".join("never" if share is None else f"{share:.0f}" for share in shares)


def draw(results, name):
    from matplotlib import pyplot

    size = (3.2 * len(results) + 1, 5.6)
    figure, axes = pyplot.subplots(2, len(results), figsize=size, layout="constrained")
    for column, (title, variants) in zip(axes.T, results.items(), strict=True):
        for label, records in variants.items():
            losses, seconds = (
                np.mean([r[key] for r in records], 0) for key in ("losses", "seconds")
            )
            column[0].semilogy(EVERY * np.arange(1, len(losses) + 1), losses, lw=1, label=label)
            column[1].semilogy(seconds, losses, lw=1)
        column[0].set(title=title, xlabel="Step", ylabel="Training loss")
        column[1].set(xlabel="Processor seconds", ylabel="Training loss", xlim=(0, None))
    axes[0, -1].legend()
    common.save_picture(figure, name)


def report(results, picture):
    rows = [
        [name, label, r[0]["rate"], common.spread(r, "last"), saving(variants["plain"], r)]
        for name, variants in results.items()
        for label, r in variants.items()
    ]
    common.print_table(["Optimizer", "Run", "Rate", "Last loss", "Steps saved by seed, %"], rows)
    draw(results, picture)


def paper(arguments):
    results = {
        name: {v: runs(arguments, name, rate, VARIANTS[v]) for v in ("plain", "teleported")}
        for name, rate in PAPER_RATES.items()
    }
    report(results, "teleport_paper")


def tuned(arguments):
    results = {name: {} for name in GRIDS}
    for name, grid in GRIDS.items():
        for label, teleport in VARIANTS.items():
            if (name, label) == ("sgd", "moments reset"):  # it has none
                continue
            trials = {rate: runs(arguments, name, rate, teleport, (10, 11)) for rate in grid}
            best = min(grid, key=lambda rate, t=trials: np.mean([r["last"] for r in t[rate]]))
            results[name][label] = runs(arguments, name, best, teleport)
    report(results, "teleport_tuned")


def generalise(arguments):
    rows = []
    for objective in (None, *GENERALISING):
        teleport = objective and {"epochs": [20], "objective": objective}
        records = runs(arguments, "sgd", 1e-2, teleport, epochs=40, every=EPOCH)
        rows.append(
            [objective, common.spread(records, "last"), common.spread(records, "val", each=True)]
        )
    common.print_table(["Teleport", "Training loss", "Validation loss"], rows)


if __name__ == "__main__":
    common.run_command(__doc__, paper, tuned, generalise)
