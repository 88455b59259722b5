"""GASSIP and its baselines on the citation graphs.

python benchmarks/gassip.py tune      settings of the search on Cora, by validation accuracy
python benchmarks/gassip.py compare   Cora and CiteSeer: one search, ten retraining seeds
python benchmarks/gassip.py noise     Cora with 20% random edges added
python benchmarks/gassip.py physics   one search, three retraining seeds

Every network is trained by `kg.search.retrain`, and kept at its best validation accuracy.
"""

import functools

import common
import numpy as np

DATASETS = ("cora", "citeseer")
WITHOUT_APPNP = ["gcn", "gat", "sage", "gin", "arma", "linear"]
TRIALS = {
    "the defaults": {},
    "no consistency loss": {"consistency": 0.0},
    "no APPNP": {"operations": WITHOUT_APPNP},
    "up to three layers": {"num_layers": 3},
}
SEARCHES = {
    "GASSIP": {},
    "no curriculum": {"curriculum": False},
    "no masks (DARTS)": {"edge_sparsity": 0.0, "weight_sparsity": 0.0},
}


@functools.cache
def load(dataset):
    """The graph. `noisy` is Cora with a fifth more edges, between random nodes."""
    import kerasgraph as kg

    if dataset != "noisy":
        return kg.data.load(dataset)
    graph, rng = load("cora"), np.random.default_rng(0)
    edges = set(map(tuple, graph.edges.tolist()))
    while len(edges) < round(1.2 * graph.num_edges):
        pair = tuple(sorted(rng.choice(graph.num_nodes, 2, replace=False).tolist()))
        edges.add(pair)
    return graph.with_edges(sorted(edges))


def search_run(dataset, settings, seed=0, epochs=None, finalists=4):
    import keras

    import kerasgraph as kg
    from kerasgraph.runs.searching import SEARCH_EPOCHS

    keras.utils.set_random_seed(seed)
    graph, search = load(dataset), kg.search.GASSIP(**settings)
    search.fit(graph, epochs=epochs or SEARCH_EPOCHS, verbose=0)
    model, sparser, _, rank = kg.search.retrain_finalists(search, count=finalists, seed=100)[0]
    kept = set(map(tuple, sparser.edges.tolist()))
    return {
        "config": {**model.get_config(), "operations": model.architecture, "name": None},
        "removed": [n for n, pair in enumerate(graph.edges.tolist()) if tuple(pair) not in kept],
        "unpruned": search.derive(weight_sparsity=0, rank=rank)[0].num_parameters,
        "rank": rank,
        "probabilities": search.probabilities,
    }


def retrain_run(dataset, config, removed, seed):
    import kerasgraph as kg

    graph = load(dataset)
    graph = graph.with_edges(np.delete(graph.edges, removed, 0))
    config = {"format_version": 1, **config}
    if config["operations"] == "gat":  # as published: eight heads, then one, with dropout
        config["operations"] = [kg.search.GAT(heads, dropout=0.6) for heads in (8, 1)]
    model = kg.search.retrain(kg.search.NodeClassifier.from_config(config), graph, seed)
    scores = {part: 100 * model.accuracy(graph, part) for part in ("val", "test")}
    return {**scores, "parameters": model.num_parameters, "architecture": model.architecture}


def searches(arguments, datasets, settings, **options):
    """`{(dataset, name): record}`."""
    keys = [(dataset, name) for dataset in datasets for name in settings]
    jobs = [{"dataset": dataset, "settings": settings[name], **options} for dataset, name in keys]
    return dict(zip(keys, common.run_all(search_run, jobs, arguments), strict=True))


def report(arguments, networks, seeds, part="test"):
    """Retrain each network, and print a row for it."""
    jobs = [
        {"dataset": dataset, "config": x["config"], "removed": x.get("removed", []), "seed": seed}
        for (dataset, _), x in networks.items()
        for seed in seeds
    ]
    records, rows = iter(common.run_all(retrain_run, jobs, arguments)), []
    for (dataset, name), network in networks.items():
        runs = [next(records) for _ in seeds]
        stored = runs[0]["parameters"]
        rows.append(
            [
                dataset,
                name,
                ", ".join(runs[0]["architecture"]),
                f"{stored:,} of {network.get('unpruned', stored):,}",
                len(network.get("removed", [])),
                common.spread(runs, part, 1, each=True),
            ]
        )
    header = ["Graph", "Network", "Layers", "Parameters", "Edges removed", f"Accuracy ({part}), %"]
    common.print_table(header, rows)


def baseline(operations, **options):
    return {"config": {"operations": operations, **options}}


def tune(arguments):
    report(arguments, searches(arguments, ["cora"], TRIALS), range(3), "val")


def compare(arguments):
    found, networks = searches(arguments, DATASETS, SEARCHES), {}
    for dataset in DATASETS:
        ours, count = found[dataset, "GASSIP"], load(dataset).num_edges
        random = np.random.default_rng(0).choice(count, len(ours["removed"]), replace=False)
        rows = {
            **{name: found[dataset, name] for name in SEARCHES},
            "random edges removed": {**ours, "removed": sorted(random.tolist())},
            "GCN": baseline(["gcn", "gcn"]),
            "GAT": baseline("gat", widths=[64]),
            "APPNP": baseline(["linear", "appnp"]),
        }
        networks |= {(dataset, name): row for name, row in rows.items()}
    report(arguments, networks, range(10))


def noise(arguments):
    networks = searches(arguments, ["noisy"], {"GASSIP": {}})
    ours, true = networks["noisy", "GASSIP"], set(map(tuple, load("cora").edges.tolist()))
    added = np.array([tuple(pair) not in true for pair in load("noisy").edges.tolist()])
    gone = np.isin(np.arange(len(added)), ours["removed"])
    rates = gone[added].mean(), gone[~added].mean()
    print(f"Removed: {rates[0]:.1%} of added edges, {rates[1]:.1%} of true ones", end="")
    print(f"; {rates[0] / rates[1]:.1f} times the rate\n")
    networks["noisy", "its network, all edges"] = {**ours, "removed": []}
    networks["noisy", "GCN"] = baseline(["gcn", "gcn"])
    report(arguments, networks, range(10))


def physics(arguments):
    networks = searches(arguments, ["physics"], {"GASSIP": {}}, epochs=100, finalists=1)
    networks["physics", "GCN"] = baseline(["gcn", "gcn"])
    report(arguments, networks, range(3))


if __name__ == "__main__":
    common.run_command(__doc__, tune, compare, noise, physics)
