"""Reading a column of text as labels."""

import dataclasses
import re

import numpy as np

from kerasgraph.data.table import Table

_MISSING = {"", "na", "n/a", "n.a.", "n.a", "#n/a", "<na>", "nan", "null", "-", "–", "—", "?"}
_MISSING_AMONG_NUMBERS = {"none", "nd", "n.d.", "missing", "\\n", "."}
_NO_AND_YES = (
    ("false", "true"),
    ("no", "yes"),
    ("n", "y"),
    ("inactive", "active"),
    ("negative", "positive"),
)
_NUMBER = re.compile(r"[+-]?(\d+[.,]?\d*|[.,]\d+)([eE][+-]?\d+)?", re.ASCII)
_NUMBER_LIKE = re.compile(r"[<>=~≤≥(' ]*[+-]?[.,]?\d[^-]*(-|[eE]-\d+)?$")  # but no date
_GROUPED = re.compile(r"[+-]?[1-9]\d{0,2},\d{3}")  # 1,234: a decimal comma, or thousands
_IDENTIFIER = re.compile(
    r"(.*[\W_])?(id|ids|cid|sid|chemblid|idx|index|name|names|cas|title|identifier|barcode)|"
    r"id[\W_].*|unnamed.*|split|fold|molregno|"
    r"(compound|cpd|cmpd|mol|molecule|entry|sample|reg|registry|serial|batch|lot|record|row|cas)?"
    r"[\W_]*(id|num|no\.?|nr\.?|number|#|code|key)?",
    re.IGNORECASE,
)
MAX_CLASSES = 100


@dataclasses.dataclass
class Target:
    """One task's labels, with NaN for missing ones. Named classes are numbered from 0."""

    name: str
    values: np.ndarray
    class_names: list[str] | None = None

    @property
    def kind(self) -> str:
        """`"binary"`, `"multiclass"` or `"regression"`."""
        return label_kind(self.values, self.class_names)


def label_kind(values: np.ndarray, class_names: list[str] | None) -> str:
    """Named classes are what they are; numbers are binary if all are 0 or 1."""
    if class_names is not None and len(class_names) > 2:
        return "multiclass"
    return "binary" if np.isin(values[~np.isnan(values)], (0, 1)).all() else "regression"


def looks_like_target(table: Table, position: int) -> bool:
    """Whether a column holds mostly numbers or yes/no values, and is not an identifier."""
    name = table.header[position]
    if _IDENTIFIER.fullmatch(name) or re.search(r"[a-z]I[Dd]$", name):
        return False
    cells = [cell for cell in present_cells(table, position) if cell is not None]
    if not cells:
        return False
    if len(cells) >= 10 and cells in (
        [str(number) for number in range(first, first + len(cells))] for first in (0, 1)
    ):
        return False  # row numbers
    return _yes_no(cells) is not None or _mostly_numbers(cells)


def may_be_identifier(table: Table, position: int) -> bool:
    """Whether a column's whole numbers never repeat, in a way that measurements seldom do."""
    cells = table.column(position)
    if len(cells) < 5 or not all(re.fullmatch("[0-9]{1,30}", cell) for cell in cells):
        return False
    numbers = list(map(int, cells))
    alike = min(map(len, cells)) == max(map(len, cells)) >= 4
    telling = alike or numbers == sorted(numbers) or len(numbers) >= 100
    return telling and len(set(numbers)) == len(numbers)


def read_target(table: Table, position: int) -> Target:
    """Parse numbers, yes/no words or class names; anything unclear is an error."""
    name = table.header[position]
    cells = present_cells(table, position)
    present = [cell for cell in cells if cell is not None]
    words = _yes_no(present)
    if words is not None:
        values = [np.nan if cell is None else words.index(cell.casefold()) for cell in cells]
        return Target(name, np.array(values, float))
    if not present or _mostly_numbers(present):
        return Target(name, _read_numbers(table, name, cells))
    classes = sorted(set(present))
    if len(classes) > MAX_CLASSES:
        raise ValueError(
            f"{table.source}: column {name!r} holds {len(classes)} different texts, such as "
            f"{present[0]!r}. A target needs numbers, or at most {MAX_CLASSES} class names."
        )
    values = [np.nan if cell is None else classes.index(cell) for cell in cells]
    return Target(name, np.array(values, float), classes)


def present_cells(table: Table, position: int) -> list[str | None]:
    """A column, with `None` for each way of writing a missing value."""
    cells = table.column(position)
    return [None if cell.casefold() in _MISSING else cell.replace("−", "-") for cell in cells]


def _yes_no(cells: list[str]) -> tuple[str, str] | None:
    found = {cell.casefold() for cell in cells}
    return next((pair for pair in _NO_AND_YES if found and found <= set(pair)), None)


def _mostly_numbers(cells: list[str]) -> bool:
    """Censored values and values with units count, so that they are reported, not classes."""
    cells = [cell for cell in cells if cell.casefold() not in _MISSING_AMONG_NUMBERS]
    numeric = sum(bool(_NUMBER_LIKE.match(cell)) for cell in cells)
    return bool(cells) and 2 * numeric >= len(cells)


def _read_numbers(table: Table, name: str, cells: list[str | None]) -> np.ndarray:
    def refuse(row: int, problem: str) -> ValueError:
        place = f"{table.source}, line {table.lines[row]}, column {name!r}"
        return ValueError(f"{place}: {cells[row]!r} {problem}")

    values = np.full(len(cells), np.nan)
    commas: dict[int, str] = {}
    points = False
    for row, cell in enumerate(cells):
        if cell is None or cell.casefold() in _MISSING_AMONG_NUMBERS:
            continue
        if cell[0] in "<>≤≥":
            raise refuse(row, "is a censored value. Replace it with a number, or leave it empty.")
        if not _NUMBER.fullmatch(cell):
            raise refuse(row, "is not a number. Correct it, or leave it empty.")
        values[row] = float(cell.replace(",", "."))
        if abs(values[row]) > np.finfo(np.float32).max:
            raise refuse(row, "is too large.")
        points |= "." in cell
        if "," in cell:
            commas[row] = cell
    if commas and (points or all(_GROUPED.fullmatch(cell) for cell in commas.values())):
        raise refuse(
            next(iter(commas)),
            "is ambiguous: the comma may mark decimals or thousands. Write the column with "
            "decimal points and no thousands separators.",
        )
    return values
