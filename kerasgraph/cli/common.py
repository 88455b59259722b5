"""Options and error handling that the commands share."""

import os
from pathlib import Path
from typing import Annotated, Any

import typer
from typer.core import TyperCommand

Data = Annotated[
    str,
    typer.Argument(metavar="DATA", help="A table of molecules, or a dataset's name, such as esol."),
]
SmilesColumn = Annotated[
    str | None, typer.Option(help="The column of SMILES, if it is not obvious.")
]
TargetColumns = Annotated[
    list[str] | None,
    typer.Option(help="One or more columns to predict. By default all that look like labels."),
]
OutTable = Annotated[Path, typer.Option(help="The CSV to write.")]
OverwriteFile = Annotated[bool, typer.Option("--overwrite", help="Replace any file.")]


class Command(TyperCommand):
    """Lets `--target-columns` take several values, and turns bad input into a message."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        spread: list[str] = []
        listing = False
        for argument in args:
            if argument.startswith("-"):
                listing = argument.partition("=")[0] == "--target-columns"
            elif listing and spread[-1] != "--target-columns":
                spread.append("--target-columns")
            spread.append(argument)
        return super().parse_args(ctx, spread)

    def invoke(self, ctx: Any) -> Any:
        try:
            return super().invoke(ctx)
        except (ValueError, OSError, FloatingPointError) as error:
            if os.environ.get("KERASGRAPH_TRACEBACK") or isinstance(error, BrokenPipeError):
                raise
            typer.echo(f"Error: {error}", err=True)
            raise typer.Exit(1) from None
