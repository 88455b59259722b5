"""Scores of predictions, on the host. An undefined score is `None`."""

from collections.abc import Sequence
from typing import Any

import numpy as np

Scores = dict[str, float | None]
HEADLINE = {"regression": "rmse", "binary": "roc_auc", "multiclass": "accuracy"}
TITLES = {"rmse": "RMSE", "roc_auc": "ROC-AUC", "accuracy": "accuracy"}


def score(kind: str, labels: np.ndarray, predictions: np.ndarray, names: Sequence[str]) -> Any:
    """Each score's mean over the targets for which it is defined, and `per_target` if several."""
    each = {}
    for task, name in enumerate(names):
        present = ~np.isnan(labels[:, task])
        predicted = predictions[present] if kind == "multiclass" else predictions[present, task]
        each[name] = _SCORERS[kind](labels[present, task], predicted.astype(np.float64))
    means = {key: _mean([scores[key] for scores in each.values()]) for key in each[names[0]]}
    return {**means, "per_target": each} if len(names) > 1 else means


def constant_predictions(kind: str, labels: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """The baseline: for every row, the mean of the training labels, or the classes' shares."""
    if kind == "multiclass":
        known = labels[~np.isnan(labels)].astype(int)
        return np.broadcast_to(np.bincount(known, minlength=shape[1]) / len(known), shape)
    return np.broadcast_to(np.ma.masked_invalid(labels).mean(0).filled(0.0), shape)


def _mean(values: Any) -> float | None:
    defined = [value for value in values if value is not None]
    return float(np.mean(defined)) if defined else None


def _regression(labels: np.ndarray, predicted: np.ndarray) -> Scores:
    if not len(labels):
        return dict.fromkeys(("rmse", "mae", "r2"))
    errors = predicted - labels
    squared = float(np.mean(errors**2))
    r2 = 1 - squared / float(labels.var()) if labels.var() > 0 else None
    return {"rmse": squared**0.5, "mae": float(np.abs(errors).mean()), "r2": r2}


def _binary(labels: np.ndarray, predicted: np.ndarray) -> Scores:
    from sklearn.metrics import average_precision_score, roc_auc_score

    both = len(np.unique(labels)) == 2
    return {
        "roc_auc": float(roc_auc_score(labels, predicted)) if both else None,
        "accuracy": _mean((predicted > 0.5) == labels),
        "pr_auc": float(average_precision_score(labels, predicted)) if both else None,
        "log_loss": _log_loss(np.where(labels == 1, predicted, 1 - predicted)),
    }


def _multiclass(labels: np.ndarray, predicted: np.ndarray) -> Scores:
    classes = labels.astype(int)
    one_against_rest = [_binary(classes == k, predicted[:, k]) for k in np.unique(classes)]
    return {
        "accuracy": _mean(predicted.argmax(1) == classes),
        "roc_auc": _mean([scores["roc_auc"] for scores in one_against_rest]),
        "log_loss": _log_loss(predicted[np.arange(len(classes)), classes]),
    }


def _log_loss(chance_of_truth: np.ndarray) -> float | None:
    return _mean(-np.log(np.maximum(chance_of_truth, 1e-7)))


_SCORERS = {"regression": _regression, "binary": _binary, "multiclass": _multiclass}
