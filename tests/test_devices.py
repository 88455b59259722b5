"""A batch splits along its first axis: two devices train as one does."""

import importlib.util
import json

import numpy as np
import pytest
from helpers import assert_close, run_python

TRAIN = """
import contextlib, json, sys, keras, numpy as np
scope = contextlib.nullcontext()
if keras.backend.backend() == "tensorflow":
    import tensorflow as tf
    cpu = tf.config.list_physical_devices("CPU")[0]
    tf.config.set_logical_device_configuration(cpu, [tf.config.LogicalDeviceConfiguration()] * 2)
    if sys.argv[1] == "2":
        scope = tf.distribute.MirroredStrategy(["CPU:0", "CPU:1"]).scope()
elif sys.argv[1] == "2":
    keras.distribution.set_distribution(keras.distribution.DataParallel())
import kerasgraph as kg
data = kg.data.from_smiles(["C" * n + "O" for n in range(1, 14)], np.sin(range(13)))
with scope:
    keras.utils.set_random_seed(0)
    model = kg.models.GraphRegressor.from_preset("gradformer_small", num_layers=1, hidden_dim=8)
    model.compile(kg.optimizers.GraphSAM(keras.optimizers.SGD(0.05), 0.2), "mse")
    model.fit(data, epochs=3, verbose=0)
    print(json.dumps(model.predict(data, verbose=0).tolist()))
"""


@pytest.mark.full
@pytest.mark.parametrize("backend", ["jax", "tensorflow"])
def test_two_devices(backend):
    if importlib.util.find_spec(backend) is None:
        pytest.skip(f"needs {backend}")
    settings = {"KERAS_BACKEND": backend, "JAX_NUM_CPU_DEVICES": "2", "JAX_PLATFORMS": "cpu"}
    one, two = (np.array(json.loads(run_python(TRAIN, count, **settings))) for count in (1, 2))
    assert_close(two, one, 1e-4)
