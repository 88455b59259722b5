"""The picture of a search: the architecture, the curves, and which edges went."""

from typing import Any

import numpy as np

from kerasgraph.data import NodeGraph
from kerasgraph.files import PathLike, atomic_path

_MOST_CLASSES = 12  # that get their names and figures in the table of edges


def draw_search_report(
    path: PathLike,
    history: list[dict[str, float]],
    retraining: dict[str, list[float]],
    metrics: dict[str, Any],
    graph: NodeGraph,
    mask: np.ndarray,
    kept: np.ndarray,
    predicted: np.ndarray,
) -> None:
    import matplotlib
    from matplotlib.figure import Figure
    from matplotlib.ticker import LogLocator

    curves = {name: [row[name] for row in history] for name in history[0]}
    shares = [name.split("_", 2) for name in curves if name.startswith("layer_")]
    layers = list(dict.fromkeys(layer for _, layer, _ in shares))
    colours = list(dict.fromkeys(name for *_, name in shares))
    with matplotlib.rc_context({"text.parse_math": False}):  # a name may hold dollar signs
        figure = Figure(figsize=(14, 8.4), layout="constrained")
        grid = figure.add_gridspec(2)
        top, bottom = (figure.add_subfigure(grid[row]) for row in range(2))
        *choices, accuracy = top.subplots(1, len(layers) + 1)
        for _, layer, name in shares:
            axes, colour = choices[layers.index(layer)], f"C{colours.index(name)}"
            axes.plot(curves["epoch"], curves[f"layer_{layer}_{name}"], color=colour, label=name)
            axes.set(title=f"Layer {layer}: the candidates' shares", xlabel="Epoch", ylim=(0, 1))
        for label, logs in (("search", curves), ("retraining", retraining)):
            values = logs["val_accuracy"]
            accuracy.plot(range(1, len(values) + 1), values, label=label)
        accuracy.set(title="Validation accuracy", xlabel="Epoch")

        losses, scores, table = bottom.subplots(1, 3)
        names = {"loss": "training", "val_loss": "validation", "structure_loss": "structure"}
        for name in (name for name in names if name in curves):
            losses.plot(curves["epoch"], curves[name], linewidth=1, label=names[name])
        losses.set(title="The search's losses", xlabel="Epoch", yscale="log")
        losses.yaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
        losses.yaxis.set_major_formatter("{x:g}")  # the usual labels are written as mathematics
        losses.minorticks_off()
        labels = [f"{kept.sum():,} kept", f"{(~kept).sum():,} removed"]
        scores.hist([mask[kept], mask[~kept]], bins=50, range=(0, 1), stacked=True, label=labels)
        scores.set(title="The edge mask", xlabel="Value", ylabel="Edges")
        for axes in (*choices, accuracy, losses, scores):
            axes.grid(alpha=0.3)
            axes.legend(fontsize="small")
        _removed_by_class(table, graph, kept, predicted)

        widths = [f" ({width})" for width in metrics["widths"]] + [""]
        stack = " → ".join(a + b for a, b in zip(metrics["architecture"], widths, strict=True))
        figure.suptitle(
            f"{stack}: test accuracy {metrics['test_accuracy']:.1%}, with "
            f"{metrics['parameters']:,} of {metrics['unpruned_parameters']:,} parameters"
        )
        with atomic_path(path) as scratch:
            figure.savefig(scratch, dpi=100)


def _removed_by_class(axes: Any, graph: NodeGraph, kept: np.ndarray, predicted: np.ndarray) -> None:
    size = graph.num_classes
    counts = np.zeros((2, size, size))
    low, high = np.sort(predicted[graph.edges], 1).T
    np.add.at(counts, (kept.astype(int), high, low), 1)
    shares = np.ma.divide(100 * counts[0], counts.sum(0))
    axes.imshow(shares, cmap="Oranges", vmin=0, vmax=100, aspect="auto")
    axes.set(title="Edges removed, %, by predicted classes")
    if size <= _MOST_CLASSES:
        names = [name[:16] for name in graph.class_names[:size]]
        axes.set_xticks(range(size), names, rotation=30, ha="right")
        axes.set_yticks(range(size), names)
        for (row, column), share in np.ma.ndenumerate(shares):
            colour = "white" if share > 60 else "black"
            axes.text(column, row, f"{share:.0f}", ha="center", va="center", color=colour)
