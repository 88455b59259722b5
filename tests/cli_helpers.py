import csv

from typer.testing import CliRunner

from kerasgraph.cli import app


def run(*arguments, fails=False):
    result = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
    assert (result.exit_code != 0) == fails, result.output
    return result.output


def read(path):
    return list(csv.DictReader(path.read_text().splitlines()))
