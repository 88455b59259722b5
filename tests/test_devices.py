"""A batch splits along its first axis: two devices, or two processes, train as one does."""

import concurrent.futures
import functools
import importlib.util
import json
import socket

import numpy as np
import pytest
from helpers import assert_close, run_python

pytestmark = pytest.mark.full

TRAIN = """
import contextlib, json, sys, keras, numpy as np
scope, layout = contextlib.nullcontext(), sys.argv[1]
if keras.backend.backend() == "tensorflow":
    import tensorflow as tf
    cpu = tf.config.list_physical_devices("CPU")[0]
    tf.config.set_logical_device_configuration(cpu, [tf.config.LogicalDeviceConfiguration()] * 2)
    if layout == "devices":
        scope = tf.distribute.MirroredStrategy(["CPU:0", "CPU:1"]).scope()
elif layout == "processes":
    keras.distribution.initialize(sys.argv[2], 2, int(sys.argv[3]))
    keras.distribution.set_distribution(keras.distribution.DataParallel(auto_shard_dataset=False))
elif layout == "devices":
    keras.distribution.set_distribution(keras.distribution.DataParallel())
import kerasgraph as kg

smiles = ["C" * n + tail for n in range(1, 14) for tail in ("O", "C#N")]
data, results = kg.data.from_smiles(smiles, np.sin(range(26)), batch_size=13), {}
cases = {
    "sam": ("graphormer_small", {}, lambda inner: kg.optimizers.SAM(inner, 0.2)),
    "graphsam": ("gradformer_small", {"norm": "batch"}, lambda i: kg.optimizers.GraphSAM(i, 0.2)),
    "teleport": ("gradformer_small", {}, lambda i: kg.optimizers.Teleportation(i, steps=[1])),
}
with scope:
    for name, (preset, options, wrap) in cases.items():
        keras.utils.set_random_seed(0)
        model = kg.models.GraphRegressor.from_preset(preset, num_layers=1, hidden_dim=8, **options)
        model.compile(wrap(keras.optimizers.SGD(0.002, 0.9)), "mse")
        try:
            history = model.fit(data, validation_data=data, epochs=3, verbose=0).history
        except RuntimeError as error:
            results[name] = str(error)
            continue
        results[name] = {
            "predictions": model.predict(data, verbose=0).tolist(),
            "weights": np.concatenate([w.ravel() for w in model.get_weights()]).tolist(),
            "losses": history["loss"] + history["val_loss"],
            "teleports": history.get("teleports", [0])[-1],
        }
    if layout == "processes":
        try:
            model.batches(data.subset(range(int(sys.argv[3]), 26, 2)))
        except ValueError as error:
            results["halves"] = str(error)
print(json.dumps(results))
"""

TORCH = """
import sys, keras, pytest, torch, kerasgraph as kg
torch.distributed.init_process_group("gloo", f"file://{sys.argv[1]}", rank=0, world_size=1)
data = kg.data.from_smiles(["CC", "CCO"], [0.0, 1.0])
graphs = kg.models.GraphRegressor.from_preset("gradformer_small", num_layers=1)
graphs.compile("sgd", "mse")
with pytest.raises(RuntimeError, match="does not synchronise"):
    graphs.fit(data)
for wrapper in kg.optimizers.SAM, kg.optimizers.Teleportation:
    dense = keras.layers.Dense
    model = keras.Sequential([keras.Input((2,)), dense(2, "relu"), dense(1)])
    model.compile(wrapper(keras.optimizers.SGD()), "mse")
    with pytest.raises(RuntimeError, match="does not synchronise"):
        model.fit(torch.ones(8, 2), torch.ones(8, 1))
print("refused")
"""


def need(backend):
    if importlib.util.find_spec(backend) is None:
        pytest.skip(f"needs {backend}")


@functools.cache
def train(backend, layout, *arguments):
    need(backend)
    devices = "2" if layout == "devices" else "1"
    settings = {"KERAS_BACKEND": backend, "JAX_NUM_CPU_DEVICES": devices, "JAX_PLATFORMS": "cpu"}
    return json.loads(run_python(TRAIN, layout, *arguments, **settings).splitlines()[-1])


def assert_same_run(run, expected):
    for name in ("predictions", "weights", "losses", "teleports"):
        assert_close(np.array(run[name]), np.array(expected[name]), 1e-4)


@pytest.mark.parametrize("backend", ["jax", "tensorflow"])
def test_two_devices(backend):
    one, two = train(backend, "one"), train(backend, "devices")
    assert one["teleport"]["teleports"] == 1
    for name in one:
        assert_same_run(two[name], one[name])


def test_two_processes():
    one = train("jax", "one")
    with socket.create_server(("127.0.0.1", 0)) as free:
        address = f"127.0.0.1:{free.getsockname()[1]}"
    with concurrent.futures.ThreadPoolExecutor(2) as pool:
        first, second = pool.map(functools.partial(train, "jax", "processes", address), range(2))
    assert first == second
    for name in ("sam", "graphsam"):
        assert_same_run(first[name], one[name])
    assert "the replicas would part" in first["teleport"]
    assert "different datasets" in first["halves"]


def test_torch_distributed_is_refused(tmp_path):
    need("torch")
    assert run_python(TORCH, tmp_path / "store", KERAS_BACKEND="torch").endswith("refused\n")
