"""A `tf.data` dataset as TFDS gives it: examples that are dicts, and not yet in batches."""

from collections.abc import Callable, Mapping
from typing import Any

import keras

from kerasgraph.hub.image_preprocessor import ImagePreprocessor, is_one_image
from kerasgraph.hub.text_preprocessors import TextPreprocessor

_PAIRS = (  # those of GLUE and its kin; a dict does not keep their order
    ("sentence1", "sentence2"),
    ("question1", "question2"),
    ("premise", "hypothesis"),
    ("question", "sentence"),
)


def prepared_batches(
    dataset: Any, preprocessor: Any, prepare: Callable[..., Any], batch_size: int | None
) -> Any:
    """Pick each example's inputs and label, preprocess them, and batch them if they are not."""
    images = isinstance(preprocessor, ImagePreprocessor)
    spec = dataset.element_spec
    if isinstance(spec, Mapping) and "token_ids" not in spec:
        keys = _input_keys(spec, images, pairs=isinstance(preprocessor, TextPreprocessor))
        labelled = "label" in spec and (images or isinstance(preprocessor, TextPreprocessor))

        def pick(example: Mapping[str, Any]) -> tuple[Any, ...]:
            x = tuple(example[key] for key in keys) if len(keys) > 1 else example[keys[0]]
            return (x, example["label"]) if labelled else (x,)

        dataset = dataset.map(pick)
    first = keras.tree.flatten(dataset.element_spec)[0]
    if first.shape.rank != 0 and not (images and first.shape.rank and is_one_image(first)):
        return dataset.map(prepare)
    if images:  # they may differ in size until they are preprocessed
        return dataset.map(prepare).batch(batch_size or 32)
    return dataset.batch(batch_size or 32).map(prepare)


def _input_keys(spec: Mapping[str, Any], images: bool, pairs: bool) -> tuple[str, ...]:
    usual = [("image",)] if images else [*_PAIRS * pairs, ("text",)]
    for keys in usual:
        if set(keys) <= set(spec):
            return keys
    kind = "uint8" if images else "string"
    found = tuple(key for key, part in spec.items() if getattr(part, "dtype", None) == kind)
    if len(found) != 1:
        raise ValueError(
            f"It is not clear which feature is the {'image' if images else 'text'}, among: "
            f"{', '.join(spec)}. Pick it with `dataset.map(lambda e: (e[name], e['label']))`."
        )
    return found
