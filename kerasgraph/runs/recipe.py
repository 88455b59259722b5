"""A preset's training recipe, and the optimizer that it describes."""

import dataclasses
import functools
from collections.abc import Callable
from typing import Any

import keras

from kerasgraph import optimizers

WRAPPERS: dict[str, Callable[..., Any]] = {
    "sam": optimizers.SAM,
    "asam": functools.partial(optimizers.SAM, rho=0.5, adaptive=True),
    "graphsam": optimizers.GraphSAM,
    "looksam": optimizers.LookSAM,
    "aesam": optimizers.AESAM,
    "randomsam": optimizers.RandomSAM,
    "vasso": optimizers.VaSSO,
}
OPTIMIZERS = ("adam", "adamw", *WRAPPERS)


@dataclasses.dataclass(frozen=True)
class Recipe:
    """How to train. A wrapper's inner optimizer is AdamW; `rho=None` is the wrapper's default."""

    optimizer: str = "graphsam"
    learning_rate: float = 1e-3
    weight_decay: float = 0.01
    batch_size: int = 32
    epochs: int = 60
    warmup_epochs: float = 3
    schedule: str = "cosine"
    patience: int | None = 25
    rho: float | None = None

    def __post_init__(self) -> None:
        if self.optimizer not in OPTIMIZERS:
            raise ValueError(
                f"Unknown optimizer {self.optimizer!r}. Choose from: {', '.join(OPTIMIZERS)}."
            )
        if self.rho is not None and self.optimizer not in WRAPPERS:
            raise ValueError(f"{self.optimizer} has no rho. It is for: {', '.join(WRAPPERS)}.")
        if self.schedule not in ("cosine", "constant"):
            raise ValueError(f"The schedule must be cosine or constant, not {self.schedule!r}.")
        if not 0 < self.learning_rate < float("inf"):
            raise ValueError(f"The learning rate must be positive, not {self.learning_rate}.")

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
        inner = keras.optimizers.AdamW(rate, weight_decay=self.weight_decay)
        if self.optimizer == "adamw":
            return inner
        options: dict[str, Any] = {} if self.rho is None else {"rho": self.rho}
        if self.optimizer == "graphsam" and self.rho is not None:
            options["rho"] = optimizers.schedules.FollowLearningRate(self.rho)
        if self.optimizer == "aesam":
            options["total_steps"] = steps
        return WRAPPERS[self.optimizer](inner, **options)
