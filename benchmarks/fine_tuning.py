"""Recipes for fine-tuning, judged on the validation parts of the scaffold splits alone.

python benchmarks/fine_tuning.py --workers 2

Picking an epoch by a score flatters that score. So each rule picks on a random half of the
validation molecules and is scored on the other, 100 times over.
"""

import tempfile

import common
import numpy as np
import pretrained

DATASETS = ("esol", "bace", "bbbp")
RULES = ("last", "score", "loss")
BASE = {"optimizer": "adamw", "learning_rate": 1e-3, "epochs": 15, "warmup_epochs": 2}
CANDIDATES = {  # changes to that recipe, and to the model
    **{f"rate {rate}": ({"learning_rate": rate}, {}) for rate in (3e-4, 1e-3, 2e-3, 3e-3, 6e-3)},
    "Muon": ({"optimizer": "muon"}, {}),
    "descriptors": ({"learning_rate": 3e-4}, {"descriptors": True}),
    "dropout": ({}, {"dropout": 0.1, "head_dropout": 0.1}),
    "weight decay 1": ({"weight_decay": 1.0}, {}),
    "no hidden layer": ({}, {"head_dims": []}),
}


def validation_run(preset, dataset, split, recipe, model):
    import keras

    import kerasgraph as kg
    from kerasgraph.runs import problem
    from kerasgraph.runs.recipe import Recipe
    from kerasgraph.runs.source import open_source

    with tempfile.TemporaryDirectory() as folder:
        table, _ = pretrained.write_split(dataset, split, folder)
        source = open_source(str(table), split_column="part")
    kind, recipe = problem.settle_kind(source, None), Recipe(**recipe)
    rows = problem.split_rows(source, None, "part", 0, print)[1]
    source.dataset.batch_size = recipe.batch_size
    train, val = (source.dataset.subset(rows[part]) for part in ("train", "val"))
    keras.utils.set_random_seed(0)
    task = problem.make_model(kind, source, preset, model)
    optimizer = recipe.make_optimizer(len(task.batches(train)))
    loss = problem.make_loss(kind, recipe, train)
    task.compile(optimizer, loss, jit_compile=kg.backend.SUPPORTS_XLA)
    epochs = []

    class Predict(keras.callbacks.Callback):
        def on_epoch_end(self, epoch, logs=None):
            epochs.append(self.model.predict(val, verbose=0))

    task.fit(train, epochs=recipe.epochs, callbacks=[Predict()], verbose=0)
    return judge(kind, val.labels, np.array(epochs, float))


def judge(kind, labels, epochs):
    """The last epoch's score, and what each rule gains or loses against it."""

    def scores(rows):
        if kind == "regression":
            return np.sqrt(np.nanmean((epochs[:, rows] - labels[rows]) ** 2, (1, 2)))
        areas = []
        for true, guess in zip(labels[rows].T, epochs[:, rows].transpose(2, 0, 1), strict=True):
            margins = guess[:, true == 1, None] - guess[:, None, true == 0]
            areas += [(np.sign(margins).mean((1, 2)) + 1) / 2] if margins.size else []
        return np.mean(areas, 0)

    def losses(rows):
        chances = np.where(labels[rows] == 1, epochs[:, rows], 1 - epochs[:, rows])
        return -np.log(np.maximum(chances, 1e-7))[:, ~np.isnan(labels[rows])].mean(1)

    rng, gains = np.random.default_rng(0), []
    for _ in range(100):
        picks_on, scored_on = np.array_split(rng.permutation(len(labels)), 2)
        picked = [-1, scores(picks_on).argmax(), losses(picks_on).argmin()]
        if kind == "regression":
            picked[1:] = [scores(picks_on).argmin()] * 2
        results = scores(scored_on)
        gains.append(results[picked] - results[-1])
    curve = scores(slice(None))
    return dict(zip(RULES, curve[-1] + np.mean(gains, 0), strict=True)) | {"curve": curve.tolist()}


if __name__ == "__main__":
    parser = common.parser(__doc__)
    parser.add_argument("--preset", default="gradformer_small_chembl")
    parser.add_argument("--datasets", nargs="+", default=DATASETS)
    parser.add_argument("--candidates", nargs="+", choices=CANDIDATES, default=list(CANDIDATES))
    parser.add_argument("--rule", choices=RULES, default="score", help="what picks the epoch")
    arguments = parser.parse_args()
    rows = []
    for title in arguments.candidates:
        recipe, model = CANDIDATES[title]
        job = {"preset": arguments.preset, "recipe": BASE | recipe, "model": model}
        jobs = [{**job, "dataset": d, "split": s} for d in arguments.datasets for s in range(3)]
        results = common.grouped(common.run_all(validation_run, jobs, arguments), "dataset")
        cells = [common.spread(three, arguments.rule, each=True) for three in results.values()]
        rows.append([title, *cells])
    common.print_table(["Recipe", *arguments.datasets], rows)
