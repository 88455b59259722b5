"""Time and peak memory of whole commands on large inputs. The times need an idle machine.

python benchmarks/large_inputs.py train     one epoch on HIV, and on ten copies of it
python benchmarks/large_inputs.py predict   28,000 and 280,000 ChEMBL molecules
"""

import gzip
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import common

HEADER = ["Molecules", "Seconds", "Peak memory, GB"]
# In a process of its own: a child inherits its parent's peak memory, so this one must stay small.
SAVE = """
import sys, kerasgraph as kg
kg.models.GraphRegressor.from_preset("gradformer_small").save(sys.argv[1])
"""


def command(*arguments):
    """Its seconds and its peak memory. Featurizing workers add about 0.1 GB each."""
    start, line = time.perf_counter(), [sys.executable, "-m", "kerasgraph", *map(str, arguments)]
    _, status, usage = os.wait4(subprocess.Popen(line, stdout=sys.stderr).pid, 0)
    if status:
        sys.exit(f"Failed: {line}")
    return [f"{time.perf_counter() - start:.0f}", f"{usage.ru_maxrss * 1024 / 1e9:.2f}"]


def train(arguments):
    header, *lines = (common.SHARED / "data/moleculenet/HIV.csv").read_text().splitlines()
    rows = []
    for copies in (1, 10):
        with tempfile.TemporaryDirectory() as folder:
            table = Path(folder, "hiv.csv")
            table.write_text("\n".join([header, *lines * copies]))
            options = ["--target-columns", "HIV_active", "--split", "random", "--epochs", 1]
            options += ["--preset", "gradformer_small"]
            costs = command("train", table, "--out", Path(folder, "run"), *options)
        rows.append([f"{copies * sum(map(bool, lines)):,}", *costs])
    common.print_table(HEADER, rows)


def predict(arguments):
    lines = gzip.decompress((common.SHARED / "data/pretrain/chembl.smi.gz").read_bytes())
    rows = []
    with tempfile.TemporaryDirectory() as folder:
        model, table, out = (Path(folder, name) for name in ("model.keras", "in.smi", "out.csv"))
        subprocess.run([sys.executable, "-c", SAVE, model], check=True)
        for count in (28_000, 280_000):
            table.write_bytes(b"\n".join(lines.splitlines()[:count]))
            rows.append([f"{count:,}", *command("predict", model, table, "--out", out)])
    common.print_table(HEADER, rows)


if __name__ == "__main__":
    common.run_command(__doc__, train, predict)
