"""What the benchmarks share: resumable runs in parallel processes, and tables."""

import argparse
import atexit
import concurrent.futures
import functools
import hashlib
import json
import multiprocessing
import os
import subprocess
import sys
import tempfile
import time
import warnings
from pathlib import Path

import numpy as np

from _kerasgraph_launcher import prepare_process

prepare_process()
os.environ.setdefault("KERASGRAPH_CACHE", "off")  # no run is timed with an earlier one's work
warnings.filterwarnings("ignore", ".*no valid molecule")

SAM_METHODS = ("adamw", "sam", "asam", "graphsam", "looksam", "aesam", "randomsam", "vasso")
OUT = Path(__file__).parent / "out"
IMAGES = Path(__file__).resolve().parents[1] / "docs/images"
SHARED = Path(os.environ.get("KERASGRAPH_SHARED", Path(__file__).resolve().parents[2] / "shared"))
os.environ.setdefault("KERASGRAPH_DATA", str(SHARED / "data"))


def parser(description):
    result = argparse.ArgumentParser(
        description=description, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    result.add_argument(
        "--workers", type=int, default=1, help="runs at a time, on shares of the cores"
    )
    result.add_argument("--out", type=Path, default=OUT, help="where finished runs are kept")
    return result


def run_all(function, jobs, arguments):
    """`function(**job)` for each job, as `{**job, **result}`. Runs already on disk are reused."""
    log = arguments.out / f"{function.__name__}.jsonl"
    log.parent.mkdir(parents=True, exist_ok=True)
    lines = log.read_text().splitlines() if log.exists() else []
    done = {record["key"]: record for record in map(json.loads, lines)}
    keys = [
        hashlib.sha256(json.dumps(job, sort_keys=True).encode()).hexdigest()[:16] for job in jobs
    ]
    running = {
        _pool(arguments.workers).submit(function, **job): (key, job)
        for key, job in dict(zip(keys, jobs, strict=True)).items()
        if key not in done
    }
    for future in concurrent.futures.as_completed(running):
        key, job = running[future]
        done[key] = {"key": key, **job, **future.result()}
        with log.open("a") as file:
            print(json.dumps(done[key]), file=file)
        print(f"finished {job}"[:200], file=sys.stderr, flush=True)
    return [done[key] for key in keys]


@functools.cache
def _pool(workers):
    if workers > 1:  # NumPy starts its threads before a worker is pinned, and they spin
        os.environ["OPENBLAS_NUM_THREADS"] = "1"
    context = multiprocessing.get_context("spawn")
    shares = context.Queue()
    for cores in np.array_split(sorted(_cores()), workers):
        shares.put(cores.tolist())
    pool = concurrent.futures.ProcessPoolExecutor(workers, context, _pin, (shares,))
    atexit.register(pool.shutdown)  # or it is collected after its module, with a traceback
    return pool


def _cores():
    return os.sched_getaffinity(0) if hasattr(os, "sched_getaffinity") else []


def _pin(shares):
    cores = shares.get()
    if cores:
        os.sched_setaffinity(0, cores)


def scaffold_splits(dataset):
    """The record of a dataset's three reference splits: its `file`, columns and `splits`."""
    return json.loads((SHARED / f"reference/splits/{dataset}.json").read_text())


def train_command(data, *options, inspect=lambda folder: {}):
    """Run `kerasgraph train` as a user would. Returns its metrics, with the process's seconds."""
    with tempfile.TemporaryDirectory() as folder:
        start, arguments = time.perf_counter(), ["train", data, "--out", folder, *options]
        command = [sys.executable, "-c", "import _kerasgraph_launcher as _; _.main()", *arguments]
        subprocess.run(list(map(str, command)), check=True, stdout=subprocess.DEVNULL)
        seconds = time.perf_counter() - start
        metrics = json.loads(Path(folder, "metrics.json").read_text())
        return {**metrics, "seconds": seconds, **inspect(folder)}


def peer_python(folder, requirements):
    """An environment of its own for a peer, made once."""
    python = folder / "bin/python"
    if not (folder / "installed").exists():
        subprocess.run([sys.executable, "-m", "venv", folder], check=True)
        subprocess.run([python, "-m", "pip", "install", "-q", *requirements], check=True)
        (folder / "installed").touch()
    return python


def grouped(records, *names):
    """Records by their values of `names`, in order of first appearance."""
    groups = {}
    for record in records:
        groups.setdefault(tuple(record[name] for name in names), []).append(record)
    return groups


def spread(records, name, digits=3, each=False):
    """The mean and the sample standard deviation, and with `each`, every value."""
    values = [record[name] for record in records]
    text = f"{np.mean(values):.{digits}f}"
    if len(values) > 1:
        text += f" ± {np.std(values, ddof=1):.{digits}f}"
        if each:
            text += f" ({', '.join(f'{value:.{digits}f}' for value in values)})"
    return text


def print_table(header, rows):
    for row in [header, ["---"] * len(header), *rows]:
        print(f"| {' | '.join(map(str, row))} |")
    print(flush=True)


def save_picture(figure, name):
    """Write one of the manual's pictures."""
    figure.savefig(IMAGES / f"{name}.png", dpi=90)


def run_command(usage, *commands):
    """Run the function that the command line names. `usage` is a description or a `parser`."""
    by_name = {command.__name__: command for command in commands}
    result = parser(usage) if isinstance(usage, str) else usage
    result.add_argument("command", choices=by_name)
    arguments = result.parse_args()
    by_name[arguments.command](arguments)
