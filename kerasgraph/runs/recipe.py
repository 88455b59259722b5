"""A preset's training recipe, and the optimizer that it describes."""

import dataclasses
import functools
from collections.abc import Callable
from typing import Any

import keras

from kerasgraph import optimizers
from kerasgraph.optimizers.block_muon import BlockMuon

WRAPPERS: dict[str, Callable[..., Any]] = {
    "sam": optimizers.SAM,
    "asam": functools.partial(optimizers.SAM, rho=0.5, adaptive=True),
    "graphsam": optimizers.GraphSAM,
    "looksam": optimizers.LookSAM,
    "aesam": optimizers.AESAM,
    "randomsam": optimizers.RandomSAM,
    "vasso": optimizers.VaSSO,
}
# The papers' settings are for images, and keep a graph transformer from learning. These were
# chosen on validation scores; see docs/sam.md.
_RADII = {"asam": 0.02, "graphsam": 0.02}
_USUAL_RADIUS, _LOOKSAM_ALPHA = 0.005, 0.03
OPTIMIZERS = ("adam", "adamw", "muon", *WRAPPERS)


@dataclasses.dataclass(frozen=True)
class Recipe:
    """How to train. A wrapper's inner optimizer is AdamW, and `rho` shrinks with its rate."""

    optimizer: str = "graphsam"
    learning_rate: float = 1e-3
    weight_decay: float = 0.01
    batch_size: int = 32
    epochs: int = 60
    warmup_epochs: float = 3
    schedule: str = "cosine"
    patience: int | None = 25
    rho: float | None = None
    regression_loss: str = "mse"
    best_by: str | None = None
    ensemble: int = 1
    balance_classes: bool = False
    freeze_backbone: bool = False

    def __post_init__(self) -> None:
        if self.optimizer not in OPTIMIZERS:
            raise ValueError(
                f"Unknown optimizer {self.optimizer!r}. Choose from: {', '.join(OPTIMIZERS)}."
            )
        if self.rho is not None and self.optimizer not in WRAPPERS:
            raise ValueError(f"{self.optimizer} has no rho. It is for: {', '.join(WRAPPERS)}.")
        if self.schedule not in ("cosine", "constant"):
            raise ValueError(f"The schedule must be cosine or constant, not {self.schedule!r}.")
        if self.regression_loss not in ("mse", "mae"):
            raise ValueError(f"A regression's loss is mse or mae, not {self.regression_loss!r}.")
        if not 0 < self.learning_rate < float("inf"):
            raise ValueError(f"The learning rate must be positive, not {self.learning_rate}.")

    @classmethod
    def changed(cls, stored: dict[str, Any], changes: dict[str, Any]) -> "Recipe":
        """A preset's recipe with a user's changes. A radius alone asks for GraphSAM."""
        values = {**stored, **changes}
        if (
            "rho" in changes
            and "optimizer" not in changes
            and values.get("optimizer") not in WRAPPERS
        ):
            values["optimizer"] = "graphsam"
        return cls(**values)

    def make_optimizer(self, steps_per_epoch: int) -> keras.Optimizer:
        """Warm-up takes at most a tenth of the run."""
        steps = self.epochs * steps_per_epoch
        warmup = min(round(self.warmup_epochs * steps_per_epoch), steps // 10)
        rate = keras.optimizers.schedules.CosineDecay(
            self.learning_rate / max(warmup, 1),
            steps - warmup,
            alpha=0.01 if self.schedule == "cosine" else 1.0,
            warmup_target=self.learning_rate if warmup else None,
            warmup_steps=warmup,
        )
        if self.optimizer == "adam":
            return keras.optimizers.Adam(rate, weight_decay=self.weight_decay or None)
        if self.optimizer == "muon":
            decay = self.weight_decay
            return BlockMuon(rate, weight_decay=decay, adam_weight_decay=decay)
        inner = keras.optimizers.AdamW(rate, weight_decay=self.weight_decay)
        if self.optimizer == "adamw":
            return inner
        rho = _RADII.get(self.optimizer, _USUAL_RADIUS) if self.rho is None else self.rho
        options: dict[str, Any] = {"rho": optimizers.schedules.FollowLearningRate(rho)}
        if self.optimizer == "looksam":
            options["alpha"] = _LOOKSAM_ALPHA
        if self.optimizer == "aesam":
            options["total_steps"] = steps
        return WRAPPERS[self.optimizer](inner, **options)
