"""The `kerasgraph` command. It lies outside the package to act before Keras is imported."""

import ctypes
import os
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


def main() -> None:
    prepare_process()
    from kerasgraph.cli import app

    app()
