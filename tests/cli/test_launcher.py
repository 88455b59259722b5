import importlib.util
import shutil

import pytest
from helpers import run_python

import _kerasgraph_launcher as launcher

START = """
import contextlib, sys, _kerasgraph_launcher
sys.argv = ["kerasgraph", "--help"]
with contextlib.suppress(SystemExit):
    _kerasgraph_launcher.main()
import keras, kerasgraph
if keras.backend.backend() == "jax":
    sys.modules["jax"].config.update("jax_persistent_cache_min_compile_time_secs", 0)
    kerasgraph.backend.jit(keras.ops.sin)(1.0)
print(keras.backend.backend())
"""


@pytest.mark.parametrize(
    ("present", "expected"),
    [
        ([], "tensorflow"),
        (["jax"], "jax"),
        (["jax", "nvidia-smi"], "tensorflow"),
        (["jax", "nvidia-smi", "jax_plugins"], "jax"),
    ],
)
def test_the_fastest_backend(monkeypatch, present, expected):
    with monkeypatch.context() as patch:
        patch.setattr(importlib.util, "find_spec", present.__contains__)
        patch.setattr(shutil, "which", present.__contains__)
        chosen = launcher.fastest_backend()
    assert chosen == expected


@pytest.mark.slow
@pytest.mark.parametrize("asked", ["", "tensorflow"])
def test_the_command_takes_it_unless_told_and_keeps_programs(tmp_path, asked):
    used = run_python(START, KERAS_BACKEND=asked, KERASGRAPH_CACHE=str(tmp_path)).split()[-1]
    assert used == (asked or launcher.fastest_backend())
    assert any(tmp_path.glob("programs/jit_sin*")) == (used == "jax")
