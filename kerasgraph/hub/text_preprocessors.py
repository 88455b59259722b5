"""Text to padded token ids, for a classifier and for a language model."""

import warnings
from collections.abc import Sequence
from typing import Any

import keras
import numpy as np

from kerasgraph.backend import tf_data
from kerasgraph.hub.preprocessor import HostPreprocessor
from kerasgraph.hub.tokenizer import Tokenizer, as_texts
from kerasgraph.layers.common import register

# Each length is a program to compile, so there are few of them.
_LENGTHS = (16, 32, 64, 96, 128, 192, 256, 384, 512, 768)


class _Padding(HostPreprocessor):
    def __init__(
        self, tokenizer: Tokenizer, sequence_length: int | None, limit: int, **kwargs: Any
    ) -> None:
        super().__init__(**kwargs)
        self.tokenizer, self.sequence_length, self.limit = tokenizer, sequence_length, limit
        self.longest()

    def longest(self, length: int | None = None) -> int:
        """The most tokens that a row may have."""
        length = self.sequence_length if length is None else length
        if length is not None and not 2 <= length <= self.limit:
            raise ValueError(f"This model reads 2 to {self.limit} tokens. Received: {length}.")
        return length or self.limit

    def encode(self, items: list[Any], limit: int, special: bool) -> list[Any]:
        encodings = self.tokenizer.encode(items, limit, special)
        cut = [row for row, encoding in enumerate(encodings) if encoding.overflowing]
        if cut and self.sequence_length is None:
            warnings.warn(
                f"{len(cut)} text(s), first row {cut[0]}, are longer than the model's "
                f"{self.limit} tokens, and lose their ends.",
                stacklevel=2,
            )
        return encodings

    def length_for(self, needed: int) -> int:
        fitting = [length for length in _LENGTHS if length >= needed]
        return self.sequence_length or min([*fitting, self.limit])

    def arrays(self, x: Any) -> dict[str, np.ndarray]:
        raise NotImplementedError

    def run(self, x: Any, names: Sequence[str]) -> dict[str, Any]:
        if not tf_data.is_symbolic(x):
            arrays = self.arrays(x)
            return {name: arrays[name] for name in names}
        shape = (*keras.tree.flatten(x)[0].shape[:1], self.sequence_length)
        return tf_data.on_host(self.arrays, x, dict.fromkeys(names, (shape, "int32")))

    def settings(self) -> dict[str, Any]:
        return {"sequence_length": self.sequence_length, "limit": self.limit}


@register
class TextPreprocessor(_Padding):
    """Texts, or pairs of them, to `token_ids`, `padding_mask` and `segment_ids`.

    Pairs are a tuple of two columns, `(firsts, seconds)`, or rows of two texts.

    Args:
        tokenizer: It also adds the model's special tokens.
        sequence_length: Cut and pad to this many tokens. By default, pad to a round
            number that fits the longest text.
        limit: The most tokens that the model reads.
        segments: Whether the model takes `segment_ids`.

    Example:
        >>> import tokenizers
        >>> words = tokenizers.Tokenizer(tokenizers.models.WordLevel({"a": 0, "b": 1}))
        >>> TextPreprocessor(Tokenizer(words.to_str()), 4)(["a", "b"])["token_ids"].shape
        (2, 4)
    """

    def __init__(
        self,
        tokenizer: Tokenizer,
        sequence_length: int | None = None,
        limit: int = 512,
        segments: bool = True,
        **kwargs: Any,
    ) -> None:
        super().__init__(tokenizer, sequence_length, limit, **kwargs)
        self.segments = segments

    def convert(self, x: Any) -> Any:
        if isinstance(x, dict) and "token_ids" in x:
            return x
        return self.run(x, ["token_ids", "padding_mask", *["segment_ids"] * self.segments])

    def arrays(self, x: Any) -> dict[str, np.ndarray]:
        if isinstance(x, tuple) and len(x) == 2:
            first, second = map(as_texts, x)
            if first.shape != second.shape:
                raise ValueError(f"The two columns have {first.size} and {second.size} texts.")
            shape, items = first.shape, list(zip(first.ravel(), second.ravel(), strict=True))
        else:
            texts = as_texts(x)
            if texts.shape[1:] not in ((), (1,), (2,)):
                raise ValueError(f"Expected one or two texts a row. Received: shape {texts.shape}.")
            shape = texts.shape[:1]
            items = list(map(tuple, texts) if texts.shape[1:] == (2,) else texts.ravel())
        encodings = self.encode(items, self.longest(), special=True)
        length = self.length_for(max(map(len, encodings), default=0))
        parts = {
            "token_ids": _pad([e.ids for e in encodings], length, self.tokenizer.pad_token_id),
            "padding_mask": _pad([e.attention_mask for e in encodings], length),
            "segment_ids": _pad([e.type_ids for e in encodings], length),
        }
        return {name: part.reshape(*shape, length) for name, part in parts.items()}

    def settings(self) -> dict[str, Any]:
        return {**super().settings(), "segments": self.segments}


