"""Delimited text files, as people and spreadsheets save them."""

import collections
import csv
import dataclasses
import itertools
import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from kerasgraph.data.text_file import TextFile
from kerasgraph.files import PathLike, atomic_path

_DELIMITERS = ",;\t|"
Record = tuple[int, list[str]]


@dataclasses.dataclass
class Table:
    """Cells as text, with the line of the file on which each row starts."""

    source: str
    header: list[str]
    rows: list[list[str]]
    lines: list[int]

    def find(self, name: str) -> int:
        """The position of a column. Letter case and spaces count only to break a tie."""
        matches = [i for i, column in enumerate(self.header) if column == name] or [
            i for i, column in enumerate(self.header) if _fold(column) == _fold(name)
        ]
        if len(matches) > 1:
            raise ValueError(f"{self.source} has {len(matches)} columns {name!r}. Rename one.")
        if not matches:
            raise ValueError(f"{self.source} has no column {name!r}. It has: {self.listing()}.")
        return matches[0]

    def column(self, position: int) -> list[str]:
        return [row[position] for row in self.rows]

    def select(self, rows: Iterable[int]) -> "Table":
        chosen = list(rows)
        cells, lines = [self.rows[i] for i in chosen], [self.lines[i] for i in chosen]
        return dataclasses.replace(self, rows=cells, lines=lines)

    def listing(self, positions: Sequence[int] | None = None) -> str:
        """Column names for a message."""
        names = self.header if positions is None else [self.header[i] for i in positions]
        more = f" and {len(names) - 12} more" if len(names) > 12 else ""
        return ", ".join(map(repr, names[:12])) + more


def read_table(path: PathLike) -> Table:
    """Read a table, finding its encoding, delimiter and header.

    Blank rows are no rows. A `.smi` file has a SMILES and an optional name on each line.
    """
    return next(read_parts(path))


def read_parts(path: PathLike, size: int | None = None) -> Iterator[Table]:
    """`read_table`, in parts of at most `size` rows. There is always a first part."""
    source, text = str(path), TextFile(path)
    is_smi = ".smi" in (suffix.lower() for suffix in Path(path).suffixes[-2:])
    header, body = (["smiles", "name"], _smi_rows(text)) if is_smi else _delimited(source, text)
    records = list(itertools.islice(body, size))
    while True:
        yield Table(source, header, [r[1] for r in records], [r[0] for r in records])
        if not (records := list(itertools.islice(body, size))):
            return


def write_table(path: PathLike, header: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    """Write a CSV atomically. A cell that a spreadsheet would run gets a leading `'`."""
    with atomic_path(path) as scratch, open(scratch, "w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file)
        for row in itertools.chain([header], rows):
            writer.writerow([_defuse(cell) for cell in row])


def _defuse(cell: str) -> str:
    formula = cell.startswith(("=", "+", "-", "@", "\t", "\r"))
    return "'" + cell if formula and not re.fullmatch(r"[+-][\d.,]*([eE][+-]?\d+)?", cell) else cell


def _fold(name: str) -> str:
    return " ".join(name.split()).casefold()


def _delimited(source: str, text: TextFile) -> tuple[list[str], Iterator[Record]]:
    """The header and the rows, without the columns that have neither a name nor a value."""
    # A first line such as `sep=;` is a spreadsheet's convention.
    hint = re.match(r'"?sep=(.)"?[,;\t]*\r?\n', next(iter(text), ""), re.IGNORECASE)
    if hint:
        delimiter = hint[1]
    else:
        delimiter = max(_DELIMITERS, key=lambda mark: _regularity(source, text, mark))

    def records() -> Iterator[Record]:
        lines = itertools.chain(["\n"], itertools.islice(text, 1, None)) if hint else text
        return _records(source, lines, delimiter)

    first = list(itertools.islice(records(), 50))
    if not first:
        raise ValueError(f"{source} is empty.")
    start = _header_position(first)
    header_line, header = first[start]

    def body() -> Iterator[Record]:
        for line, cells in itertools.islice(records(), start + 1, None):
            if any(cells[len(header) :]):
                raise ValueError(
                    f"{source}, line {line}: {len(cells)} cells, but the header (line "
                    f"{header_line}) has {len(header)}. Quote cells that contain {delimiter!r}."
                )
            yield line, cells + [""] * (len(header) - len(cells))

    unused = {i for i, name in enumerate(header) if not name}
    for _, cells in body() if unused else ():
        unused = {i for i in unused if not cells[i]}
    used = [i for i in range(len(header)) if i not in unused]
    return [header[i] for i in used], ((line, [row[i] for i in used]) for line, row in body())


def _smi_rows(text: TextFile) -> Iterator[Record]:
    filled = ((line, content.strip()) for line, content in enumerate(text, 1) if content.strip())
    for position, (line, content) in enumerate(filled):
        cells = [*content.split(None, 1), ""][:2]
        if position or _fold(cells[0]) != "smiles":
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


def _header_position(records: list[Record]) -> int:
    """Skip titles and comments: lines above the table that fill at most one of its columns."""
    filled = [sum(map(bool, cells)) for _, cells in records]
    for position, (_, cells) in enumerate(records):
        if cells[0].startswith("#") and len(cells) != len(records[-1][1]):
            continue
        names_smiles = any(_fold(cell).endswith("smiles") and " " not in cell for cell in cells)
        if filled[position] > 1 or names_smiles:
            return position
    return 0
