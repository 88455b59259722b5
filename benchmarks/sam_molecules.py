"""Adam and the SAM family on BBBP, BACE and ESOL, on three scaffold splits each.

python benchmarks/sam_molecules.py tune      GraphSAM's rho and schedule, on validation scores
python benchmarks/sam_molecules.py screen    the other methods' settings, likewise
python benchmarks/sam_molecules.py compare   every method, as `kerasgraph train` sets it
"""

import json
import time

import common
import numpy as np

DATASETS = ("esol", "bace", "bbbp")
RADII = [
    ("step", 0.05),
    *[("constant", rho) for rho in (0.005, 0.02, 0.05)],
    *[("cosine", rho) for rho in (0.02, 0.05, 0.2)],
    *[("inverse_sqrt", rho) for rho in (0.05, 0.2)],
    *[("follow", rho) for rho in (0.02, 0.05)],
]
SCREEN = [("esol", 0), ("esol", 1), ("bace", 0), ("bbbp", 0)]
FINALISTS = [None, ("follow", 0.02), ("follow", 0.05)]
SETTINGS = [
    ("adamw", {}),
    ("sam", {"radius": ("constant", 0.05)}),
    *[("sam", {"radius": ("follow", rho)}) for rho in (0.005, 0.02)],
    ("asam", {"radius": ("constant", 0.5)}),
    *[("asam", {"radius": ("follow", rho)}) for rho in (0.02, 0.1)],
    ("looksam", {"radius": ("constant", 0.05), "alpha": 0.7}),
    *[("looksam", {"radius": ("follow", 0.005), "alpha": alpha}) for alpha in (0.03, 0.2)],
]


def molecule_run(dataset, split, method, epochs, radius=None, measure=True, **options):
    import keras

    import kerasgraph as kg
    from kerasgraph.runs.recipe import WRAPPERS, Recipe
    from kerasgraph.runs.scores import HEADLINE, score

    data = kg.data.load(dataset)
    rows = json.loads((common.SHARED / f"reference/splits/{dataset}.json").read_text())
    train, val, test = (data.subset(rows["splits"][split][p]) for p in ("train", "val", "test"))
    train.seed = split
    keras.utils.set_random_seed(split)
    kind, task, loss = "binary", kg.models.GraphClassifier, kg.losses.MaskedBinaryCrossentropy()
    if dataset == "esol":
        kind, task, loss = (
            "regression",
            kg.models.GraphRegressor,
            kg.losses.MaskedMeanSquaredError(),
        )
    model = task.from_preset("gradformer_small")
    steps = len(model.batches(train))
    if radius is None:
        optimizer = Recipe(method, epochs=epochs).make_optimizer(steps)
    else:
        name, rho = radius
        schedules = kg.optimizers.schedules
        rho = {
            "constant": rho,
            "follow": schedules.FollowLearningRate(rho),
            "step": schedules.StepDecay(rho),
            "cosine": schedules.CosineDecay(rho, epochs),
            "inverse_sqrt": schedules.InverseSqrtDecay(rho),
        }[name]
        inner = Recipe("adamw", epochs=epochs).make_optimizer(steps)
        optimizer = WRAPPERS[method](inner, rho=rho, **options)
    model.compile(optimizer, loss, jit_compile=kg.backend.SUPPORTS_XLA)

    def scores(part):
        return score(kind, part.labels, model.predict(part, verbose=0), part.target_names)

    # The last epoch's weights are scored: no choice of epoch then blurs the comparison.
    start = time.perf_counter()
    history = model.fit(train, epochs=epochs, verbose=0).history
    result = {
        "seconds": time.perf_counter() - start,
        "val": scores(val)[HEADLINE[kind]],
        "passes": float(np.mean(history.get("gradient_passes", 1.0))),
    }
    surface = kg.analysis.LossSurface(model, train)
    result["sharpness"] = kg.analysis.sharpness(surface, rho=0.05, steps=5 if measure else 10)
    result["train_loss"] = surface.loss_and_gradient(surface.weights)[0]
    if measure:
        result["test"] = scores(test)[HEADLINE[kind]]
        result["entropy"] = float(kg.analysis.attention_entropy(model, test).mean())
    return result


def tune(arguments):
    """Screen every radius on four splits, then run the finalists on all nine."""
    everywhere = [(dataset, split) for dataset in DATASETS for split in range(3)]
    for radii, splits in (([None, *RADII], SCREEN), (FINALISTS, everywhere)):
        jobs = [
            {
                "dataset": dataset,
                "split": split,
                "method": "graphsam" if radius else "adamw",
                "radius": radius,
                "epochs": arguments.epochs,
                "measure": False,
            }
            for radius in radii
            for dataset, split in splits
        ]
        records = common.run_all(molecule_run, jobs, arguments)
        for record in records:
            record["name"] = " ".join(map(str, record["radius"] or ["AdamW alone"]))
        rows = []
        for (name,), runs in common.grouped(records, "name").items():
            groups = common.grouped(runs, "dataset").values()
            scores = [common.spread(group, "val", each=True) for group in groups]
            rows.append([name, *scores, *[common.spread(group, "sharpness") for group in groups]])
        common.print_table(["rho", *DATASETS, *[f"sharpness, {name}" for name in DATASETS]], rows)


def screen(arguments):
    """The other methods' settings, on one split of ESOL. The variants of SAM take SAM's."""
    shared = {"dataset": "esol", "split": 0, "epochs": arguments.epochs, "measure": False}
    jobs = [{**shared, "method": method, **settings} for method, settings in SETTINGS]
    rows = [
        [method, settings, f"{run['val']:.3f}"]
        for (method, settings), run in zip(
            SETTINGS, common.run_all(molecule_run, jobs, arguments), strict=True
        )
    ]
    common.print_table(["Method", "Settings", "Validation RMSE"], rows)


def compare(arguments):
    jobs = [
        {"dataset": dataset, "split": split, "method": method, "epochs": arguments.epochs}
        for split in range(arguments.splits)
        for dataset in DATASETS
        for method in common.SAM_METHODS
    ]
    for (dataset,), records in common.grouped(
        common.run_all(molecule_run, jobs, arguments), "dataset"
    ).items():
        columns = {"train_loss": 3, "sharpness": 3, "entropy": 2}
        rows = [
            [
                method,
                common.spread(runs, "test", each=True),
                *[common.spread(runs, name, digits) for name, digits in columns.items()],
                f"{np.mean([run['passes'] for run in runs]):.2f}",
            ]
            for (method,), runs in common.grouped(records, "method").items()
        ]
        common.print_table([dataset, "test", *columns, "passes"], rows)


if __name__ == "__main__":
    parser = common.parser(__doc__)
    parser.add_argument("command", choices=["tune", "screen", "compare"])
    parser.add_argument("--epochs", type=int, help="40 to tune, and otherwise 15")
    parser.add_argument("--splits", type=int, default=3, help="how many of them to compare on")
    options = parser.parse_args()
    options.epochs = options.epochs or (40 if options.command == "tune" else 15)
    {"tune": tune, "screen": screen, "compare": compare}[options.command](options)
