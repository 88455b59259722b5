"""How `compile(optimizer=Teleportation(...))` gets its teleports into `fit`.

A teleport happens between steps, and needs the model and some data, which an optimizer never
sees. So creating the first `Teleportation` wraps `keras.Model.fit` and `train_on_batch`. For a
model with one, `fit` gets a callback. For every other model, the originals run untouched.
"""

import bisect
import contextlib
import functools
import inspect
import logging
from collections.abc import Iterator
from typing import Any

import keras

from kerasgraph.callbacks import with_first
from kerasgraph.optimizers.teleport_data import Sampler
from kerasgraph.optimizers.wrapper import wrappers_of
from kerasgraph.symmetry.teleporter import RankError, Teleporter

_original_fit, _original_train_on_batch = keras.Model.fit, keras.Model.train_on_batch
_logger = logging.getLogger("kerasgraph")


def install() -> None:
    """Put the hook in place. Doing it again changes nothing."""
    if keras.Model.fit is _original_fit:
        keras.Model.fit, keras.Model.train_on_batch = _fit, _train_on_batch


class _Schedule(keras.callbacks.Callback):
    """Runs the teleports that are due. Its place is first, so that checkpoints see its counts."""

    def __init__(self, optimizer: Any, sampler: Sampler) -> None:
        super().__init__()
        self.optimizer, self.sampler = optimizer, sampler

    def on_train_begin(self, logs: Any = None) -> None:
        self.teleporter = Teleporter(self.model, self.optimizer.settings)
        with contextlib.suppress(FloatingPointError):  # each teleport will say so
            self.teleporter.prepare(self.sampler.draw(self.optimizer.samples, 0)[0])
        if not self.model.optimizer.built:  # in time for BackupAndRestore to fill it
            self.model.optimizer.build(self.model.trainable_variables)

    def on_epoch_begin(self, epoch: int, logs: Any = None) -> None:
        # On JAX the variables cannot be read during an epoch without a costly sync.
        optimizer = self.optimizer
        self.epoch = max(epoch, int(optimizer.epochs_done.numpy()))
        self.first_step = int(keras.ops.convert_to_numpy(optimizer.iterations))
        self.last_step = int(optimizer.last_step.numpy())
        self.epoch_is_due = optimizer.last_epoch.numpy() < self.epoch in optimizer.at_epochs

    def on_train_batch_begin(self, batch: int, logs: Any = None) -> None:
        optimizer = self.optimizer
        step = self.first_step + batch // (optimizer.gradient_accumulation_steps or 1)
        passed = (bisect.bisect_right(optimizer.at_steps, n) for n in (self.last_step, step))
        if not self.epoch_is_due and len(set(passed)) == 1:
            return
        assert self.model is not None  # on JAX, reading it brings the variables up to date
        self.teleport(step)
        if self.epoch_is_due:
            optimizer.last_epoch.assign(self.epoch)
        self.last_step, self.epoch_is_due = step, False

    def teleport(self, step: int) -> None:
        optimizer, samples = self.optimizer, self.optimizer.samples
        refits = [action.most_rows for action in self.teleporter.refits]
        rows = min(samples, max(refits)) if refits else samples
        while True:
            try:
                result = self.teleporter.run(*self.sampler.draw(samples, step, rows))
                break
            except RankError:
                if rows == 1:
                    raise
                rows = rows * 3 // 4
        optimizer.history.append((step, result))
        optimizer.last_step.assign(step)
        (optimizer.rollbacks if result.rolled_back else optimizer.teleports).assign_add(1)
        if result.rolled_back:
            _logger.warning(
                "The teleport at step %d was rolled back: %s.", step, result.rolled_back
            )

    def on_epoch_end(self, epoch: int, logs: Any = None) -> None:
        self.optimizer.epochs_done.assign(self.epoch + 1)
        logs["teleports"] = int(self.optimizer.teleports.numpy())
        logs["teleport_rollbacks"] = int(self.optimizer.rollbacks.numpy())


def _teleportation_of(model: keras.Model) -> Any:
    chain = wrappers_of(getattr(model, "optimizer", None))
    return next((link for link in chain if hasattr(link, "at_steps")), None)


@contextlib.contextmanager
def _driving(optimizer: Any) -> Iterator[None]:
    before, optimizer.driven = optimizer.driven, True
    try:
        yield
    finally:
        optimizer.driven = before


@functools.wraps(_original_fit)
def _fit(model: keras.Model, *args: Any, **kwargs: Any) -> Any:
    optimizer = _teleportation_of(model)
    if optimizer is None:
        return _original_fit(model, *args, **kwargs)
    given = dict(inspect.signature(_original_fit).bind(model, *args, **kwargs).arguments)
    del given["self"]
    sampler = Sampler(model, given, optimizer.settings.seed)
    callbacks = with_first(_Schedule(optimizer, sampler), given.get("callbacks"), model)
    with _driving(optimizer):
        return _original_fit(model, **{**given, "x": sampler.x, "callbacks": callbacks})


@functools.wraps(_original_train_on_batch)
def _train_on_batch(
    model: keras.Model, x: Any, y: Any = None, sample_weight: Any = None, *args: Any, **kwargs: Any
) -> Any:
    optimizer = _teleportation_of(model)
    if optimizer is None:
        return _original_train_on_batch(model, x, y, sample_weight, *args, **kwargs)
    if optimizer.at_epochs:
        raise ValueError("`train_on_batch` has no epochs. Give Teleportation `steps` instead.")
    sampler = Sampler(model, {"x": iter([(x, y, sample_weight)])}, optimizer.settings.seed)
    schedule = optimizer.__dict__.get("_schedule")
    if schedule is None or schedule.model is not model:
        schedule = _Schedule(optimizer, sampler)
        schedule.set_model(model)
        schedule.on_train_begin()
        optimizer.keep("_schedule", schedule)
    schedule.sampler = sampler
    schedule.on_epoch_begin(0)
    schedule.on_train_batch_begin(0)
    with _driving(optimizer):
        return _original_train_on_batch(model, x, y, sample_weight, *args, **kwargs)
