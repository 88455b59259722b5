"""Batches for a teleport, drawn from what `fit` was given without taking any from training."""

import collections
import itertools
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import keras
import numpy as np

from kerasgraph.surface.batches import Batch, as_batch, slices

_KEPT = 16  # a generator's latest batches


class Sampler:
    """Arrays and a `PyDataset` are drawn from at random, by the step's number. Other datasets
    are read again from their start. A generator cannot be, so its latest batches are kept.

    Attributes:
        x: What `fit` must read in place of its own `x`.
    """

    def __init__(self, model: keras.Model, given: Mapping[str, Any], seed: int) -> None:
        self._model, self._given, self._seed = model, given, seed
        self._source: Any = given.get("x")
        self.x = self._source
        if isinstance(self.x, Iterator):
            first = list(itertools.islice(self.x, 2))
            self._source = collections.deque(first, _KEPT)
            self.x = self._remembering(first, self.x)

    def _remembering(self, first: list[Any], rest: Iterator[Any]) -> Iterator[Any]:
        yield from first
        for item in rest:
            self._source.append(item)
            yield item

    def draw(
        self, samples: int, step: int, most_rows: int | None = None
    ) -> tuple[list[Batch], list[Batch] | None]:
        """Batches to teleport on, and about half as many to hold out, if there are enough."""
        wanted, batches = samples + -(-samples // 2), []
        for item in self._items(np.random.default_rng([self._seed, step]), wanted):
            batches.append(as_batch(self._model, item))
            if len(batches) > 1 and sum(batch.size for batch in batches) >= wanted:
                break
        if not batches:
            raise ValueError("There is no data to teleport on.")
        cut = max(1, len(batches) * 2 // 3)
        mine, held_out = batches[:cut], batches[cut:]
        if most_rows is not None and most_rows < samples:
            mine, rest = self._first_rows(mine, most_rows)
            held_out = held_out or rest
        return mine, held_out or None

    def _first_rows(self, batches: list[Batch], count: int) -> tuple[list[Batch], list[Batch]]:
        if len({len(part) for part in keras.tree.flatten(batches[0][:2]) if part is not None}) > 1:
            return batches, []  # packed graphs, whose rows are not the labels'
        kept: list[Batch] = []
        rest: list[Batch] = []
        for batch in batches:
            for target, rows in ((kept, slice(count)), (rest, slice(count, None))):
                part = as_batch(self._model, _take(batch[:3], rows))
                target += [part] * bool(part.size)
            count = max(0, count - int(batch.size))
        return kept, rest

    def _items(self, rng: np.random.Generator, wanted: int) -> Iterable[Any]:
        source, given = self._source, self._given
        if isinstance(source, collections.deque):
            return list(source)[::-1]
        if isinstance(source, keras.utils.PyDataset):
            count = source.num_batches
            order = itertools.count() if count is None else rng.permutation(count).tolist()
            return (source[index] for index in order)
        if not all(hasattr(part, "shape") for part in keras.tree.flatten(source)):
            return iter(source)
        count = keras.tree.flatten(source)[0].shape[0]
        if given.get("validation_data") is None:
            count = int(count * (1 - (given.get("validation_split") or 0)))
        # Whole batches of one size, since each size is compiled.
        size = max(1, min(given.get("batch_size") or 32, min(count, wanted) // 3))
        rows = rng.choice(count, min(count // size, -(-wanted // size)) * size, replace=False)
        arrays = _take((source, given.get("y"), given.get("sample_weight")), rows)
        return slices(as_batch(self._model, arrays)[:3], size)


def _take(arrays: Any, rows: Any) -> Any:
    def take(part: Any) -> Any:
        if keras.ops.is_tensor(part):
            return keras.ops.take(part, rows, axis=0)
        if hasattr(part, "tocsr"):
            return part.tocsr()[rows]
        if hasattr(part, "iloc"):
            return part.iloc[rows]
        return None if part is None else np.asarray(part)[rows]

    return keras.tree.map_structure(take, arrays)
