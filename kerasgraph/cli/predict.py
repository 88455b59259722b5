"""`kerasgraph predict`."""

from pathlib import Path
from typing import Annotated

import typer

from kerasgraph.cli.common import Data, OutTable, OverwriteFile, SmilesColumn
from kerasgraph.cli.display import Display
from kerasgraph.data.dataset import DEFAULT_FEATURIZER
from kerasgraph.runs import prediction, trained
from kerasgraph.runs.folder import RunFolder
from kerasgraph.runs.source import stream_source


def predict(
    run: Annotated[Path, typer.Argument(metavar="DIR", help="A run's folder, or a .keras file.")],
    data: Data,
    out: OutTable,
    smiles_column: SmilesColumn = None,
    overwrite: OverwriteFile = False,
) -> None:
    """Write DATA's rows and columns, with a prediction for each target and an `error` column."""
    prediction.check_output(out, [Path(data), run, *RunFolder(run).files], overwrite, "predictions")
    model, hint = trained.open_task(run)
    featurizer = model.featurizer or DEFAULT_FEATURIZER
    total, sources = stream_source(data, smiles_column, hint, featurizer)
    display = Display()
    display.note_output_name(out)
    parts = (
        (source.table, source.dataset, prediction.predict_members(model, source.dataset))
        for source in display.following(sources, total)
    )
    prediction.write_predictions(out, model, parts)
    display.say(f"Wrote {total} rows to {out}.")
