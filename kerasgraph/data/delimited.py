"""Delimited text, as people and spreadsheets save it, and `.smi` files."""

import collections
import csv
import itertools
import re
from collections.abc import Iterable, Iterator

from kerasgraph.data.header import Body, Record, fold, split_header
from kerasgraph.data.text_file import TextFile

_DELIMITERS = ",;\t|"


def read_delimited(source: str, text: TextFile) -> Body:
    # A first line such as `sep=;` is a spreadsheet's convention.
    hint = re.match(r'"?sep=(.)"?[,;\t]*\r?\n', next(iter(text), ""), re.IGNORECASE)
    if hint:
        delimiter = hint[1]
    else:
        delimiter = max(_DELIMITERS, key=lambda mark: _regularity(source, text, mark))

    def records() -> Iterator[Record]:
        lines = itertools.chain(["\n"], itertools.islice(text, 1, None)) if hint else text
        return _records(source, lines, delimiter)

    return split_header(source, records, f"Quote cells that contain {delimiter!r}.")


def read_smi(text: TextFile) -> Body:
    """A SMILES and an optional name on each line."""
    return ["smiles", "name"], _smi_rows(text)


def _smi_rows(text: TextFile) -> Iterator[Record]:
    filled = ((line, content.strip()) for line, content in enumerate(text, 1) if content.strip())
    for position, (line, content) in enumerate(filled):
        cells = [*content.split(None, 1), ""][:2]
        if position or fold(cells[0]) != "smiles":
            yield line, cells


def _records(source: str, lines: Iterable[str], delimiter: str) -> Iterator[Record]:
    # Without `strict`, an unclosed quote would swallow the rest of the file as one cell.
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True)
    line = 1
    try:
        for cells in reader:
            cells = [cell.strip() for cell in cells]
            if any(cells):
                yield line, cells
            line = reader.line_num + 1
    except csv.Error as error:
        raise ValueError(f"{source}, line {line}: {error}. Check the quotes there.") from None


def _regularity(source: str, text: TextFile, delimiter: str) -> tuple[int, int]:
    """How many of the first rows share one width above 1, and how many rows were readable."""
    widths = []
    try:
        for _, cells in itertools.islice(_records(source, text, delimiter), 50):
            widths.append(len(cells))
    except ValueError:
        pass  # the wrong delimiter, or a fault that the full read reports
    counts = collections.Counter(width for width in widths if width > 1)
    return max(counts.values(), default=0), len(widths)
