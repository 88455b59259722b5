"""Teleporting at chosen steps or epochs of training."""

import dataclasses
import numbers
from collections.abc import Sequence
from typing import Any

import keras
import numpy as np

from kerasgraph.layers.common import register
from kerasgraph.optimizers import teleport_hook
from kerasgraph.optimizers.base import check_count
from kerasgraph.optimizers.wrapper import OptimizerWrapper, wrappers_of
from kerasgraph.symmetry.settings import Settings
from kerasgraph.symmetry.teleporter import TeleportResult

_COUNTERS = {"epochs_done": 0, "last_epoch": -1, "last_step": -1, "teleports": 0, "rollbacks": 0}


@register
class Teleportation(OptimizerWrapper):
    """Teleportation (Zhao et al., 2305.13404) inside `fit`, around any optimizer.

    Each teleport is `kerasgraph.teleport` on a sample of the training data, with another
    sample held out. The logs count `teleports` and `teleport_rollbacks`. The schedule's
    progress is saved with the optimizer, so a resumed run neither repeats nor skips one.

    Args:
        inner_optimizer: Any Keras optimizer or sharpness-aware wrapper, or a name.
        steps: Teleport once this many updates are made: 0 is before the first, which is
            the default if no other time is given.
        epochs: Teleport before these epochs, counted from 0 over all calls of `fit`.
        samples: How many rows, or labelled graphs, a teleport sees. Half as many are held out.
        name: The optimizer's name.
        **settings: `objective`, and the settings of `kerasgraph.teleport`.

    Attributes:
        history: `(step, TeleportResult)` for each teleport in this process.

    Example:
        >>> model = keras.Sequential([keras.layers.Dense(8, "relu"), keras.layers.Dense(1)])
        >>> model.compile(optimizer=Teleportation("sgd", epochs=[1]), loss="mse")
        >>> model.fit(np.eye(6), np.ones(6), epochs=2, verbose=0).history["teleports"]
        [0, 1]
    """

    def __init__(
        self,
        inner_optimizer: keras.Optimizer | str,
        steps: Sequence[int] | int | None = None,
        epochs: Sequence[int] | int | None = None,
        samples: int = 256,
        name: str | None = None,
        **settings: Any,
    ) -> None:
        super().__init__(inner_optimizer, name=name)
        if any(isinstance(link, Teleportation) for link in wrappers_of(inner_optimizer)):
            raise ValueError("One Teleportation cannot wrap another.")
        self.keep("at_steps", _times("steps", 0 if steps is None and epochs is None else steps))
        self.keep("at_epochs", _times("epochs", epochs))
        self.samples = check_count("samples", samples)
        self.settings = Settings(**settings)
        self.history: list[tuple[int, TeleportResult]]
        self.keep("history", [])
        self.driven = False  # true inside `fit` and `train_on_batch`
        teleport_hook.install()

    def build(self, variables: Sequence[keras.Variable]) -> None:
        if self.built:
            return
        super().build(variables)
        for name, value in _COUNTERS.items():
            setattr(self, name, self.add_state(name, dtype="int32", value=value))

    def apply(self, grads: Sequence[Any], trainable_variables: Any = None) -> None:
        if not self.driven:
            raise RuntimeError(
                "Teleportation needs the model and its data, so it works in `model.fit` and "
                "`model.train_on_batch`. In a loop of your own, use the inner optimizer and call "
                "kerasgraph.teleport."
            )
        super().apply(grads, trainable_variables)

    def get_config(self) -> dict[str, Any]:
        schedule = {"steps": list(self.at_steps), "epochs": list(self.at_epochs)}
        settings = dataclasses.asdict(self.settings)
        return {**super().get_config(), **schedule, "samples": self.samples, **settings}


def _times(name: str, value: Any) -> tuple[int, ...]:
    times = [] if value is None else np.ravel(value).tolist()
    if not all(isinstance(time, numbers.Integral) and int(time) >= 0 for time in times):
        raise ValueError(f"`{name}` must be whole numbers from 0 up. Received: {value!r}.")
    return tuple(sorted(set(map(int, times))))
