"""Which graphs share a row, and which rows share a batch.

A batch is a few rows of equal length, and each row holds as many whole graphs as
fit. Graphs are sorted into tiers by size, one row length and so one compiled
shape for each tier. Most datasets need one tier, or one more for their outliers.
"""

import bisect
import dataclasses
import math
from typing import NamedTuple

import numpy as np

ROW_LENGTHS = (16, 24, 32, 40, 48, 56, 64, 80, 96, 112, 128, 160, 192, 256, 384, 512, 768, 1024)
STANDARD_ROW_LENGTHS = (64, 128, 256, 512, 1024)

# The cost model, in units of one node's trip through the dense layers.
_ATTENTION_PARITY = 80  # the row length at which attention costs as much as the rest
_SHAPE_COST = 12_000  # compiling a shape, spread over the epochs of a usual run
_PAIRS_PER_GRAPH = 128 * 128  # a batch's memory: this many node pairs times the batch size


class Shape(NamedTuple):
    """A batch's number of rows, and the room in each row."""

    rows: int
    nodes: int
    edges: int
    graphs: int


class BatchPlan(NamedTuple):
    """The graphs in each row of one batch. `typical` marks the tier with most graphs."""

    shape: Shape
    rows: list[np.ndarray]
    typical: bool

    def share(self, index: int, count: int) -> "BatchPlan":
        """One of `count` equal parts of the batch, by rows."""
        rows = self.shape.rows // count
        mine = self.rows[index * rows : (index + 1) * rows]
        return BatchPlan(self.shape._replace(rows=rows), mine, self.typical)


@dataclasses.dataclass
class _Tier:
    shape: Shape
    rows: list[np.ndarray]
    num_graphs: int

    @property
    def num_batches(self) -> int:
        return math.ceil(len(self.rows) / self.shape.rows)


class Packing:
    """An assignment of graphs to rows that can be reshuffled without changing any shape.

    Args:
        nodes: The number of nodes of each graph.
        edges: The number of directed edges of each graph.
        batch_size: The mean number of graphs in a batch.
        row_multiple: Each batch's number of rows is a multiple of this.
        standard_shapes: Use a few fixed shapes instead of the tightest ones, so
            that different datasets share compiled programs.
    """

    def __init__(
        self,
        nodes: np.ndarray,
        edges: np.ndarray,
        batch_size: int,
        row_multiple: int = 1,
        standard_shapes: bool = False,
    ) -> None:
        self._kind = nodes * (edges.max() + 1) + edges
        self._tiers = []
        shorter = 0
        for length in _choose_lengths(nodes, standard_shapes):
            members = np.flatnonzero((nodes > shorter) & (nodes <= length))
            self._tiers.append(
                _make_tier(members, nodes, edges, length, batch_size, row_multiple, standard_shapes)
            )
            shorter = length
        self._typical = max(self._tiers, key=lambda tier: tier.num_graphs)
        self._separate_first_two_shapes()

    @property
    def shapes(self) -> list[Shape]:
        return [tier.shape for tier in self._tiers]

    @property
    def graphs_per_batch(self) -> float:
        """The mean number of graphs in a batch of the typical tier."""
        return self._typical.num_graphs / self._typical.num_batches

    def plan(self, rng: np.random.Generator, shuffle_batches: bool) -> list[BatchPlan]:
        """Deal the graphs into batches. The shapes and their counts never change."""
        # Graphs with the same numbers of nodes and edges can swap places.
        swap = np.empty(len(self._kind), np.int64)
        swap[np.argsort(self._kind)] = np.lexsort((rng.random(len(swap)), self._kind))
        plans = []
        for tier in self._tiers:
            for chosen in np.array_split(rng.permutation(len(tier.rows)), tier.num_batches):
                rows = [swap[tier.rows[row]] for row in chosen]
                plans.append(BatchPlan(tier.shape, rows, tier is self._typical))
        if shuffle_batches:
            return [plans[index] for index in rng.permutation(len(plans))]
        plans.insert(1, plans.pop())  # see _separate_first_two_shapes
        return plans

    def _separate_first_two_shapes(self) -> None:
        """Make the first and the last tier differ on every axis on which any two do.

        TensorFlow fixes each axis on which a dataset's first two batches agree. An
        unshuffled plan starts with a batch from each of these two tiers.
        """
        first, last = self._tiers[0].shape, self._tiers[-1]
        for axis in ("edges", "graphs"):
            varies = len({getattr(shape, axis) for shape in self.shapes}) > 1
            if varies and getattr(first, axis) == getattr(last.shape, axis):
                last.shape = last.shape._replace(**{axis: getattr(first, axis) + 1})


