"""Gradformer's claims: its mask against none, which is GraphGPS.

KERAS_BACKEND=jax python benchmarks/gradformer.py graphs --workers 2    # also draws the masks
KERAS_BACKEND=jax python benchmarks/gradformer.py cosine --workers 2
KERAS_BACKEND=jax python benchmarks/gradformer.py depth --workers 2
KERAS_BACKEND=jax python benchmarks/gradformer.py zinc --workers 2
KERAS_BACKEND=jax python benchmarks/gradformer.py nodes --workers 2
"""

import json

import common
import gfsa_zinc
import numpy as np

MASKS = {"none": {"decay_mask": False}, "scores": {}, "weights": {"decay_on": "weights"}}
SEEDS = {"NCI1": 3, "PROTEINS": 3, "MUTAG": 10}
BLOCKS = 4


def graph_run(dataset, mask, seed, flags=()):
    def learned(folder):
        import kerasgraph as kg

        masks = [] if mask == "none" else kg.analysis.decay_masks(kg.load_model(folder))
        return {"masks": np.asarray(masks).tolist()}

    options = ["--preset", f"gradformer_{dataset.lower()}", "--split", "random", "--seed", seed]
    options += [f"--set={name}={json.dumps(value)}" for name, value in MASKS[mask].items()]
    run = common.train_command(dataset, *options, *flags, inspect=learned)
    scores = {part: 100 * run[part]["accuracy"] for part in ("val", "test")}
    return {**scores, "masks": run["masks"]}


def with_error(values):
    each = ", ".join(f"{value:.1f}" for value in values)
    return f"{np.mean(values):.1f} ± {np.std(values, ddof=1) / len(values) ** 0.5:.1f} ({each})"


def graphs(arguments):
    jobs = [
        {"dataset": dataset, "mask": mask, "seed": seed}
        for dataset in arguments.datasets
        for mask in list(MASKS)[: 3 if dataset == "NCI1" else 2]
        for seed in range(SEEDS[dataset])
    ]
    groups = compare_masks(jobs, arguments)
    if "NCI1" in arguments.datasets:
        draw_masks({mask: groups["NCI1", mask][0]["masks"] for mask in ("scores", "weights")})


def cosine(arguments):
    """NCI1's recipe, but for a rate that decays."""
    job = {"dataset": "NCI1", "flags": ["--schedule", "cosine"]}
    seeds = range(SEEDS["NCI1"])
    compare_masks(
        [{**job, "mask": m, "seed": s} for m in ("none", "scores") for s in seeds], arguments
    )


def compare_masks(jobs, arguments):
    """Prints the table of these runs, and returns them by dataset and mask."""
    groups = common.grouped(common.run_all(graph_run, jobs, arguments), "dataset", "mask")
    rows = []
    for (dataset, mask), runs in groups.items():
        test, plain = (np.array([r["test"] for r in g]) for g in (runs, groups[dataset, "none"]))
        gain = "" if mask == "none" else with_error(test - plain).partition(" (")[0]
        val = np.mean([run["val"] for run in runs])
        rows.append([dataset, mask, f"{val:.1f}", with_error(test), gain])
    common.print_table(["Dataset", "Mask on", "Validation", "Test", "Gain"], rows)
    return groups


def draw_masks(learned):
    from matplotlib import pyplot

    import kerasgraph as kg

    figure, panels = pyplot.subplots(1, 2, figsize=(9, 3.2), layout="constrained", sharey=True)
    for panel, (mask, masks) in zip(panels, learned.items(), strict=True):
        kg.analysis.plot_decay_masks(np.array(masks), panel).set(title=f"NCI1, on the {mask}")
    common.save_picture(figure, "gradformer_masks")


def best_epochs_accuracy(model, preset, parts, epochs, loss):
    """Train by the preset's recipe. Returns the accuracies at the best validation epoch."""
    import keras

    import kerasgraph as kg
    from kerasgraph.runs.recipe import Recipe

    recipe = Recipe(**kg.presets.find_preset(preset).config["recipe"] | {"epochs": epochs})
    train, val, test = parts
    optimizer = recipe.make_optimizer(len(model.batches(train, recipe.batch_size)))
    metrics = [kg.metrics.MaskedAccuracy()]
    model.compile(optimizer, loss, metrics=metrics, jit_compile=kg.backend.SUPPORTS_XLA)
    keep = keras.callbacks.EarlyStopping("val_accuracy", patience=epochs, restore_best_weights=True)
    options = {"batch_size": recipe.batch_size, "verbose": 0}
    model.fit(train, epochs=epochs, validation_data=val, callbacks=[keep], **options)
    tested = model.evaluate(test, return_dict=True, **options)["accuracy"]
    return {"val": 100 * keep.best, "test": 100 * tested}


