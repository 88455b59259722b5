"""The command line. Each command is one thin file over `kerasgraph.runs`."""

from typing import Annotated

import keras
import typer

from kerasgraph import __version__
from kerasgraph.cli import check, demo, embed, predict, presets, pretrain, search, train
from kerasgraph.cli.common import Command

app = typer.Typer(
    name="kerasgraph",
    help="Train graph transformers on molecules, or search for a network for one large graph.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)


def _show_version(asked: bool) -> None:
    if asked:
        backend = keras.backend.backend()
        typer.echo(f"kerasgraph {__version__}, with Keras {keras.__version__} on {backend}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool,
        typer.Option("--version", callback=_show_version, help="Show the version and backend."),
    ] = False,
) -> None:
    """The options that come before a command."""


for _command in (
    demo.demo,
    presets.presets,
    check.check,
    train.train,
    predict.predict,
    embed.embed,
    pretrain.pretrain,
    search.search,
):
    app.command(cls=Command)(_command)
