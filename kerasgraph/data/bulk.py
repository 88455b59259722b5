"""Featurizing or describing many molecules: on all cores, and through the cache."""

import concurrent.futures
import contextlib
import json
import logging
import os
import queue
import subprocess
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from kerasgraph.data import descriptors
from kerasgraph.data.chunk import Featurized, featurize_each, make_chunk, read_chunk
from kerasgraph.data.chunk_cache import ChunkCache
from kerasgraph.data.featurizer import MoleculeFeaturizer

CHUNK_ROWS = 1024
_FEWEST_CACHED = 256
_logger = logging.getLogger("kerasgraph")

# `multiprocessing` would fork a process with XLA's threads, or run the user's script again. These
# workers are new interpreters, with empty stand-ins for the two packages that would import Keras.
_WORKER = """
import importlib, os, signal, sys, types
signal.signal(signal.SIGINT, signal.SIG_DFL)
module, function, package, *sys.path = sys.argv[1:]
for name, folder in ("kerasgraph", package), ("kerasgraph.data", os.path.join(package, "data")):
    sys.modules[name] = types.ModuleType(name)
    sys.modules[name].__path__ = [folder]
from kerasgraph.data.chunk import serve
serve(getattr(importlib.import_module(module), function))
"""


def featurize(smiles: list[Any], featurizer: MoleculeFeaturizer) -> Featurized:
    """`featurize_each`, faster. Few molecules, or a featurizer of the user's, go straight there."""
    plain = all(text is None or isinstance(text, str | float) for text in smiles)
    if len(smiles) < 2 * CHUNK_ROWS or type(featurizer) is not MoleculeFeaturizer or not plain:
        return featurize_each(smiles, featurizer)
    parts = _in_chunks(smiles, {"featurizer": featurizer.get_config()}, make_chunk, read_chunk)
    graphs = [graph for part in parts for graph in part[0]]
    return graphs, [error for part in parts for error in part[1]]


def describe(
    smiles: list[str],
    featurizer: MoleculeFeaturizer,
    on_progress: Callable[[float], None] | None = None,
) -> descriptors.Descriptions:
    """Describe valid molecules. `on_progress` hears the share done of those not in the cache."""
    if len(smiles) < _FEWEST_CACHED:
        return descriptors.describe_each(smiles, featurizer)
    job = {"descriptors": descriptors.DESCRIPTORS_VERSION, "featurizer": featurizer.get_config()}
    make, read = descriptors.make_descriptions, descriptors.read_descriptions
    return descriptors.Descriptions.joined(_in_chunks(smiles, job, make, read, on_progress))


def _in_chunks(
    smiles: list[Any],
    job: dict[str, Any],
    make: Callable[[bytes], bytes],
    read: Callable[[bytes], Any],
    on_progress: Callable[[float], None] | None = None,
) -> list[Any]:
    """`read(make(request))` for each chunk of the molecules, in order."""
    requests = [
        json.dumps({**job, "smiles": smiles[start : start + CHUNK_ROWS]}).encode() + b"\n"
        for start in range(0, len(smiles), CHUNK_ROWS)
    ]
    cache = ChunkCache()
    found = {request: result for request in requests if (result := cache.get(request, read))}
    missing = list(dict.fromkeys(request for request in requests if request not in found))
    if missing:
        with _chunks(missing, make) as chunks:
            for done, (request, chunk) in enumerate(zip(missing, chunks, strict=True), 1):
                cache.put(request, chunk)
                found[request] = read(chunk)
                if on_progress:
                    on_progress(done / len(missing))
        cache.trim()
    return [found[request] for request in requests]


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@contextlib.contextmanager
def _chunks(requests: list[bytes], make: Callable[[bytes], bytes]) -> Iterator[Iterator[bytes]]:
    count = min(usable_cores(), len(requests))
    if count == 1 or not sys.executable or getattr(sys, "frozen", False):
        yield map(make, requests)
        return
    folders = map(str, [Path(__file__).parents[1], *sys.path])
    command = [sys.executable, "-P", "-c", _WORKER, make.__module__, make.__name__, *folders]
    settings = {**os.environ, "OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
    pipes: dict[str, Any] = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    idle: queue.SimpleQueue[Any] = queue.SimpleQueue()

    def ask(request: bytes) -> bytes | None:
        worker = idle.get()
        try:
            worker.stdin.write(request)
            worker.stdin.flush()
            size = int(worker.stdout.readline())
            return chunk if len(chunk := worker.stdout.read(size)) == size else None
        except (OSError, ValueError):
            worker.kill()
            return None
        finally:
            idle.put(worker)

    def answers(pool: concurrent.futures.Executor) -> Iterator[bytes]:
        warned = False
        for request, chunk in zip(requests, pool.map(ask, requests), strict=True):
            if chunk is None and not warned:
                _logger.warning("A featurizing process died. This one is doing its work.")
                warned = True
            yield chunk or make(request)

    with contextlib.ExitStack() as stack:
        pool = concurrent.futures.ThreadPoolExecutor(count)
        stack.callback(pool.shutdown, cancel_futures=True)
        for _ in range(count):
            worker = subprocess.Popen(command, env=settings, stderr=subprocess.DEVNULL, **pipes)
            stack.callback(_stop, worker)
            idle.put(worker)
        yield answers(pool)


def _stop(worker: subprocess.Popen[Any]) -> None:
    with contextlib.suppress(OSError), worker:  # closing a dead worker's pipe may fail
        worker.kill()
