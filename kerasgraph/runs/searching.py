"""One search, from a graph to a finished folder."""

import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import keras
import numpy as np

import kerasgraph
from kerasgraph.data import NodeGraph
from kerasgraph.data.node_graph import PARTS
from kerasgraph.data.table import write_table
from kerasgraph.files import PathLike, atomic_path, write_json
from kerasgraph.runs.folder import RunFolder
from kerasgraph.runs.search_report import draw_search_report
from kerasgraph.search import GASSIP, NodeClassifier, retrain_finalists
from kerasgraph.search.gassip import WARMUP

SEARCH_EPOCHS = 300
_SAY_EVERY = 25  # epochs


class SearchFolder(RunFolder):
    """The folder that `kerasgraph search` writes. docs/gassip.md describes its files."""

    remedy = "Choose another --out, or replace it with --overwrite."

    def __init__(self, path: PathLike) -> None:
        super().__init__(path)
        self.search = self.path / "search.keras"
        self.edges = self.path / "edges.csv"
        self.removed_edges = self.path / "removed_edges.csv"
        self.predictions = self.path / "predictions.csv"

    @property
    def files(self) -> list[Path]:
        return [*super().files, self.search, self.edges, self.removed_edges, self.predictions]


def run_search(
    graph: NodeGraph,
    source: str,
    settings: dict[str, Any],
    epochs: int,
    retrain_epochs: int,
    finalists: int,
    seed: int,
    folder: SearchFolder,
    say: Callable[[str], None],
) -> dict[str, Any]:
    """Search, retrain, write the folder's files, and return what `metrics.json` holds."""
    started = time.perf_counter()
    for part in PARTS:
        graph.part(part)
    keras.utils.set_random_seed(seed)
    search = GASSIP(warmup=min(WARMUP, epochs // 4), **settings)
    search.adapt(graph)
    choices = {**settings, "epochs": epochs, "retrain_epochs": retrain_epochs, "seed": seed}
    choices["finalists"] = finalists
    record = {"kerasgraph_version": kerasgraph.__version__, "command": "search", "source": source}
    folder.start({**record, "settings": choices}, resume=False)

    say(f"Searching on {keras.backend.backend()}, for {epochs} epochs.")
    progress = _Progress(say)
    search.fit(graph, epochs=epochs, callbacks=[progress], verbose=0)
    searched = time.perf_counter()
    with atomic_path(folder.search) as scratch:
        search.save(scratch)
    say("Retraining the likeliest architectures.")
    ranked = retrain_finalists(search, count=finalists, seed=seed, epochs=retrain_epochs)
    for each in ranked:
        say(f"  {', '.join(each.model.architecture)}: validation accuracy {each.val_accuracy:.3f}")
    model, sparser, _, rank = ranked[0]
    retraining = model.history.history

    metrics = {
        **{f"{part}_accuracy": model.accuracy(sparser, part) for part in ("test", "val")},
        "architecture": model.architecture,
        "widths": list(model.arguments["widths"]),
        "parameters": model.num_parameters,
        "unpruned_parameters": search.derive(weight_sparsity=0, rank=rank)[0].num_parameters,
        "nonzero_parameters": sum(
            int(np.count_nonzero(weight)) for weight in model.get_weights() if weight.dtype != bool
        ),
        "edges": graph.num_edges,
        "edges_kept": sparser.num_edges,
        "rank": rank,
        "search_seconds": round(searched - started, 1),
    }
    with atomic_path(folder.model) as scratch:
        model.save(scratch)
    kept = np.isin(*(edges @ [graph.num_nodes, 1] for edges in (graph.edges, sparser.edges)))
    for path, edges in ((folder.edges, sparser.edges), (folder.removed_edges, graph.edges[~kept])):
        write_table(path, ["source", "target"], ([graph.ids[n] for n in pair] for pair in edges))
    predicted = _write_predictions(folder, model, sparser)
    cells = ([f"{value:.6g}" for value in row.values()] for row in progress.rows)
    write_table(folder.history, list(progress.rows[0]), cells)
    draw_search_report(
        folder.report, progress.rows, retraining, metrics, graph, search.edge_mask, kept, predicted
    )
    metrics["seconds"] = round(time.perf_counter() - started, 1)
    write_json(folder.metrics, metrics)
    return metrics


def _write_predictions(folder: SearchFolder, model: NodeClassifier, graph: NodeGraph) -> np.ndarray:
    chances, classes = model.predict(graph, verbose=0), model.class_names
    parts = np.full(graph.num_nodes, "", object)
    for part, nodes in graph.parts.items():
        parts[nodes] = part
    labels = [*graph.class_names, ""]
    rows = (
        [name, labels[label], part, classes[row.argmax()], *map(str, row)]
        for name, label, part, row in zip(graph.ids, graph.labels, parts, chances, strict=True)
    )
    header = ["id", "label", "split", "label_pred", *(f"label_prob_{name}" for name in classes)]
    write_table(folder.predictions, header, rows)
    return np.asarray(chances.argmax(1))


class _Progress(keras.callbacks.Callback):
    """Keeps each epoch's logs and the candidates' shares."""

    def __init__(self, say: Callable[[str], None]) -> None:
        super().__init__()
        self.say = say
        self.rows: list[dict[str, float]] = []

    def on_epoch_end(self, epoch: int, logs: Any = None) -> None:
        layers = self.model.probabilities
        shares = {
            f"layer_{n}_{k}": p for n, layer in enumerate(layers, 1) for k, p in layer.items()
        }
        self.rows.append({"epoch": epoch + 1, **logs, **shares})
        if (epoch + 1) % _SAY_EVERY == 0:
            leading = ", ".join(max(layer, key=layer.get) for layer in layers)
            self.say(
                f"Epoch {epoch + 1}: validation accuracy {logs['val_accuracy']:.3f}; {leading}"
            )
