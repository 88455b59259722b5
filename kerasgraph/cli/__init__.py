"""The command line. Each command is one thin file over `kerasgraph.runs`."""

import typer

from kerasgraph.cli import check, demo, embed, predict, presets, pretrain, search, train
from kerasgraph.cli.common import Command

app = typer.Typer(
    name="kerasgraph",
    help="Train graph transformers on molecules, or search for a network for one large graph.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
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
