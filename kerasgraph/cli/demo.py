"""`kerasgraph demo`."""

import itertools
from pathlib import Path
from typing import Annotated

import typer

from kerasgraph.cli import train
from kerasgraph.data.table import read_table, write_table
from kerasgraph.runs.folder import RunFolder


def demo(
    out: Annotated[
        Path | None, typer.Option(help="The folder for the run. By default a new kerasgraph-demo.")
    ] = None,
    epochs: Annotated[int | None, typer.Option(min=1, help="The most epochs to run.")] = None,
) -> None:
    """Fine-tune on 1,017 measured compounds that come with RDKit. Needs no network."""
    if out is None:
        names = (f"kerasgraph-demo{f'-{n}' if n > 1 else ''}" for n in itertools.count(1))
        out = next(Path(name) for name in names if not Path(name).exists())
    RunFolder(out).check_usable(resume=False, overwrite=False)
    table = out / "CHEMBL2321810.csv"
    write_table(table, ["compound_id", "smiles", "activity"], _compounds())
    typer.echo("The data is ChEMBL's assay CHEMBL2321810 (CC BY-SA 3.0), as RDKit ships it.")
    train.train(str(table), out, split=train.Split.random, epochs=epochs)
    typer.echo(
        f"For your own molecules: kerasgraph predict {out} molecules.csv --out predicted.csv"
    )


def _compounds() -> list[list[str]]:
    import rdkit
    from rdkit import RDConfig

    for contrib in (Path(rdkit.__file__).parent / "Contrib", Path(RDConfig.RDContribDir)):
        folder = contrib / "FreeWilson" / "data"
        if folder.is_dir():
            activity = {row[0]: row[1] for row in read_table(folder / "CHEMBL2321810_act.csv").rows}
            molecules = read_table(folder / "CHEMBL2321810.smi").rows
            return [[name, smiles, activity[name]] for smiles, name in molecules]
    raise FileNotFoundError("This RDKit has no Contrib/FreeWilson/data. The one from pip has it.")
