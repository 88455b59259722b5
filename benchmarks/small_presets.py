"""The untrained small presets on a random split: test score, and the process's time.

python benchmarks/small_presets.py
"""

import common

SCORES = {"esol": "rmse", "bbbp": "roc_auc"}


def train_command(dataset, preset, seed):
    metrics = common.train_command(dataset, "--preset", preset, "--split", "random", "--seed", seed)
    return {"test": metrics["test"][SCORES[dataset]], "seconds": metrics["seconds"]}


if __name__ == "__main__":
    jobs = [
        {"dataset": dataset, "preset": preset, "seed": seed}
        for dataset in SCORES
        for preset in ("gradformer_small", "graphormer_small")
        for seed in range(3)
    ]
    records = common.run_all(train_command, jobs, common.parser(__doc__).parse_args())
    rows = [
        [*key, common.spread(runs, "test", each=True), f"{max(r['seconds'] for r in runs):.0f}"]
        for key, runs in common.grouped(records, "dataset", "preset").items()
    ]
    common.print_table(["Dataset", "Preset", "Test score", "Slowest run, s"], rows)
