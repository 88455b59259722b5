"""The picture of a run: learning curves, and the test predictions."""

import textwrap
from typing import Any

import numpy as np

from kerasgraph.data import GraphDataset
from kerasgraph.files import PathLike, atomic_path
from kerasgraph.runs.monitor import History
from kerasgraph.runs.scores import HEADLINE, TITLES

_MOST_IN_LEGEND = 8


def draw_report(
    path: PathLike,
    history: History,
    metrics: dict[str, Any],
    test: GraphDataset,
    predictions: np.ndarray,
) -> None:
    import matplotlib
    from matplotlib.figure import Figure

    kind, names = metrics["kind"], test.target_names or []
    headline = HEADLINE[kind]
    with matplotlib.rc_context({"text.parse_math": False}):  # a name may hold dollar signs
        figure = Figure(figsize=(13, 4.4), layout="constrained")
        loss, validation, result = figure.subplots(1, 3)
        _curves(
            loss, history, {"loss": "training", "val_loss": "validation"}, metrics["best_epoch"]
        )
        loss.set(title="Loss" if "members" not in metrics else "The first member's loss")
        _curves(validation, history, {f"val_{headline}": "validation"}, metrics["best_epoch"])
        validation.set(title=f"Validation {TITLES[headline]}")

        draw = {"regression": _scatter, "binary": _roc_curves, "multiclass": _confusion}[kind]
        draw(result, test, predictions)
        value = metrics["test"][headline]
        shown = "undefined" if value is None else f"{value:.3g}"
        result.set(title=f"Test {TITLES[headline]} {shown} (n = {test.num_graphs})")
        figure.suptitle(textwrap.shorten(", ".join(names), 120, placeholder=" ..."))
        with atomic_path(path) as scratch:
            figure.savefig(scratch, dpi=110)


def _curves(axes: Any, history: History, series: dict[str, str], best_epoch: int) -> None:
    epochs = [row["epoch"] for row in history]
    for key, label in series.items():
        values = np.array([row[key] for row in history], float)
        colour = "C1" if label == "validation" else "C0"
        axes.plot(epochs, values, ".-", markersize=4, color=colour, label=label)
    axes.axvline(best_epoch, color="grey", linestyle=":", label=f"kept: epoch {best_epoch}")
    axes.xaxis.get_major_locator().set_params(integer=True)
    axes.set(xlabel="Epoch")
    axes.grid(alpha=0.3)
    axes.legend()


def _scatter(axes: Any, test: GraphDataset, predictions: np.ndarray) -> None:
    labels, names = np.asarray(test.labels), test.target_names or []
    unit = ""
    if len(names) > 1:
        known = np.ma.masked_invalid(labels)
        mean, spread = known.mean(0).filled(0.0), known.std(0).filled(0.0)
        spread = np.where(spread > 0, spread, 1.0)
        labels, predictions = (labels - mean) / spread, (predictions - mean) / spread
        unit = ", in each target's standard deviations"
    for task, name in enumerate(names):
        axes.scatter(labels[:, task], predictions[:, task], s=16, alpha=0.6, label=name[:30])
    limits = (*axes.get_xlim(), *axes.get_ylim())
    ends = [min(limits), max(limits)]
    axes.plot(ends, ends, color="grey", linewidth=1)
    axes.set(xlabel=f"Measured{unit}", ylabel="Predicted", xlim=ends, ylim=ends)
    axes.grid(alpha=0.3)
    if 1 < len(names) <= _MOST_IN_LEGEND:
        axes.legend(fontsize="small")


def _roc_curves(axes: Any, test: GraphDataset, predictions: np.ndarray) -> None:
    from sklearn.metrics import roc_curve

    names, drawn = test.target_names or [], 0
    for name, labels, chances in zip(names, np.asarray(test.labels).T, predictions.T, strict=True):
        known = ~np.isnan(labels)
        if len(np.unique(labels[known])) == 2:
            false_rate, true_rate, _ = roc_curve(labels[known], chances[known])
            axes.plot(false_rate, true_rate, linewidth=1 if len(names) > 1 else 2, label=name[:30])
            drawn += 1
    axes.plot([0, 1], [0, 1], color="grey", linewidth=1, linestyle="--")
    axes.set(xlabel="False positive rate", ylabel="True positive rate")
    axes.grid(alpha=0.3)
    if not drawn:
        axes.text(0.05, 0.9, "No curve: the test part has only one class.")
    elif 1 < len(names) <= _MOST_IN_LEGEND:
        axes.legend(fontsize="small", loc="lower right")


def _confusion(axes: Any, test: GraphDataset, predictions: np.ndarray) -> None:
    labels, classes = np.asarray(test.labels)[:, 0], test.class_names or []
    known = ~np.isnan(labels)
    counts = np.zeros((len(classes), len(classes)), int)
    np.add.at(counts, (labels[known].astype(int), predictions[known].argmax(1)), 1)
    axes.imshow(counts, cmap="Blues")
    axes.set(xlabel="Predicted", ylabel="True")
    if len(classes) <= 12:
        short = [name[:16] for name in classes]
        axes.set_xticks(range(len(classes)), short, rotation=30, ha="right")
        axes.set_yticks(range(len(classes)), short)
        for (row, column), count in np.ndenumerate(counts):
            colour = "white" if count > counts.max() / 2 else "black"
            axes.text(column, row, count, ha="center", va="center", color=colour)
