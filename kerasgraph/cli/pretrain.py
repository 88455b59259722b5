"""`kerasgraph pretrain`."""

from pathlib import Path
from typing import Annotated

import typer

from kerasgraph.cli.common import Data, SmilesColumn
from kerasgraph.cli.display import Display
from kerasgraph.runs import pretraining
from kerasgraph.runs.pretext import OBJECTIVES
from kerasgraph.runs.source import open_source

_USUAL = pretraining.PretrainSettings()
_OBJECTIVES = ",".join(_USUAL.objectives)


def pretrain(
    data: Data,
    out: Annotated[Path, typer.Option(help="The folder for the run, which becomes a preset.")],
    smiles_column: SmilesColumn = None,
    preset: Annotated[
        str, typer.Option(help="The architecture. If it has weights, they are trained further.")
    ] = _USUAL.preset,
    objectives: Annotated[
        str, typer.Option(help=f"What to predict, with commas: {', '.join(OBJECTIVES)}.")
    ] = _OBJECTIVES,
    epochs: Annotated[int, typer.Option(min=1, help="Passes over the molecules.")] = _USUAL.epochs,
    batch_size: Annotated[int, typer.Option(min=1, help="Graphs in a batch.")] = _USUAL.batch_size,
    learning_rate: Annotated[float, typer.Option(help="At its peak.")] = _USUAL.learning_rate,
    optimizer: Annotated[str, typer.Option(help="muon or adamw.")] = _USUAL.optimizer,
    seed: Annotated[
        int, typer.Option(min=0, max=2**31 - 1, help="For the weights, the order and the masks.")
    ] = 0,
    resume: Annotated[bool, typer.Option("--resume", help="Continue a stopped run.")] = False,
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Replace an earlier run.")] = False,
) -> None:
    """Pretrain a backbone on DATA's molecules, which need no labels, for `train --preset`."""
    folder = pretraining.PretrainFolder(out)
    folder.check_usable(resume, overwrite, inputs=[Path(data), Path(preset) / folder.config.name])
    chosen = tuple(name.strip().lower() for name in objectives.split(","))
    settings = pretraining.PretrainSettings(
        preset, chosen, epochs, batch_size, learning_rate, seed, optimizer.lower()
    )
    source, display = open_source(data, smiles_column, []), Display()
    display.show_training_source(source)
    pretraining.pretrain(source, settings, folder, display.say, resume)
    display.say(f"To fine-tune it: kerasgraph train molecules.csv --out run --preset {out}")
