"""`kerasgraph predict`."""

from pathlib import Path
from typing import Annotated

import typer

from kerasgraph import backend
from kerasgraph.cli.common import Data, SmilesColumn
from kerasgraph.cli.display import Display
from kerasgraph.data.dataset import DEFAULT_FEATURIZER
from kerasgraph.models import GraphTask
from kerasgraph.runs.folder import RunFolder
from kerasgraph.runs.prediction import check_output, write_predictions
from kerasgraph.runs.source import stream_source
from kerasgraph.saving import load_model


def predict(
    run: Annotated[Path, typer.Argument(metavar="DIR", help="A run's folder, or a .keras file.")],
    data: Data,
    out: Annotated[Path, typer.Option(help="The CSV to write.")],
    smiles_column: SmilesColumn = None,
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Replace any file.")] = False,
) -> None:
    """Write DATA's rows and columns, with a prediction for each target and an `error` column."""
    folder = RunFolder(run)
    check_output(out, [Path(data), run, *folder.files], overwrite)
    record = folder.read_record() if folder.record.is_file() else {}
    if record.get("command") == "search":
        raise ValueError(f"{run} holds a search. Its predictions.csv has a row for every node.")
    if record.get("command") == "pretrain":
        raise ValueError(f"{run} holds a pretraining. Fine-tune it first, with `train --preset`.")
    if record and not folder.model.exists():
        raise ValueError(f"The run in {run} is not finished. Continue it with `train --resume`.")
    model = load_model(run, compile=False)
    if not isinstance(model, GraphTask) or model.LABELS_NODES:
        raise ValueError(f"{run} holds a {type(model).__name__}, not a task on whole graphs.")
    model.jit_compile = backend.SUPPORTS_XLA
    featurizer = model.featurizer or DEFAULT_FEATURIZER
    total, sources = stream_source(data, smiles_column, record.get("smiles_column"), featurizer)
    display = Display()
    parts = (
        (source.table, source.dataset, model.predict(source.dataset, verbose=0))
        for source in display.following(sources, total)
    )
    write_predictions(out, model, parts)
    display.say(f"Wrote {total} rows to {out}.")
