"""The table in an Excel workbook. A row's number stands for its line."""

import contextlib
import datetime
import functools
import itertools
import warnings
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from kerasgraph.data.header import Body, Record, names_smiles, split_header
from kerasgraph.files import PathLike

MAX_UNZIPPED_BYTES = 1 << 30
_MAX_ROWS = 1 << 20  # Excel's own limit
_ZIP, _BINARY = b"PK\x03\x04", b"\xd0\xcf\x11\xe0"


def is_workbook(path: PathLike) -> bool:
    """Judged by the first bytes, as exports are often misnamed."""
    if not Path(path).is_file():
        return False
    with open(path, "rb") as file:
        return file.read(4) in (_ZIP, _BINARY)


def read_workbook(path: PathLike) -> Body:
    """The only visible sheet that is not empty, or the only one that names a SMILES column."""
    with _opened(path, values=True) as book:
        names = [sheet.title for sheet in book.worksheets if sheet.sheet_state == "visible"]
    starts = {name: list(itertools.islice(_records(path, name), 50)) for name in names}
    filled = [name for name in names if starts[name]]
    named = [name for name in filled if any(names_smiles(cells) for _, cells in starts[name])]
    if not filled:
        raise ValueError(f"{path} is empty.")
    if len(filled) > 1 and len(named) != 1:
        raise ValueError(
            f"{path} has several sheets that may hold the table: "
            f"{', '.join(map(repr, named or filled))}. Hide the others, or save that one alone."
        )
    records = list(_records(path, (named or filled)[0], check_formulas=True))
    width = max(len(cells) for _, cells in records)
    if width * len(records) > MAX_UNZIPPED_BYTES // 16:
        raise ValueError(f"{path} has {len(records):,} rows of {width:,} cells. Save it as a CSV.")
    records = [(line, cells + [""] * (width - len(cells))) for line, cells in records]
    return split_header(str(path), functools.partial(iter, records))


def _records(path: PathLike, name: str, check_formulas: bool = False) -> Iterator[Record]:
    formulas = _rows(path, name, values=False) if check_formulas else itertools.repeat(())
    rows = zip(_rows(path, name, values=True), formulas, strict=False)
    for line, (row, written) in enumerate(rows, 1):
        for cell, source in zip(row, written, strict=False):
            if source.data_type == "f" and cell.value is None and cell.data_type == "n":
                raise ValueError(
                    f"{path}, line {line}, cell {source.coordinate}: the formula's value is not "
                    "stored. Open the file in a spreadsheet program, and save it again."
                )
        cells = [_text(cell.value) for cell in row]
        while cells and not cells[-1]:
            cells.pop()
        if cells:
            yield line, cells


def _rows(path: PathLike, name: str, values: bool) -> Iterator[Any]:
    with _opened(path, values) as book:
        sheet = book[name]
        sheet.reset_dimensions()  # some programs state a size that leaves rows out
        for count, row in enumerate(sheet.iter_rows()):
            if count == _MAX_ROWS:
                raise OverflowError(f"it has over {_MAX_ROWS:,} rows")
            yield row


@contextlib.contextmanager
def _opened(path: PathLike, values: bool) -> Iterator[Any]:
    import openpyxl

    with open(path, "rb") as file:  # given a name, openpyxl would judge the file by its suffix
        try:
            if sum(member.file_size for member in zipfile.ZipFile(file).infolist()) > (
                MAX_UNZIPPED_BYTES
            ):
                raise OverflowError(f"it unpacks to over {MAX_UNZIPPED_BYTES >> 20} MiB")
            with warnings.catch_warnings(action="ignore"):  # about styles that it does not know
                book = openpyxl.load_workbook(file, read_only=True, data_only=values)
            yield book
        except Exception as error:  # zipfile, zlib, XML and openpyxl each have their own errors
            raise ValueError(
                f"{path} is not text, nor a readable .xlsx workbook ({error}). Save it as .xlsx "
                "without a password, or as a CSV."
            ) from None


def _text(value: Any) -> str:
    if isinstance(value, datetime.datetime) and value.time() == datetime.time():
        value = value.date()
    return "" if value is None else str(value).strip()
