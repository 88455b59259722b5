import contextlib
import functools
import http.server
import os
import subprocess
import sys
import threading
from pathlib import Path

import keras
import numpy as np
from hypothesis import strategies as st

import kerasgraph as kg

ROOT = Path(__file__).parent.parent
SHARED = ROOT.parent / "shared"
BACKEND = keras.backend.backend()
JIT = BACKEND != "torch"

MOLECULES = [
    "CCO",
    "c1ccccc1O",
    "C",
    "[Na+].[Cl-]",
    "CC(=O)Oc1ccccc1C(=O)O",
    "Cn1cnc2c1c(=O)n(C)c(=O)n2C",
    "C[C@H](N)C(=O)O",
    "F/C=C/F",
    "C1CC2CCC1C2",
    "CC#N",
    "c1ccc2ccccc2c1",
    "OCC1OC(O)C(O)C(O)C1O",
]
TINY = {"num_layers": 1, "hidden_dim": 16, "num_heads": 2, "intermediate_dim": 16}
SMALL_PRESETS = ["graphormer_small", "gradformer_small"]


def to_numpy(x):
    return keras.tree.map_structure(keras.ops.convert_to_numpy, x)


def assert_close(actual, expected, tol=1e-5):
    actual, expected = keras.tree.flatten(actual), keras.tree.flatten(expected)
    assert len(actual) == len(expected)
    for a, b in zip(actual, expected, strict=True):
        np.testing.assert_allclose(to_numpy(a), to_numpy(b), rtol=tol, atol=tol)


def randomize(layer, scale=0.3, seed=0):
    """Move the weights off their initial values, at which many mistakes have no effect."""
    rng = np.random.default_rng(seed)
    for weight in layer.trainable_weights:
        weight.assign(weight.numpy() + scale * rng.normal(size=weight.shape))
    return layer


def weight_gradients(layer, function):
    """The gradient of the scalar `function()` for each trainable weight of `layer`."""
    variables = layer.trainable_variables

    def at(values):
        with keras.StatelessScope(list(zip(variables, values, strict=True))):
            return function(), None

    return kg.backend.gradients(at, variables, [kg.backend.read(v) for v in variables])[0]


def softmax(x):
    weights = np.exp(x - x.max(-1, keepdims=True))
    return weights / weights.sum(-1, keepdims=True)


@st.composite
def graphs(draw, max_nodes=12):
    size = draw(st.integers(1, max_nodes))
    node = st.integers(0, size - 1)
    edges = draw(st.lists(st.tuples(node, node), max_size=2 * size))
    return kg.data.Graph(np.zeros(size, int), np.array(edges, int).T)


def chain(size, value=1.0):
    return kg.data.Graph(np.full((size, 1), value), [range(size - 1), range(1, size)])


def run_python(code, *args, **env):
    result = subprocess.run(
        [sys.executable, "-c", code, *map(str, args)],
        env={**os.environ, "KERAS_BACKEND": BACKEND, **env},
        capture_output=True,
        text=True,
    )
    assert result.returncode == 0, result.stderr[-3000:]
    return result.stdout


@contextlib.contextmanager
def serve(handler, **options):
    """Run an HTTP handler on loopback, and yield its address."""
    server = http.server.ThreadingHTTPServer(
        ("127.0.0.1", 0), functools.partial(handler, **options)
    )
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    try:
        yield f"http://127.0.0.1:{server.server_port}"
    finally:
        server.shutdown()
        server.server_close()


def _method(name, **defaults):
    return lambda inner, **options: getattr(kg.optimizers, name)(inner, **{**defaults, **options})


# Settings under which a few steps reach every branch of each method.
METHODS = {
    "sam": _method("SAM"),
    "asam": _method("SAM", adaptive=True),
    "graphsam": _method("GraphSAM", beta=0.9),
    "looksam": _method("LookSAM", k=2),
    "aesam": _method("AESAM", total_steps=8),
    "randomsam": _method("RandomSAM", seed=1),
    "vasso": _method("VaSSO", theta=0.4),
}


def on_steps(function):
    """A callback that calls `function(logs)` after each training step."""

    class Each(keras.callbacks.Callback):
        def on_train_batch_end(self, batch, logs=None):
            assert self.model is not None  # on JAX, reading it brings the variables up to date
            function(logs)

    return Each()


def optimizer_state(optimizer):
    return [variable.numpy().copy() for variable in optimizer.variables]
