"""What GFSA costs: the filter against the cubic formula, and whole training steps.

The two sides take turns. Run it on a machine that is otherwise idle.

KERAS_BACKEND=jax python benchmarks/gfsa_speed.py filter
KERAS_BACKEND=jax python benchmarks/gfsa_speed.py step
"""

import time

import common
import keras
import numpy as np
from keras import ops

import kerasgraph as kg


def compare(first, second, rounds):
    """Each side's median milliseconds, and the first's time over the second's."""
    seconds = np.empty((rounds + 1, 2))
    for row in seconds:
        for side, function in enumerate((first, second)):
            start = time.perf_counter()
            function()
            row[side] = time.perf_counter() - start
    seconds = seconds[1:]  # the first round compiles
    low, middle, high = np.percentile(seconds[:, 0] / seconds[:, 1], [25, 50, 75])
    times = [f"{1e3 * value:.4g}" for value in np.median(seconds, 0)]
    return [*times, f"{middle:.2f} ({low:.2f} to {high:.2f})"]


def filter_row(batch, heads, tokens, rounds, dim=64, order=4):
    """From `A` and `V` to `H V`, and back to the gradients of both and of the coefficients."""
    layer, rng = kg.layers.GraphFilterAttention(heads, dim, order=order), np.random.default_rng(0)
    layer.build(*[(batch, tokens, heads * dim)] * 2)
    coefficients = [layer.w0, layer.w1, layer.wk]
    weights = ops.softmax(rng.standard_normal((batch, heads, tokens, tokens), "float32"))
    values = ops.array(rng.standard_normal((batch, tokens, heads, dim), "float32"))
    inputs = [keras.Variable(weights), keras.Variable(values), *coefficients]
    layer.wk.assign(np.full(heads, 0.1))

    def cubic(a, v, *w):
        w0, w1, wk = (each[:, None, None] for each in w)
        power = a + (order - 1) * (ops.matmul(a, a) - a)
        return layer.attend(w0 * ops.eye(tokens) + w1 * a + wk * power, v)

    def ours(a, v, *w):
        with keras.StatelessScope(list(zip(coefficients, w, strict=True))):
            return layer.mix(a, v)

    def timed(function):
        def passes(tensors):
            def loss(point):
                return ops.sum(ops.square(function(*point))), ()

            return kg.backend.gradients(loss, inputs, tensors)[0]

        compiled, tensors = kg.backend.jit(passes), [kg.backend.read(v) for v in inputs]
        return lambda: ops.convert_to_numpy(compiled(tensors)[-1])

    sides = timed(cubic), timed(ours)
    np.testing.assert_allclose(sides[0](), sides[1](), rtol=0.02)
    return [f"{tokens} tokens, {heads} heads, batch {batch}", *compare(*sides, rounds)]


def step_row(name, task, x, y, rounds):
    def timed(gfsa):
        model = task.from_preset(name, load_weights=False, preprocessor=None, gfsa=gfsa)
        batch = keras.tree.map_structure(ops.convert_to_tensor, (x, y))
        return lambda: model.train_on_batch(*batch)

    return [f"{name}, batch {len(y)}", *compare(timed(True), timed(False), rounds)]


def main():
    parser = common.parser(__doc__)
    parser.add_argument("command", choices=["filter", "step"])
    parser.add_argument("--rounds", type=int, default=7)
    parser.add_argument("--scale", type=int, default=1, help="multiplies the batch sizes")
    arguments = parser.parse_args()
    rounds, scale = arguments.rounds, arguments.scale
    if arguments.command == "filter":
        rows = [filter_row(8 * scale, 6, 197, 5 * rounds), filter_row(scale, 6, 2048, rounds)]
        common.print_table(["Filter", "Cubic, ms", "Ours, ms", "Speed-up"], rows)
        return
    rng = np.random.default_rng(0)
    images = rng.standard_normal((8 * scale, 224, 224, 3), "float32")
    ids = rng.integers(50_000, size=(scale, 1024), dtype="int32")
    text = {"token_ids": ids, "padding_mask": np.ones_like(ids)}
    labels = np.zeros(len(images), "int32")
    rows = [
        step_row("deit_small_patch16_224", kg.hub.ImageClassifier, images, labels, rounds),
        step_row("gpt2", kg.hub.CausalLM, text, ids, rounds),
    ]
    common.print_table(["Training step", "With GFSA, ms", "Without, ms", "Ratio"], rows)


if __name__ == "__main__":
    main()
