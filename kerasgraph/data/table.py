"""Delimited text files, as people and spreadsheets save them."""

import codecs
import collections
import csv
import dataclasses
import gzip
import io
import itertools
import re
import zlib
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from kerasgraph.files import PathLike, atomic_path

_DELIMITERS = ",;\t|"
_BYTE_ORDER_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)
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
    source, text = str(path), _read_text(Path(path))
    if ".smi" in (suffix.lower() for suffix in Path(path).suffixes[-2:]):
        return _read_smi(source, text)
    hint = re.match(r'"?sep=(.)"?[,;\t]*\r?\n', text, re.IGNORECASE)  # a spreadsheet's convention
    if hint:
        delimiter, text = hint[1], "\n" + text[hint.end() :]
    else:
        delimiter = max(_DELIMITERS, key=lambda mark: _regularity(source, text, mark))
    records = list(_records(source, text, delimiter))
    if not records:
        raise ValueError(f"{source} is empty.")
    start = _header_position(records[:50])
    header, body = records[start][1], records[start + 1 :]
    for line, cells in body:
        if any(cells[len(header) :]):
            raise ValueError(
                f"{source}, line {line}: {len(cells)} cells, but the header (line "
                f"{records[start][0]}) has {len(header)}. Quote cells that contain {delimiter!r}."
            )
    rows = [cells + [""] * (len(header) - len(cells)) for _, cells in body]
    used = [i for i, name in enumerate(header) if name or any(row[i] for row in rows)]
    return Table(
        source,
        [header[i] for i in used],
        [[row[i] for i in used] for row in rows],
        [line for line, _ in body],
    )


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


def _read_text(path: Path) -> str:
    if not path.is_file():
        raise FileNotFoundError(f"{path} is not a file.")
    raw = path.read_bytes()
    if raw.startswith(b"\x1f\x8b"):
        try:
            raw = gzip.decompress(raw)
        except (OSError, EOFError, zlib.error) as error:
            raise ValueError(f"{path} is a damaged gzip file: {error}") from None
    encodings = [name for mark, name in _BYTE_ORDER_MARKS if raw.startswith(mark)][:1]
    if not encodings and raw[:200].count(0) > len(raw[:200]) / 3:
        encodings = ["utf-16-le" if raw[0] else "utf-16-be"]
    for encoding in encodings or ["utf-8-sig", "cp1252"]:
        try:
            text = raw.decode(encoding)
        except UnicodeError:
            continue
        if "\0" not in text:
            return text.rstrip("\x1a")
    raise ValueError(
        f"{path} is not text in UTF-8, UTF-16 or Windows-1252. Save it as a CSV in UTF-8."
    )


def _read_smi(source: str, text: str) -> Table:
    records = [
        (line, [*content.strip().split(None, 1), ""][:2])
        for line, content in enumerate(text.splitlines(), 1)
        if content.strip()
    ]
    if records and _fold(records[0][1][0]) == "smiles":
        del records[0]
    return Table(source, ["smiles", "name"], [r[1] for r in records], [r[0] for r in records])


def _records(source: str, text: str, delimiter: str) -> Iterator[Record]:
    # Without `strict`, an unclosed quote would swallow the rest of the file as one cell.
    reader = csv.reader(
        io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=True, strict=True
    )
    line = 1
    try:
        for cells in reader:
            cells = [cell.strip() for cell in cells]
            if any(cells):
                yield line, cells
            line = reader.line_num + 1
    except csv.Error as error:
        raise ValueError(f"{source}, line {line}: {error}. Check the quotes there.") from None


def _regularity(source: str, text: str, delimiter: str) -> tuple[int, int]:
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
