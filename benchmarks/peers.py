"""kerasgraph and its PyTorch peers, in turn, on the same molecules and model sizes.

python benchmarks/peers.py
python benchmarks/peers.py --works zinc --backends jax --rounds 3

Each side is a process of its own, which does one epoch when it is told to. The peers are installed
from PyPI into an environment under `--out`. Run it on a machine that is otherwise idle.
"""

import contextlib
import csv
import json
import os
import resource
import subprocess
import sys
import time
from pathlib import Path

import common
import numpy as np

HERE = Path(__file__).resolve().parent
PEERS = ["torch==2.13.0", "torch_geometric==2.8.1", "transformers==4.40.2", "ogb==1.3.6", "rdkit"]
PEERS += ["numpy<2", "cython<3.1", "setuptools"]  # for that version of transformers
GPS = {"num_layers": 10, "hidden_dim": 64, "num_heads": 4, "intermediate_dim": 128}
SLIM = {"num_layers": 12, "hidden_dim": 80, "num_heads": 8, "intermediate_dim": 80}
WORKS = {  # the job, the file, how many of its molecules, and the model's sizes
    "lipophilicity": ("gps", "moleculenet/Lipophilicity.csv", None, GPS),
    "sider": ("gps", "moleculenet/sider.csv", None, GPS),
    "zinc": ("graphormer", "zinc/train.csv", 3200, SLIM),
    "featurize": ("featurize", "zinc/train.csv", 1000, {}),
}
BATCH_SIZE = 32


def molecules(work):
    _, file, count, _ = WORKS[work]
    with open(common.SHARED / "data" / file, newline="") as stream:
        return [row["smiles"] for row in csv.DictReader(stream)][:count]


def serve(*jobs):
    """One side's main loop. A job takes SMILES and sizes, and returns its epoch and its weights."""
    job, _, _, sizes = WORKS[sys.argv[1]]
    if job == "featurize" and hasattr(os, "sched_setaffinity"):
        os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
    with contextlib.redirect_stdout(sys.stderr):
        epoch, weights = {f.__name__: f for f in jobs}[job](molecules(sys.argv[1]), **sizes)
    for _ in sys.stdin:
        start = time.perf_counter()
        epoch()
        seconds, usage = time.perf_counter() - start, resource.getrusage(resource.RUSAGE_SELF)
        print(json.dumps([seconds, usage.ru_maxrss * 1024 / 1e9, weights]), flush=True)


def take_turns(commands, rounds):
    """For each side, `(1 + rounds, 3)`: an epoch's seconds, the peak memory, and the weights."""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with contextlib.ExitStack() as stack:
        sides, results = {}, {name: [] for name in commands}
        for _ in range(1 + rounds):
            for name, (command, backend) in commands.items():
                if name not in sides:
                    settings = {"KERAS_BACKEND": backend, "PYTHONPATH": str(HERE.parent)}
                    process = subprocess.Popen(command, env=os.environ | settings, **pipes)
                    sides[name] = stack.enter_context(process)
                print(file=sides[name].stdin, flush=True)
                if not (answer := sides[name].stdout.readline()):
                    sys.exit(f"{name} failed.")
                results[name].append(json.loads(answer))
    return {name: np.array(rows) for name, rows in results.items()}


def matrix_product_rate(size=2048):
    """The best floating-point operations a second, of ten large products."""
    matrix, seconds = np.ones((size, size), "float32"), []
    for _ in range(10):
        start = time.perf_counter()
        matrix @ matrix
        seconds.append(time.perf_counter() - start)
    return 2 * size**3 / min(seconds)


def useful_operations(work):
    """Those of an epoch's matrix products in the encoder, forward and back, without padding."""
    from rdkit import Chem

    job, _, _, sizes = WORKS[work]
    nodes = np.array([Chem.MolFromSmiles(text).GetNumAtoms() for text in molecules(work)])
    nodes, squares = (nodes, 6) if job == "gps" else (nodes + 1, 4)
    width = sizes["hidden_dim"]
    products = nodes * width * (squares * width + 2 * sizes["intermediate_dim"] + 2 * nodes)
    return 3 * 2 * sizes["num_layers"] * products.sum()


def main():
    parser = common.parser(__doc__)
    parser.add_argument("--works", nargs="+", choices=WORKS, default=list(WORKS))
    parser.add_argument("--backends", nargs="+", default=["jax", "tensorflow"])
    parser.add_argument("--rounds", type=int, default=5)
    arguments = parser.parse_args()
    python, rate, rows = (
        common.peer_python(arguments.out / "peers", PEERS),
        matrix_product_rate(),
        [],
    )
    for work in arguments.works:
        trains = WORKS[work][0] != "featurize"
        commands = {"peer": ([python, HERE / "peers_theirs.py", work], "")}
        for backend in arguments.backends[: None if trains else 1]:
            name = backend if trains else "ours"
            commands[name] = [sys.executable, HERE / "peers_ours.py", work], backend
        results = take_turns(commands, arguments.rounds)
        for name, result in results.items():
            first, seconds = result[0, 0], result[1:, 0]
            ratios, typical = results["peer"][1:, 0] / seconds, np.median(seconds)
            row = [work, name, f"{len(molecules(work)) / typical:,.0f}"]
            row.append(f"{np.median(ratios):.2f} ({ratios.min():.2f} to {ratios.max():.2f})")
            if trains:
                row += [f"{useful_operations(work) / typical / rate:.0%}", f"{result[0, 2]:,.0f}"]
                row += [f"{max(first - typical, 0):.0f}", f"{result[-1, 1]:.1f}"]
            rows.append(row)
            print(row, file=sys.stderr, flush=True)
    print(f"A large matrix product runs at {rate / 1e9:.0f} GFLOP/s.\n")
    header = ["Work", "Side", "Molecules a second", "Over the peer's", "Share of that rate"]
    common.print_table([*header, "Weights", "Compiling, s", "Peak memory, GB"], rows)


if __name__ == "__main__":
    main()
