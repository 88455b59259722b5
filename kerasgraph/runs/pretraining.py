"""One pretraining run, from unlabelled molecules to a preset."""

import dataclasses
import hashlib
import json
import math
import os
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import keras
import numpy as np

import kerasgraph
from kerasgraph import presets
from kerasgraph.callbacks import SeedEachEpoch
from kerasgraph.data import GraphDataset, bulk
from kerasgraph.files import PathLike, read_json, write_json
from kerasgraph.models.backbone import GraphBackbone
from kerasgraph.presets.preset import CONFIG_FILE, WEIGHTS_FILE
from kerasgraph.runs import pretext
from kerasgraph.runs.folder import RunFolder
from kerasgraph.runs.recipe import Recipe
from kerasgraph.runs.source import Source

FEWEST_MOLECULES = 10
_MOST_HELD_OUT = 2048
Say = Callable[[str], None]


class PretrainFolder(RunFolder):
    """The folder that `kerasgraph pretrain` writes. Once it is finished, it is a preset."""

    def __init__(self, path: PathLike) -> None:
        super().__init__(path)
        self.config, self.weights = self.path / CONFIG_FILE, self.path / WEIGHTS_FILE

    @property
    def files(self) -> list[Path]:
        return [self.config, self.weights, *super().files]

    def write_preset(self, config: dict[str, Any], tensors: dict[str, np.ndarray]) -> None:
        with tempfile.TemporaryDirectory(prefix=".partial-", dir=self.path) as scratch:
            presets.write_preset(Path(scratch, "preset"), config, tensors)
            for file in (self.weights, self.config):  # without the second, it is no preset
                os.replace(Path(scratch, "preset", file.name), file)


@dataclasses.dataclass(frozen=True)
class PretrainSettings:
    """The choices of a pretraining run."""

    preset: str = "gradformer_small"
    objectives: tuple[str, ...] = ("descriptors", "fingerprint", "atoms")
    epochs: int = 10
    batch_size: int = 128
    learning_rate: float = 4e-3
    seed: int = 0
    optimizer: str = "muon"
    weight_decay: float = 0.05

    def __post_init__(self) -> None:
        chosen = set(self.objectives)
        if not chosen or len(chosen) < len(self.objectives) or chosen - set(pretext.OBJECTIVES):
            raise ValueError(
                f"The objectives are {', '.join(pretext.OBJECTIVES)}. Name some of them, each "
                f"once, not {','.join(self.objectives)!r}."
            )
        if self.optimizer not in ("muon", "adamw"):
            raise ValueError(f"Pretraining's optimizer is muon or adamw, not {self.optimizer!r}.")
        self.recipe()

    def recipe(self) -> Recipe:
        return Recipe(
            self.optimizer,
            self.learning_rate,
            self.weight_decay,
            epochs=self.epochs,
            warmup_epochs=0.2,
        )