@register
class CausalLMPreprocessor(_Padding):
    """Texts to inputs, next tokens as labels, and weights that are 0 on padding.

    Args:
        tokenizer: As for `TextPreprocessor`, like `sequence_length` and `limit`.
        add_end_token: End each training text with the end token, so that the model
            learns to stop. `transformers` adds neither that nor a start token.

    Example:
        >>> import tokenizers
        >>> words = tokenizers.Tokenizer(tokenizers.models.WordLevel({"a": 0, "b": 1}))
        >>> x, y, weights = CausalLMPreprocessor(Tokenizer(words.to_str()), 4)(["a", "b"])
        >>> x["token_ids"].shape, y.shape, weights.shape
        ((2, 4), (2, 4), (2, 4))
    """

    def __init__(
        self,
        tokenizer: Tokenizer,
        sequence_length: int | None = None,
        limit: int = 1024,
        add_end_token: bool = False,
        **kwargs: Any,
    ) -> None:
        super().__init__(tokenizer, sequence_length, limit, **kwargs)
        self.add_end_token = add_end_token

    def call(self, x: Any, y: Any = None, sample_weight: Any = None) -> Any:
        if isinstance(x, dict) and "token_ids" in x:
            return keras.utils.pack_x_y_sample_weight(x, y, sample_weight)
        if y is not None or sample_weight is not None:
            raise ValueError("A language model makes its labels and weights from the text itself.")
        parts = self.run(x, ["token_ids", "padding_mask", "labels", "weights"])
        labels, weights = parts.pop("labels"), parts.pop("weights")
        return parts, labels, weights

    def arrays(self, x: Any) -> dict[str, np.ndarray]:
        texts, most = as_texts(x), self.longest() + 1
        end = [self.tokenizer.end_token_id] * self.add_end_token
        rows = [(e.ids + end)[:most] for e in self.encode(list(texts.ravel()), most, False)]
        length = self.length_for(max(map(len, rows), default=0))
        ids, real = (
            _pad(part, length + 1).reshape(*texts.shape[:1], length + 1)
            for part in (rows, [[1] * len(row) for row in rows])
        )
        inputs = {"token_ids": ids[..., :-1], "padding_mask": real[..., :-1]}
        return {**inputs, "labels": ids[..., 1:], "weights": real[..., 1:]}

    def generate_preprocess(self, x: Any, sequence_length: int | None = None) -> dict[str, Any]:
        length = self.longest(sequence_length)
        prompts = self.tokenizer.tokenize(np.atleast_1d(as_texts(x)))
        rows = [ids or [self.tokenizer.start_token_id] for ids in prompts]
        for row, ids in enumerate(rows):
            if len(ids) > length:
                raise ValueError(
                    f"Prompt {row} has {len(ids)} tokens, but max_length={length}, which counts "
                    "the prompt too."
                )
        mask = _pad([[1] * len(ids) for ids in rows], length).astype(bool)
        # A sampler would stop at once at an end token in the padding.
        filler = int(self.tokenizer.end_token_id == 0)
        parts = {"token_ids": _pad(rows, length, filler), "padding_mask": mask}
        return keras.tree.map_structure(keras.ops.convert_to_tensor, parts)

    def generate_postprocess(self, x: dict[str, Any]) -> Any:
        ids, mask = (keras.ops.convert_to_numpy(x[name]) for name in ("token_ids", "padding_mask"))
        rows = [row[real != 0].tolist() for row, real in zip(ids, mask, strict=True)]
        return [self.tokenizer.detokenize(row, skip_special_tokens=True) for row in rows]

    def settings(self) -> dict[str, Any]:
        return {**super().settings(), "add_end_token": self.add_end_token}


def _pad(rows: Sequence[Sequence[int]], length: int, value: int = 0) -> np.ndarray:
    padded = np.full((len(rows), length), value, np.int32)
    for target, row in zip(padded, rows, strict=True):
        target[: len(row)] = row
    return padded
