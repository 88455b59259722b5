"""Finding a table's header among the rows of a file or a sheet."""

import itertools
from collections.abc import Callable, Iterator

MAX_COLUMNS = 16_384
"""As many as a spreadsheet has."""

Record = tuple[int, list[str]]
"""A row that is not blank: the line on which it starts, and its cells."""

Body = tuple[list[str], Iterator[Record]]


def fold(name: str) -> str:
    return " ".join(name.split()).casefold()


def names_smiles(cells: list[str]) -> bool:
    return any(fold(cell).endswith("smiles") and " " not in cell for cell in cells)


def check_width(source: str, line: int, columns: int) -> None:
    if columns > MAX_COLUMNS:
        raise ValueError(
            f"{source}, line {line}: {columns:,} columns, over the limit of {MAX_COLUMNS:,}."
        )


def split_header(source: str, records: Callable[[], Iterator[Record]], advice: str = "") -> Body:
    """The header and the rows, without the columns that have neither a name nor a value.

    `records` reads from the start each time. `advice` is for a row wider than the header.
    """
    first = list(itertools.islice(records(), 50))
    if not first:
        raise ValueError(f"{source} is empty.")
    start = _header_position(first)
    header_line, header = first[start]
    check_width(source, header_line, len(header))

    def body() -> Iterator[Record]:
        for line, cells in itertools.islice(records(), start + 1, None):
            if any(cells[len(header) :]):
                raise ValueError(
                    f"{source}, line {line}: {len(cells)} cells, but the header (line "
                    f"{header_line}) has {len(header)}. {advice}"
                )
            yield line, cells + [""] * (len(header) - len(cells))

    unused = {i for i, name in enumerate(header) if not name}
    for _, cells in body() if unused else ():
        unused = {i for i in unused if not cells[i]}
    used = [i for i in range(len(header)) if i not in unused]
    return [header[i] for i in used], ((line, [row[i] for i in used]) for line, row in body())


def _header_position(records: list[Record]) -> int:
    """Skip titles and comments: lines above the table that fill at most one of its columns."""
    filled = [sum(map(bool, cells)) for _, cells in records]
    for position, (_, cells) in enumerate(records):
        if cells[0].startswith("#") and len(cells) != len(records[-1][1]):
            continue
        if filled[position] > 1 or names_smiles(cells):
            return position
    return 0
