"""Devices and processes. Keras's distribution engines do the work; this asks them questions.

TensorFlow runs a step once on each replica. On JAX a sharded step is one program, whose
sums are global already, and which may span processes. torch runs on one device.
"""

import os
from pathlib import Path
from typing import Any

import keras
import numpy as np

_BACKEND = keras.backend.backend()
_MOST_PROGRAM_BYTES = 1 << 30

if _BACKEND == "tensorflow":
    import tensorflow as tf
elif _BACKEND == "jax":
    import jax
elif _BACKEND == "torch":
    import torch


def num_replicas() -> int:
    """How many devices each run the step."""
    return int(tf.distribute.get_strategy().num_replicas_in_sync) if _BACKEND == "tensorflow" else 1


def sum_over_replicas(tensor: Any) -> Any:
    context = tf.distribute.get_replica_context() if num_replicas() > 1 else None
    return tensor if context is None else context.all_reduce("SUM", tensor)


def batch_divisor() -> int:
    """The number of parts into which a batch is split."""
    distribution = _distribution()
    if distribution is None:
        return num_replicas()
    mesh = distribution.device_mesh
    return int(mesh.shape[list(mesh.axis_names).index(distribution.batch_dim_name)])


def process() -> tuple[int, int]:
    """Which share of each batch this process supplies, and how many shares there are."""
    distribution = _distribution()
    if distribution is None:
        return 0, 1
    return distribution.data_shard_id, min(distribution.num_processes, batch_divisor())


def same_in_all_processes(number: int) -> bool:
    """For a number below 2**32. Every process must ask."""
    from jax.experimental import multihost_utils

    return bool((multihost_utils.process_allgather(np.uint32(number)) == number).all())


def gather_predictions(result: Any) -> Any:
    """What `predict_step` returned, with all the rows in every process."""
    if process()[1] == 1:
        return result
    outputs, state = result
    whole = keras.distribution.TensorLayout([], _distribution().device_mesh).backend_layout
    return jax.lax.with_sharding_constraint(outputs, whole), state


def refuse_unsynchronised(what: str) -> None:
    """Raise where each process would train a model of its own."""
    if _BACKEND == "torch" and torch.distributed.is_available():
        if not torch.distributed.is_initialized():
            return
        raise RuntimeError(
            f"{what} does not synchronise the weights of torch.distributed processes. Train in "
            "one process, or use the JAX or TensorFlow backend."
        )


def has_accelerator() -> bool:
    if _BACKEND == "tensorflow":
        return any(tf.config.get_visible_devices(kind) for kind in ("GPU", "TPU"))
    return bool(jax.default_backend() != "cpu" if _BACKEND == "jax" else torch.cuda.is_available())


def keep_compiled(folder: Path) -> None:
    """Have JAX store its programs there, unless it has a folder already. The others cannot."""
    if _BACKEND != "jax" or jax.config.jax_compilation_cache_dir is not None:
        return
    try:
        folder.mkdir(0o700, parents=True, exist_ok=True)
    except OSError:
        return
    if os.access(folder, os.W_OK):
        jax.config.update("jax_compilation_cache_dir", str(folder))
        jax.config.update("jax_compilation_cache_max_size", _MOST_PROGRAM_BYTES)
        jax.config.update("jax_persistent_cache_min_compile_time_secs", 0.1)


def _distribution() -> Any:
    return keras.distribution.distribution() if _BACKEND == "jax" else None
