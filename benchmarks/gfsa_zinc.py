"""Graphormer slim on ZINC, with and without GFSA, for the same processor time.

KERAS_BACKEND=jax python benchmarks/gfsa_zinc.py --workers 2
"""

import math
import sys
import time

import common
import numpy as np


def zinc_run(preset, changes, minutes, clock="process_time", seed=0):
    import keras

    import kerasgraph as kg

    train, val, test = (
        kg.data.read_csv(common.SHARED / f"data/zinc/{part}.csv", "smiles", ["y"])
        for part in ("train", "val", "test")
    )
    keras.utils.set_random_seed(seed)
    model = kg.models.GraphRegressor.from_preset(preset, **changes)
    optimizer = keras.optimizers.AdamW(1e-6, weight_decay=0.01, global_clipnorm=5.0)
    model.compile(optimizer, "mae", jit_compile=kg.backend.SUPPORTS_XLA)
    now = getattr(time, clock)
    start, best = now(), {"val": math.inf}

    class Budget(keras.callbacks.Callback):
        """Warms the rate up and lets it decay by the share of the time that is used."""

        def on_train_batch_end(self, batch, logs=None):
            if batch % 10 == 0:
                used = (now() - start) / (60 * minutes)
                rate = 1e-3 * max(0.0, min(used / 0.1, (1 - used) / 0.9))
                self.model.optimizer.learning_rate = rate
                self.model.stop_training = used >= 1

        def on_epoch_end(self, epoch, logs=None):
            print(
                f"{changes} epoch {epoch + 1}, {now() - start:.0f} s: "
                f"training {logs['loss']:.3f}, validation {logs['val_loss']:.3f}",
                file=sys.stderr,
            )
            if logs["val_loss"] < best["val"]:
                best.update(val=logs["val_loss"], weights=self.model.get_weights())

    model.fit(train, validation_data=val, epochs=10_000, callbacks=[Budget()], verbose=0)
    model.set_weights(best["weights"])
    return {
        "val": best["val"],
        "test": float(np.abs(model.predict(test, verbose=0) - test.labels).mean()),
        "epochs": int(optimizer.iterations.numpy()) / len(model.batches(train)),
    }


if __name__ == "__main__":
    parser = common.parser(__doc__)
    parser.add_argument("--minutes", type=float, default=20, help="of one core, for each run")
    arguments = parser.parse_args()
    job = {"preset": "graphormer_slim", "minutes": arguments.minutes}
    jobs = [{**job, "changes": {"gfsa": gfsa}} for gfsa in (False, True)]
    rows = [
        [run["changes"]["gfsa"], f"{run['epochs']:.1f}", f"{run['val']:.3f}", f"{run['test']:.3f}"]
        for run in common.run_all(zinc_run, jobs, arguments)
    ]
    common.print_table(["GFSA", "Epochs", "Validation MAE", "Test MAE"], rows)
