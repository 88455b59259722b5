"""Adam and the SAM family, each at its defaults, on a small CNN.

It trains on 5,000 MNIST digits and tests on the 10,000 test digits.

python benchmarks/sam_mnist.py
"""

import gzip

import common
import numpy as np


def digits():
    folder = common.SHARED / "data/images/mnist"
    table = np.loadtxt(folder / "mnist_5k.csv.gz", delimiter=",")
    images, labels = (
        np.frombuffer(gzip.decompress((folder / name).read_bytes()), np.uint8, offset=offset)
        for name, offset in (("t10k-images-idx3-ubyte.gz", 16), ("t10k-labels-idx1-ubyte.gz", 8))
    )
    return [
        (x.reshape(-1, 28, 28, 1).astype("float32") / 255, y.astype("int32"))
        for x, y in ((table[:, :-1], table[:, -1]), (images, labels))
    ]


def mnist_run(method, seed, epochs):
    import keras

    import kerasgraph as kg
    from kerasgraph.runs.recipe import WRAPPERS, Recipe

    (x, y), test = digits()
    keras.utils.set_random_seed(seed)
    model = keras.Sequential(
        [
            keras.Input((28, 28, 1)),
            keras.layers.Conv2D(16, 5, strides=2, activation="relu"),
            keras.layers.Conv2D(32, 3, strides=2, activation="relu"),
            keras.layers.Flatten(),
            keras.layers.Dense(64, activation="relu"),
            keras.layers.Dense(10),
        ]
    )
    optimizer = Recipe("adamw", learning_rate=3e-3, epochs=epochs).make_optimizer(len(x) // 50)
    if method != "adamw":
        options = {"total_steps": epochs * len(x) // 50} if method == "aesam" else {}
        optimizer = WRAPPERS[method](optimizer, **options)
    loss = keras.losses.SparseCategoricalCrossentropy(from_logits=True)
    model.compile(optimizer, loss, metrics=["accuracy"], jit_compile=kg.backend.SUPPORTS_XLA)
    history = model.fit(x, y, batch_size=50, epochs=epochs, verbose=0).history
    test_loss, accuracy = model.evaluate(*test, batch_size=500, verbose=0)
    return {
        "accuracy": 100 * accuracy,
        "loss": test_loss,
        "sharpness": kg.analysis.sharpness(model, x, y, rho=0.05, batch_size=500),
        "passes": float(np.mean(history.get("gradient_passes", 1.0))),
    }


if __name__ == "__main__":
    jobs = [
        {"method": method, "seed": seed, "epochs": 15}
        for method in common.SAM_METHODS
        for seed in range(3)
    ]
    records = common.run_all(mnist_run, jobs, common.parser(__doc__).parse_args())
    rows = [
        [
            method,
            common.spread(runs, "accuracy", 2, each=True),
            common.spread(runs, "loss"),
            common.spread(runs, "sharpness", 4),
            f"{np.mean([run['passes'] for run in runs]):.2f}",
        ]
        for (method,), runs in common.grouped(records, "method").items()
    ]
    common.print_table(["Method", "Test accuracy, %", "Test loss", "Sharpness", "Passes"], rows)
