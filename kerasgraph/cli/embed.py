"""`kerasgraph embed`."""

from pathlib import Path
from typing import Annotated

import typer

from kerasgraph.cli.common import Data, OutTable, OverwriteFile, SmilesColumn
from kerasgraph.cli.display import Display
from kerasgraph.data.dataset import DEFAULT_FEATURIZER
from kerasgraph.runs import prediction, trained
from kerasgraph.runs.folder import RunFolder
from kerasgraph.runs.source import stream_source


def embed(
    model: Annotated[
        str, typer.Argument(help="A run's folder, a .keras file, or a preset that has weights.")
    ],
    data: Data,
    out: OutTable,
    smiles_column: SmilesColumn = None,
    overwrite: OverwriteFile = False,
) -> None:
    """Write DATA's rows and columns, with each molecule's vector and an `error` column."""
    folder = RunFolder(model)
    protected = [Path(data), folder.path, *folder.files]
    prediction.check_output(out, protected, overwrite, "embeddings")
    backbone, hint = trained.open_backbone(model)
    featurizer = backbone.featurizer or DEFAULT_FEATURIZER
    total, sources = stream_source(data, smiles_column, hint, featurizer)
    display = Display()
    display.note_output_name(out)
    parts = (
        (source.table, source.dataset, backbone.predict(source.dataset)["graph_output"])
        for source in display.following(sources, total)
    )
    prediction.write_embeddings(out, parts)
    display.say(f"Wrote {total} rows of {backbone.hidden_dim} numbers to {out}.")
