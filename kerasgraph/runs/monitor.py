"""Validation, early stopping and a checkpoint after each epoch."""

import math
from collections.abc import Callable
from typing import Any

import keras
import numpy as np

from kerasgraph.data import GraphDataset
from kerasgraph.losses import MaskedMeanAbsoluteError
from kerasgraph.runs.folder import RunFolder
from kerasgraph.runs.scores import HEADLINE, score

History = list[dict[str, Any]]
BEST_BY = {
    "regression": ("rmse", "mae", "last"),
    "binary": ("roc_auc", "pr_auc", "accuracy", "log_loss", "last"),
    "multiclass": ("accuracy", "roc_auc", "log_loss", "last"),
}


def choose_best_by(kind: str, wanted: str | None, asked: bool) -> str:
    """The score that picks the epoch. A preset's gives way where it does not suit the task."""
    if wanted in BEST_BY[kind]:
        return wanted
    if asked:
        raise ValueError(f"--best-by is one of {', '.join(BEST_BY[kind])} here, not {wanted!r}.")
    return HEADLINE[kind]


class Monitor(keras.callbacks.Callback):
    """Keeps the weights of the epoch with the best validation score.

    It scores predictions on the host, which gives the exact ROC-AUC and needs no
    compiled program beside the one that predicts the test part.
    """

    def __init__(
        self,
        kind: str,
        parts: dict[str, GraphDataset],
        best_by: str,
        patience: int | None,
        folder: RunFolder,
        on_epoch: Callable[[dict[str, Any]], None],
    ) -> None:
        super().__init__()
        self.kind, self.val, self.best_by, self.patience = kind, parts["val"], best_by, patience
        self.folder, self.on_epoch = folder, on_epoch
        spread = np.ma.masked_invalid(np.asarray(parts["train"].labels)).std(0).filled(1.0)
        self._spread = np.where(spread > 0, spread, 1.0)
        self.history: History = []
        self.best_weights: list[np.ndarray] = []

    @property
    def best_epoch(self) -> int:
        """Counted from 1."""
        return int(min(self.history, key=lambda row: row["rank"])["epoch"])

    @property
    def out_of_patience(self) -> bool:
        if not self.history or self.patience is None:
            return False
        return len(self.history) - self.best_epoch >= self.patience

    def resume(self, model: keras.Model) -> None:
        self.best_weights, self.history = self.folder.load_checkpoint(model, len(model.weights))

    def on_epoch_end(self, epoch: int, logs: Any = None) -> None:
        predictions = self.model.predict(self.val, verbose=0)
        if not (math.isfinite(logs["loss"]) and np.isfinite(predictions).all()):
            raise FloatingPointError(
                f"Training diverged in epoch {epoch + 1}. Try a lower --learning-rate."
            )
        labels = np.asarray(self.val.labels)
        scores = score(self.kind, labels, predictions, self.val.target_names or [])
        regression = self.kind == "regression"
        power = 1 if isinstance(self.model.loss, MaskedMeanAbsoluteError) else 2
        loss = _mean_power(predictions - labels, power) if regression else scores["log_loss"]
        shown = [name for name in (HEADLINE[self.kind], self.best_by) if name in scores]
        # Lower is better. The loss breaks ties, and stands in for an undefined score.
        rank: list[Any]
        if self.best_by == "last":
            rank = [-epoch]
        elif loss is None:
            rank = [float(logs["loss"])]
        elif regression:
            errors = (predictions - labels) / self._spread
            rank = [_mean_power(errors, 1 if self.best_by == "mae" else 2)]
        else:
            rank = [0.0 if self.best_by == "log_loss" else -(scores[self.best_by] or 0.0), loss]
        row = {
            "epoch": epoch + 1,
            **{name: float(value) for name, value in logs.items()},
            "val_loss": loss,
            **{f"val_{name}": scores[name] for name in shown},
            "rank": rank,
        }
        self.history.append(row)
        if self.best_epoch == epoch + 1:
            self.best_weights = self.model.get_weights()
        self.folder.save_checkpoint(self.model, self.best_weights, self.history)
        self.model.stop_training = self.out_of_patience
        self.on_epoch(row)


def _mean_power(errors: np.ndarray, power: int) -> float | None:
    known = errors[~np.isnan(errors)]
    return float(np.mean(np.abs(known) ** power)) if known.size else None