def _choose_lengths(nodes: np.ndarray, standard: bool) -> list[int]:
    """The row lengths with the lowest estimated cost, by dynamic programming."""
    sizes = np.sort(nodes)
    best: dict[int, tuple[float, list[int]]] = {0: (0.0, [])}  # by the number of graphs placed
    for length in STANDARD_ROW_LENGTHS if standard else ROW_LENGTHS:
        stop = int(np.searchsorted(sizes, length, side="right"))
        for start, (cost, lengths) in list(best.items()):
            members = sizes[start:stop]
            if not len(members) or length > max(64, 4 * members[(len(members) - 1) // 2]):
                continue  # never stretch most of a tier for the sake of a few large graphs
            rows = max(math.ceil(members.sum() / length), np.count_nonzero(2 * members > length))
            cost += _SHAPE_COST + rows * length * (1 + length / _ATTENTION_PARITY)
            if stop not in best or cost < best[stop][0]:
                best[stop] = (cost, [*lengths, length])
    return best[len(sizes)][1]


def _make_tier(
    members: np.ndarray,
    nodes: np.ndarray,
    edges: np.ndarray,
    length: int,
    batch_size: int,
    row_multiple: int,
    standard: bool,
) -> _Tier:
    slots = length // 8 if standard else math.ceil(1.5 * length / nodes[members].mean())
    rows = _best_fit(members, nodes, length, min(slots, batch_size))
    most_edges = max(int(edges[row].sum()) for row in rows)
    most_rows = max(1, batch_size * _PAIRS_PER_GRAPH // length**2)
    if standard:
        room = 3 * length * _power_of_two(most_edges / (3 * length))
        count = min(_power_of_two(len(rows)), max(1, batch_size * 32 // length), most_rows)
    else:
        room = _round_up(max(most_edges, 1), 8)
        slots = max(map(len, rows))
        batches = max(math.ceil(len(members) / batch_size), math.ceil(len(rows) / most_rows))
        count = math.ceil(len(rows) / batches)
    return _Tier(Shape(_round_up(count, row_multiple), length, room, slots), rows, len(members))


def _best_fit(members: np.ndarray, nodes: np.ndarray, length: int, slots: int) -> list[np.ndarray]:
    """Put each graph, largest first, in the fullest row that still has room for it."""
    rows: list[list[int]] = []
    gaps: list[tuple[int, int]] = []  # (free nodes, row), sorted
    order = members[np.argsort(-nodes[members], kind="stable")]
    for graph, size in zip(order.tolist(), nodes[order].tolist(), strict=True):
        place = bisect.bisect_left(gaps, (size, 0))
        if place < len(gaps):
            free, row = gaps.pop(place)
        else:
            free, row = length, len(rows)
            rows.append([])
        rows[row].append(graph)
        if free > size and len(rows[row]) < slots:
            bisect.insort(gaps, (free - size, row))
    return [np.array(row) for row in rows]


def _round_up(value: int, multiple: int) -> int:
    return -(-value // multiple) * multiple


def _power_of_two(value: float) -> int:
    return 1 if value <= 1 else 2 ** math.ceil(math.log2(value))