def depth_run(layers, mask):
    import keras

    import kerasgraph as kg

    train, val, test = kg.data.random_split(kg.data.load("NCI1"), seed=0)
    train = kg.data.random_split(train, (0.25, 0.75), seed=0)[0]
    keras.utils.set_random_seed(0)
    options = {"num_layers": layers, **MASKS[mask]}
    model = kg.models.GraphClassifier.from_preset("gradformer_nci1", **options)
    loss = kg.losses.MaskedBinaryCrossentropy()
    return best_epochs_accuracy(model, "gradformer_nci1", (train, val, test), 40, loss)


def depth(arguments):
    jobs = [{"layers": n, "mask": mask} for n in (24, 12, 4) for mask in ("none", "scores")]
    groups = common.grouped(common.run_all(depth_run, jobs, arguments), "layers")
    rows = [
        [layers, *(f"{run['val']:.1f}, {run['test']:.1f}" for run in runs)]
        for (layers,), runs in sorted(groups.items())
    ]
    common.print_table(["Layers", "No mask: validation, test", "Mask: validation, test"], rows)


def zinc(arguments):
    job = {"preset": "gradformer_zinc", "minutes": 30, "clock": "monotonic"}
    masks = ("none", "scores")
    runs = common.run_all(
        gfsa_zinc.zinc_run, [{**job, "changes": MASKS[m]} for m in masks], arguments
    )
    rows = [
        [mask, f"{run['epochs']:.1f}", f"{run['val']:.3f}", f"{run['test']:.3f}"]
        for mask, run in zip(masks, runs, strict=True)
    ]
    common.print_table(["Mask on", "Epochs", "Validation MAE", "Test MAE"], rows)


def block_graphs(count, seed):
    """Four communities of 6 to 14 nodes. One node in each shows its community's number."""
    import kerasgraph as kg

    rng, graphs, labels = np.random.default_rng(seed), [], []
    for _ in range(count):
        blocks = rng.permutation(np.repeat(np.arange(BLOCKS), rng.integers(6, 15, BLOCKS)))
        chances = np.where(blocks[:, None] == blocks, 0.45, 0.05)
        edges = np.argwhere(np.triu(rng.random(chances.shape) < chances, 1)).T
        hints = np.zeros(len(blocks), int)
        hints[np.unique(blocks, return_index=True)[1]] = 1 + np.arange(BLOCKS)
        graphs.append(kg.data.Graph(hints, edges))
        labels.append(blocks)
    return kg.data.GraphDataset(graphs, node_labels=labels, seed=seed)


def nearest_hint(data):
    """The accuracy of giving each node the number of the nearest node that shows one."""
    import kerasgraph as kg

    right = []
    for graph, labels in zip(data.graphs, data.node_labels, strict=True):
        hinted = np.argsort(graph.node_features[:, 0])[-BLOCKS:]
        right += list(kg.data.shortest_paths(graph)[hinted].argmin(0) == labels[:, 0])
    return 100 * np.mean(right)


def node_run(mask, seed):
    import keras

    import kerasgraph as kg

    parts = kg.data.random_split(block_graphs(1000, seed), seed=seed)
    keras.utils.set_random_seed(seed)
    options = {"num_classes": BLOCKS, "num_layers": 4, **MASKS[mask], **parts[0].schema}
    model = kg.models.NodeClassifier.from_preset("gradformer_cluster", **options)
    loss = kg.losses.MaskedSparseCategoricalCrossentropy()
    result = best_epochs_accuracy(model, "gradformer_cluster", parts, 20, loss)
    return {**result, "nearest": nearest_hint(parts[2])}


def nodes(arguments):
    jobs = [{"mask": mask, "seed": seed} for mask in MASKS for seed in range(3)]
    groups = common.grouped(common.run_all(node_run, jobs, arguments), "mask")
    rows = [[mask, with_error([run["test"] for run in runs])] for (mask,), runs in groups.items()]
    rows.append(["no model: the nearest hint", with_error([r["nearest"] for r in groups["none",]])])
    common.print_table(["Mask on", "Test accuracy"], rows)


if __name__ == "__main__":
    parser = common.parser(__doc__)
    parser.add_argument(
        "--datasets", nargs="+", choices=SEEDS, default=list(SEEDS), help="for `graphs`"
    )
    common.run_command(parser, graphs, cosine, depth, zinc, nodes)
