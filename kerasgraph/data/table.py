"""Tables of text: reading them from any of our formats, and writing CSV."""

import csv
import dataclasses
import itertools
import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from kerasgraph.data import delimited, sdf, workbook
from kerasgraph.data.header import fold
from kerasgraph.data.text_file import TextFile
from kerasgraph.files import PathLike, atomic_path


@dataclasses.dataclass
class Table:
    """Cells as text, with the line of the file on which each row starts.

    Attributes:
        structures: The column that holds a structure file's molecules, as SMILES.
        faults: By line, why a molecule of such a file could not be read.
        notes: What a user should know about how the table was understood.
    """

    source: str
    header: list[str]
    rows: list[list[str]]
    lines: list[int]
    structures: int | None = None
    faults: dict[int, str] = dataclasses.field(default_factory=dict)
    notes: list[str] = dataclasses.field(default_factory=list)

    def find(self, name: str) -> int:
        """The position of a column. Letter case and spaces count only to break a tie."""
        matches = [i for i, column in enumerate(self.header) if column == name] or [
            i for i, column in enumerate(self.header) if fold(column) == fold(name)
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


def read_table(path: PathLike, kind: str | None = None) -> Table:
    """Read a table, finding its format, encoding, delimiter and header. Blank rows are no rows.

    `kind` is a suffix, such as `".sdf"`, that stands for the file's own.
    """
    return next(read_parts(path, None, kind))


def read_parts(path: PathLike, size: int | None = None, kind: str | None = None) -> Iterator[Table]:
    """`read_table`, in parts of at most `size` rows. There is always a first part."""
    source, structures, faults = str(path), None, dict[int, str]()
    suffixes = {kind} if kind else {suffix.lower() for suffix in Path(path).suffixes[-2:]}
    if workbook.is_workbook(path):
        header, body = workbook.read_workbook(path)
    elif ".smi" in suffixes and ".csv" not in suffixes:
        header, body = delimited.read_smi(TextFile(path))
    elif suffixes & {".sdf", ".sd"} and ".csv" not in suffixes:
        (header, body), structures = sdf.read_records(source, TextFile(path), faults), 0
    else:
        header, body = delimited.read_delimited(source, TextFile(path))
    records = list(itertools.islice(body, size))
    while True:
        rows, lines = [r[1] for r in records], [r[0] for r in records]
        yield Table(source, header, rows, lines, structures, faults)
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