def pretrain(
    source: Source,
    settings: PretrainSettings,
    folder: PretrainFolder,
    say: Say,
    resume: bool = False,
) -> dict[str, Any]:
    """Pretrain, write the folder's files, and return what `metrics.json` holds."""
    keras.utils.set_random_seed(settings.seed)
    base = presets.find_preset(settings.preset)
    backbone = GraphBackbone.from_preset(settings.preset)
    dataset = _molecules(source, backbone, settings)
    folder.start(_record(source, dataset, settings), resume)
    if folder.metrics.exists():
        say(f"The run in {folder.path} is finished already.")
        return read_json(folder.metrics)

    labels = pretext.Labels(
        dataset, bulk.describe(dataset.smiles or [], backbone.featurizer, _tenths(say))
    )
    order = np.random.default_rng(settings.seed).permutation(dataset.num_rows)
    val_rows, train_rows = np.split(order, [min(_MOST_HELD_OUT, dataset.num_rows // 10)])
    train, val = (
        pretext.PretextBatches(backbone, dataset, rows, labels, settings.objectives, steps)
        for rows, steps in ((train_rows, pretext.ROUND_STEPS), (val_rows, math.inf))
    )
    optimizer = settings.recipe().make_optimizer(train.rounds * len(train))
    model = pretext.pretext_model(backbone, settings.objectives, optimizer)
    say(
        f"Pretraining {settings.preset} ({backbone.count_params():,} weights) on "
        f"{keras.backend.backend()}: {len(train_rows):,} molecules, {settings.epochs} epoch(s)."
    )
    rounds = _Rounds(train, folder, say)
    if folder.checkpoint.exists():
        optimizer.build(model.trainable_variables)
        _, rounds.history = folder.load_checkpoint(model, 0)
        say(f"Resuming after epoch {rounds.history[-1]['epoch']:g}.")
    if len(rounds.history) < settings.epochs * train.rounds:
        model.fit(
            train,
            validation_data=val,
            epochs=settings.epochs * train.rounds,
            initial_epoch=len(rounds.history),
            callbacks=[SeedEachEpoch(settings.seed), rounds],
            shuffle=False,
            verbose=0,
        )

    config, tensors = backbone.preset_parts()
    config |= {name: base.config[name] for name in ("head", "recipe") if name in base.config}
    folder.write_preset(config, tensors)
    last = rounds.history[-1]
    folder.write_history(rounds.history)
    metrics = {
        "val": {name[4:]: value for name, value in last.items() if name.startswith("val_")},
        "rows": {
            "train": len(train_rows),
            "val": len(val_rows),
            "skipped": source.dataset.num_rows - dataset.num_rows,
        },
        "epochs": settings.epochs,
        "seconds": round(sum(row["seconds"] for row in rounds.history), 1),
    }
    write_json(folder.metrics, metrics)
    folder.checkpoint.unlink()
    return metrics


def _molecules(source: Source, backbone: GraphBackbone, settings: PretrainSettings) -> GraphDataset:
    """The valid rows, as the backbone reads them."""
    if source.dataset.smiles is None:
        raise ValueError(f"Pretraining needs molecules, and {source.table.source} has no SMILES.")
    if backbone.featurizer is None:
        raise ValueError(f"The preset {settings.preset} reads other graphs than molecules.")
    dataset = backbone.as_dataset(source.dataset)
    if dataset.num_graphs < FEWEST_MOLECULES:
        raise ValueError(
            f"{source.table.source} holds {dataset.num_graphs} valid molecule(s). Pretraining "
            f"needs at least {FEWEST_MOLECULES}, and is meant for many thousands."
        )
    dataset = dataset.subset(dataset.valid_rows)
    dataset.batch_size, dataset.seed = settings.batch_size, settings.seed
    return dataset


def _record(source: Source, dataset: GraphDataset, settings: PretrainSettings) -> dict[str, Any]:
    from rdkit import rdBase

    digest = hashlib.sha256(json.dumps(dataset.smiles).encode()).hexdigest()[:16]
    setting = {"backend": keras.backend.backend(), "rdkit": rdBase.rdkitVersion, "data": digest}
    return {
        "kerasgraph_version": kerasgraph.__version__,
        "command": "pretrain",
        "source": source.table.source,
        "settings": {**dataclasses.asdict(settings), **setting},
    }


def _tenths(say: Say) -> Callable[[float], None]:
    said = {0}

    def on_progress(share: float) -> None:
        if int(10 * share) not in said:
            said.add(int(10 * share))
            say(f"Computing descriptors: {share:.0%}")

    return on_progress


class _Rounds(keras.callbacks.Callback):
    """Deals each round's batches, and writes a checkpoint after it."""

    def __init__(self, batches: pretext.PretextBatches, folder: RunFolder, say: Say) -> None:
        super().__init__()
        self._batches, self._folder, self._say = batches, folder, say
        self.history: list[dict[str, float]] = []

    def on_epoch_begin(self, epoch: int, logs: Any = None) -> None:
        self._started = time.perf_counter()
        self._batches.start_round(epoch)

    def on_epoch_end(self, epoch: int, logs: Any = None) -> None:
        row = {"epoch": round((epoch + 1) / self._batches.rounds, 3)}
        row |= {name: float(logs[name]) for name in sorted(logs)}
        if not all(map(math.isfinite, row.values())):
            raise FloatingPointError(
                f"Pretraining diverged by epoch {row['epoch']:g}. Try a lower --learning-rate."
            )
        self.history.append({**row, "seconds": round(time.perf_counter() - self._started, 1)})
        self._folder.save_checkpoint(self.model, [], self.history)
        self._say(f"Epoch {row['epoch']:g}: loss {row['loss']:.4g}, held out {row['val_loss']:.4g}")
