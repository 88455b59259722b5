"""A graph from a table of nodes and a table of edges."""

import re
import unicodedata

import numpy as np

from kerasgraph.data.node_graph import PARTS, NodeGraph, part_name
from kerasgraph.data.table import Table, read_table
from kerasgraph.data.targets import present_cells, read_target
from kerasgraph.files import PathLike


def read_node_csv(nodes: PathLike, edges: PathLike, seed: int = 0) -> NodeGraph:
    """Read nodes as `id,label,split,<features...>` and edges as `source,target`.

    Ids and labels are text. A label may be missing, and a split is `train`, `val`, `test` or
    missing. Without a `split` column, the labelled nodes are split 50/25/25 by `seed`. Every
    other column of the nodes is a feature: a number, or yes or no, for each node.

    Example:
        >>> graph = read_node_csv("nodes.csv", "edges.csv")  # doctest: +SKIP
    """
    table, links = read_table(nodes), read_table(edges)
    has_split = "split" in map(str.casefold, table.header)
    special = [table.find(name) for name in ("id", "label", "split")[: 2 + has_split]]
    if not table.rows:
        raise ValueError(f"{table.source} has a header and no nodes.")
    positions = _positions(table, special[0])
    labels = _labels(table, special[1])
    train, val, test = _parts(table, special[2]) if has_split else [None] * 3
    ends = [links.find("source"), links.find("target")]
    pairs = _pairs(links, ends, positions, table.source)
    graph = NodeGraph(_features(table, special), pairs, labels, train, val, test, list(positions))
    if unused := [column for column in range(len(links.header)) if column not in ends]:
        graph.notes.append(f"The edges' columns {links.listing(unused)} are not used.")
    graph.notes += _doubts(graph)
    if not has_split:
        graph.notes.append("There is no split column, so the split is random, 50/25/25.")
        graph = graph.with_random_split(seed=seed)
    return graph


def _doubts(graph: NodeGraph) -> list[str]:
    """What is read as it stands, but is often a slip: a misspelt class, or a row of totals."""
    notes, seen = [], dict[str, str]()
    for name in graph.class_names:
        first = seen.setdefault(unicodedata.normalize("NFKC", name).casefold().rstrip("."), name)
        if first != name:
            notes.append(f"The labels {first!r} and {name!r} look alike, and are two classes.")
    if len(alone := np.setdiff1d(np.flatnonzero(graph.labels < 0), graph.edges)):
        last = graph.ids[alone[-1]]
        notes.append(f"{len(alone)} node(s) have neither a label nor an edge, such as {last!r}.")
    return notes


def _positions(table: Table, column: int) -> dict[str, int]:
    positions: dict[str, int] = {}
    for row, name in enumerate(table.column(column)):
        place = f"{table.source}, line {table.lines[row]}"
        if not name:
            raise ValueError(f"{place}: the node has no id.")
        if positions.setdefault(name, row) != row:
            raise ValueError(f"{place}: id {name!r} is on line {table.lines[positions[name]]} too.")
    return positions


def _labels(table: Table, column: int) -> list[str | None]:
    # A whole number that passed through a column with gaps is often written as 3.0.
    labels = [x and re.sub(r"^(-?\d+)[.,]0+$", r"\1", x) for x in present_cells(table, column)]
    # -1 marks a missing label, unless it is the other class of +1.
    signed = set(labels) <= {"-1", "1", "+1", None}
    return [None if label == "-1" and not signed else label for label in labels]


def _parts(table: Table, column: int) -> list[np.ndarray]:
    names = [part_name(cell or "none") for cell in present_cells(table, column)]
    for line, name in zip(table.lines, names, strict=True):
        if name not in (*PARTS, "none", "unlabelled", "unlabeled"):
            raise ValueError(
                f"{table.source}, line {line}, column {table.header[column]!r}: expected train, "
                f"val, test or nothing, not {name!r}."
            )
    return [np.array(names) == part for part in PARTS]


def _pairs(links: Table, ends: list[int], positions: dict[str, int], nodes: str) -> np.ndarray:
    pairs = np.array([[positions.get(name, -1) for name in links.column(c)] for c in ends], int).T
    if len(unknown := np.argwhere(pairs < 0)):
        row, column = unknown[0][0], ends[unknown[0][1]]
        raise ValueError(
            f"{links.source}, line {links.lines[row]}: the {links.header[column]} "
            f"{links.rows[row][column]!r} is an unknown node. {nodes} has no such id."
        )
    return pairs


def _features(table: Table, special: list[int]) -> np.ndarray:
    columns = [column for column in range(len(table.header)) if column not in special]
    if not columns:
        raise ValueError(f"{table.source} has no column of features beside {table.listing()}.")
    features = np.empty((len(table.rows), len(columns)), np.float32)
    for values, column in zip(features.T, columns, strict=True):
        if not table.header[column]:  # such as a data frame's index, which can give labels away
            raise ValueError(f"{table.source}: column {column + 1} has no name. Name or remove it.")
        try:
            with np.errstate(over="ignore"):
                values[:] = table.column(column)  # quick, for plain numbers
            if np.isfinite(values).all():
                continue
        except ValueError:
            pass
        parsed = read_target(table, column)
        wrong = np.isnan(parsed.values) if parsed.class_names is None else parsed.values >= 0
        if wrong.any():
            row = int(wrong.argmax())
            raise ValueError(
                f"{table.source}, line {table.lines[row]}, column {parsed.name!r}: a feature must "
                f"be a number, not {table.rows[row][column]!r}. Fill it in, or remove the column."
            )
        values[:] = parsed.values
    return features
