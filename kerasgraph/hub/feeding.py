"""How raw inputs reach `fit`, `evaluate` and `predict`.

keras-hub turns arrays into a dataset that it never shuffles, and that needs images of one size.
"""

import random
from collections.abc import Callable, Iterator
from typing import Any

import keras
import numpy as np

from kerasgraph.hub.examples import prepared_batches
from kerasgraph.hub.image_preprocessor import ImagePreprocessor, is_one_image
from kerasgraph.layers.common import Mixin


class Feeding(Mixin):
    """Preprocesses texts in memory all at once, and images and datasets batch by batch."""

    def check_labels(self, y: np.ndarray) -> None:
        """Raise if labels in memory do not suit the outputs."""

    def fit(
        self,
        x: Any = None,
        y: Any = None,
        batch_size: int | None = None,
        sample_weight: Any = None,
        validation_data: Any = None,
        validation_split: float | None = None,
        **kwargs: Any,
    ) -> keras.callbacks.History:
        """`keras.Model.fit` on raw inputs, with keras-hub's order of arguments."""
        data = self._feed(x, y, sample_weight, batch_size)
        if validation_data is not None:
            size = kwargs.get("validation_batch_size") or batch_size
            parts = validation_data if isinstance(validation_data, tuple) else (validation_data,)
            inputs, labels, weight = keras.utils.unpack_x_y_sample_weight(parts)
            fed = self._feed(inputs, labels, weight, size)
            validation_data = keras.utils.pack_x_y_sample_weight(*fed)
        if isinstance(data[0], _Rows):
            if validation_split and validation_data is None:
                validation_data, validation_split = data[0].split_off(validation_split), None
            if kwargs.get("shuffle", True):
                data[0].shuffle()
        return keras.Model.fit(
            self,
            *data[:2],
            batch_size,
            sample_weight=data[2],
            validation_data=validation_data,
            validation_split=validation_split or 0.0,
            **kwargs,
        )

    def evaluate(
        self,
        x: Any = None,
        y: Any = None,
        batch_size: int | None = None,
        sample_weight: Any = None,
        **kwargs: Any,
    ) -> Any:
        if not kwargs.get("_use_cached_eval_dataset"):  # `fit` has preprocessed that
            x, y, sample_weight = self._feed(x, y, sample_weight, batch_size)
        return keras.Model.evaluate(self, x, y, batch_size, sample_weight=sample_weight, **kwargs)

    def predict(self, x: Any = None, batch_size: int | None = None, **kwargs: Any) -> Any:
        return keras.Model.predict(
            self, self._feed(x, None, None, batch_size)[0], batch_size, **kwargs
        )

    def _feed(self, x: Any, y: Any, weight: Any, batch_size: int | None) -> tuple[Any, Any, Any]:
        def prepare(*item: Any) -> Any:
            batch = item[0] if len(item) == 1 else item
            return self.preprocess_samples(*(batch if isinstance(batch, tuple) else (batch,)))

        if isinstance(x, keras.utils.PyDataset):
            return _Mapped(x, prepare), y, weight
        if hasattr(x, "element_spec") and hasattr(x, "batch") and self.preprocessor is not None:
            return prepared_batches(x, self.preprocessor, prepare, batch_size), y, weight
        if hasattr(x, "map") and hasattr(x, "batch"):  # of tf.data or Grain
            return x.map(prepare), y, weight
        if isinstance(x, Iterator):
            return (_as_tuple(prepare(batch)) for batch in x), y, weight
        if hasattr(x, "batch_sampler"):  # a torch DataLoader
            if self.preprocessor is not None:
                raise TypeError(
                    "Preprocess in the DataLoader, and set `model.preprocessor = None`."
                )
            return x, y, weight

        y, weight = (None if part is None else np.asarray(part) for part in (y, weight))
        if y is not None:
            self.check_labels(y)
        if isinstance(self.preprocessor, ImagePreprocessor):
            return _Rows([x] if is_one_image(x) else x, y, weight, batch_size, prepare), None, None
        if self.preprocessor is None and any(map(_is_text, keras.tree.flatten(x))):
            raise ValueError("This model has no preprocessor, so it takes token ids, not text.")
        if isinstance(x, tuple) and all(isinstance(part, str) for part in x):
            raise ValueError("Pass texts as a list, and pairs as ([first, ...], [second, ...]).")
        data = self.preprocess_samples([x] if isinstance(x, str) else x, y, weight)
        result: tuple[Any, Any, Any] = keras.utils.unpack_x_y_sample_weight(data)
        if not len(keras.tree.flatten(result[0])[0]):
            raise ValueError("There are no inputs.")
        return result


class _Rows(keras.utils.PyDataset):
    """Images in memory or on disk, of which only one batch at a time is held as floats."""

    def __init__(
        self, x: Any, y: Any, weight: Any, batch_size: int | None, prepare: Callable[..., Any]
    ) -> None:
        super().__init__()
        self._x = x.tolist() if hasattr(x, "iloc") else x
        self._y, self._weight, self._size, self._prepare = y, weight, batch_size or 32, prepare
        self._order, self._rng = np.arange(len(x)), None
        if not len(x):
            raise ValueError("There are no inputs.")
        for name, part in (("labels", y), ("sample weights", weight)):
            if part is not None and len(part) != len(x):
                raise ValueError(f"There are {len(x)} images, but {len(part)} {name}.")

    def split_off(self, share: float) -> "_Rows":
        """Give up the last rows, as Keras does for `validation_split`."""
        kept = int(len(self._order) * (1 - share))
        if not 0 < kept < len(self._order):
            raise ValueError(f"validation_split={share} leaves one part of the images empty.")
        rest = _Rows(self._x, self._y, self._weight, self._size, self._prepare)
        self._order, rest._order = self._order[:kept], self._order[kept:]
        return rest

    def shuffle(self) -> None:
        """Deal the rows anew, now and after each epoch. `set_random_seed` fixes how."""
        self._rng = np.random.default_rng(random.getrandbits(64))  # type: ignore[assignment]
        self.on_epoch_end()

    def on_epoch_end(self) -> None:
        if self._rng is not None:
            self._order = self._rng.permutation(self._order)

    def __len__(self) -> int:
        return -(-len(self._order) // self._size)

    def __getitem__(self, index: int) -> Any:
        rows = self._order[index * self._size :][: self._size]
        y, weight = (None if part is None else part[rows] for part in (self._y, self._weight))
        return _as_tuple(self._prepare([self._x[row] for row in rows.tolist()], y, weight))


class _Mapped(keras.utils.PyDataset):
    def __init__(self, source: keras.utils.PyDataset, prepare: Callable[..., Any]) -> None:
        super().__init__(source.workers, source.use_multiprocessing, source.max_queue_size)
        self._source, self._prepare = source, prepare
        self.on_epoch_begin, self.on_epoch_end = source.on_epoch_begin, source.on_epoch_end

    @property
    def num_batches(self) -> Any:
        return self._source.num_batches

    def __getitem__(self, index: int) -> Any:
        return _as_tuple(self._prepare(self._source[index]))


def _as_tuple(batch: Any) -> tuple[Any, ...]:
    return batch if isinstance(batch, tuple) else (batch,)


def _is_text(value: Any) -> bool:
    return isinstance(value, str) or getattr(getattr(value, "dtype", None), "kind", "") in (
        "U",
        "O",
    )
