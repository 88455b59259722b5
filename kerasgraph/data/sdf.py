"""An SD file as a table: each record's SMILES, its title, and its data fields."""

import re
from collections.abc import Iterator

from kerasgraph.data.featurizer import InvalidMoleculeError
from kerasgraph.data.graph import MAX_NODES
from kerasgraph.data.header import Body, Record, check_width
from kerasgraph.data.text_file import TextFile

_MOST_LINES = 100 * MAX_NODES
_FIELD = re.compile(r">[^<]*<(.*)>")


def read_records(source: str, text: TextFile, faults: dict[int, str]) -> Body:
    """A record that RDKit cannot read has no SMILES, and `faults` gets the reason by line."""
    names: dict[str, None] = {}
    molecules = False
    for line, block, fields in _records(source, text):
        names |= dict.fromkeys(fields)
        molecules |= block[-1].startswith("M  END")
        check_width(source, line, len(names))
    if not molecules:
        raise ValueError(f"{source} is not an SD file: no record ends a molecule with 'M  END'.")
    taken = {name.casefold() for name in names}
    ours = [f"sdf_{name}" if name in taken else name for name in ("smiles", "title")]

    def rows() -> Iterator[Record]:
        for line, block, fields in _records(source, text):
            try:
                smiles = _smiles(block)
            except InvalidMoleculeError as error:
                smiles, faults[line] = "", str(error)
            yield line, [smiles, block[0].strip(), *(fields.get(name, "") for name in names)]

    return [*ours, *names], rows()


def _records(source: str, text: TextFile) -> Iterator[tuple[int, list[str], dict[str, str]]]:
    """Each record's first line, the lines of its molecule, and its fields."""
    start, lines = 1, list[str]()
    for number, line in enumerate(text, 1):
        if line.strip() != "$$$$":
            lines.append(line.rstrip("\r\n"))
            if len(lines) > _MOST_LINES:
                raise ValueError(f"{source}, line {start}: a record of over {_MOST_LINES:,} lines.")
            continue
        if any(map(str.strip, lines)):
            yield start, *_parse(source, start, lines)
        start, lines = number + 1, []
    if any(map(str.strip, lines)):
        yield start, *_parse(source, start, lines)


def _parse(source: str, start: int, lines: list[str]) -> tuple[list[str], dict[str, str]]:
    ends = (i for i, line in enumerate(lines) if line.startswith("M  END"))
    first_field = (i for i, line in enumerate(lines) if i and _FIELD.match(line))
    end = next(ends, -1) + 1 or next(first_field, len(lines))
    values: dict[str, list[str]] = {}
    current = None
    for number, line in enumerate(lines[end:], start + end):
        if line.startswith("M  END"):
            raise ValueError(f"{source}, line {number}: a second molecule. Is a '$$$$' missing?")
        if field := _FIELD.match(line):
            if field[1].strip() in values:
                raise ValueError(f"{source}, line {number}: the field {field[1]!r} is repeated.")
            current = values[field[1].strip()] = []
        elif line.strip() and current is not None:
            current.append(line.strip())
    counts = next((i for i, line in enumerate(lines[:end]) if re.search("V[23]000", line)), 3)
    # Editors add and drop blank lines, and the three above the counts are often blank.
    block = ["", "", "", *lines[:end]][counts:]
    return block, {name: " ".join(parts) for name, parts in values.items()}


def _smiles(block: list[str]) -> str:
    from rdkit import Chem, rdBase

    text = "\n".join(["", *block[1:]])
    with rdBase.BlockLogs():
        raw = Chem.MolFromMolBlock(text, sanitize=False, removeHs=False)
        if raw is None or not raw.GetNumAtoms():
            raise InvalidMoleculeError(
                "the record has no atoms" if raw is not None else "RDKit cannot read the record"
            )
        if (atoms := raw.GetNumHeavyAtoms()) > MAX_NODES:  # before the slow search for rings
            raise InvalidMoleculeError(f"too large: {atoms} atoms, over the limit of {MAX_NODES}")
        if (molecule := Chem.MolFromMolBlock(text)) is None:
            problems = Chem.DetectChemistryProblems(raw)
            reason = problems[0].Message() if problems else "RDKit cannot sanitise it"
            raise InvalidMoleculeError(f"invalid structure: {' '.join(reason.split())}")
        return str(Chem.MolToSmiles(molecule))
