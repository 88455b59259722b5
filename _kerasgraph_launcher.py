"""The `kerasgraph` command. It lies outside the package to act before Keras is imported."""

import ctypes
import importlib.util
import os
import shutil
import sys


def prepare_process() -> None:
    """Quieten TensorFlow, and make large temporary arrays cheap."""
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "0")  # XLA does not use them; they log a notice
    if sys.platform == "linux":
        # By default glibc returns each large block to the system, and every training
        # step pays for the page faults again.
        mallopt = getattr(ctypes.CDLL(None), "mallopt", None)
        trim_threshold, mmap_threshold, arena_max = -1, -3, -8
        if mallopt is not None:
            mallopt(trim_threshold, 1 << 30)
            mallopt(mmap_threshold, 1 << 28)
            mallopt(arena_max, 1)


def fastest_backend() -> str:
    """JAX where it is installed, unless it lacks the plugin for this machine's NVIDIA GPU."""
    has_jax, has_plugin = (importlib.util.find_spec(name) for name in ("jax", "jax_plugins"))
    return "jax" if has_jax and (has_plugin or not shutil.which("nvidia-smi")) else "tensorflow"


def main() -> None:
    prepare_process()
    # NumPy works on one small graph at a time here, and its idle threads would spin against XLA's.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    os.environ["KERAS_BACKEND"] = os.environ.get("KERAS_BACKEND") or fastest_backend()
    from kerasgraph.backend import devices
    from kerasgraph.cli import app
    from kerasgraph.files import cache_folder

    if folder := cache_folder("programs"):
        devices.keep_compiled(folder)
    app()
