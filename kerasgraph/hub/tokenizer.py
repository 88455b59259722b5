"""A checkpoint's own tokenizer, run by the library that `transformers` runs it with."""

import threading
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import keras
import keras_hub
import numpy as np
import tokenizers
from tokenizers import implementations, processors

from kerasgraph.files import PathLike, read_json
from kerasgraph.layers.common import register

DEFINITION_FILE = "tokenizer.json"
TOKENIZER_FILES = (
    DEFINITION_FILE,
    "tokenizer_config.json",
    "vocab.txt",
    "vocab.json",
    "merges.txt",
)
_SPECIAL = {
    "start": ("[CLS]", "<s>", "<|endoftext|>"),
    "end": ("[SEP]", "</s>", "<|endoftext|>"),
    "pad": ("[PAD]", "<pad>"),
}
_LOCK = threading.Lock()  # truncation is a setting of the tokenizer, and tf.data uses threads


@register
class Tokenizer(keras_hub.tokenizers.Tokenizer):
    """Text to token ids, without special tokens, and back.

    keras-hub's own tokenizers split some text otherwise than the checkpoints' do.

    Args:
        definition: The text of a `tokenizer.json`. A `.keras` file stores it as an asset.

    Example:
        >>> model = tokenizers.models.WordLevel({"a": 0, "b": 1})
        >>> Tokenizer(tokenizers.Tokenizer(model).to_str()).tokenize(["b", "a"])
        [[1], [0]]
    """

    def __init__(self, definition: str | None = None, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.built = True
        if definition is not None:
            self._define(definition)

    def _define(self, definition: str) -> None:
        self.definition = definition
        self._engine = tokenizers.Tokenizer.from_str(definition)
        self._engine.no_padding()
        for role, tokens in _SPECIAL.items():
            ids = [self._engine.token_to_id(token) for token in tokens]
            setattr(self, f"{role}_token_id", next((i for i in ids if i is not None), 0))

    @classmethod
    def from_folder(cls, folder: Path, backbone: str) -> "Tokenizer | None":
        """From the files that `transformers` saves, or `None` if the folder has none."""
        try:
            if (folder / DEFINITION_FILE).is_file():
                return cls((folder / DEFINITION_FILE).read_text(encoding="utf-8"))
            built = _from_vocabulary(folder, backbone)
            return None if built is None else cls(built.to_str())
        except Exception as error:  # the library raises plain `Exception`
            raise ValueError(f"The tokenizer's files in {folder} are damaged: {error}") from None

    def __call__(self, inputs: Any, **_: Any) -> Any:
        return self.tokenize(inputs)

    def tokenize(self, inputs: Any) -> Any:
        """A list of ids for a string; for several strings, a list of those."""
        texts = as_texts(inputs)
        ids = [encoding.ids for encoding in self.encode(texts.ravel().tolist(), None, False)]
        return ids if texts.ndim else ids[0]

    def encode(self, items: Sequence[Any], limit: int | None, special: bool) -> list[Any]:
        """The library's encodings of texts or pairs. A pair's longer text is cut first."""
        with _LOCK:
            self._engine.no_truncation()
            if limit is not None:
                self._engine.enable_truncation(limit)
            return list(self._engine.encode_batch(items, add_special_tokens=special))

    def detokenize(self, inputs: Any, skip_special_tokens: bool = False) -> Any:
        rows = inputs if isinstance(inputs, list) else keras.ops.convert_to_numpy(inputs).tolist()
        if rows and not isinstance(rows[0], int):
            return [self.detokenize(row, skip_special_tokens) for row in rows]
        return self._engine.decode(rows, skip_special_tokens=skip_special_tokens)

    def get_vocabulary(self) -> list[str]:
        vocabulary = self._engine.get_vocab()
        return sorted(vocabulary, key=vocabulary.get)

    def vocabulary_size(self) -> int:
        return int(self._engine.get_vocab_size())

    def id_to_token(self, id: int) -> str:
        if not 0 <= id < self.vocabulary_size():
            raise ValueError(f"Token ids run from 0 to {self.vocabulary_size() - 1}, not {id}.")
        return str(self._engine.id_to_token(id))

    def token_to_id(self, token: str) -> int:
        found = self._engine.token_to_id(token)
        if found is None:
            raise ValueError(f"{token!r} is not in the vocabulary.")
        return int(found)

    def save_assets(self, dir_path: PathLike) -> None:
        Path(dir_path, DEFINITION_FILE).write_text(self.definition, encoding="utf-8")

    def load_assets(self, dir_path: PathLike) -> None:
        self._define(Path(dir_path, DEFINITION_FILE).read_text(encoding="utf-8"))

    def get_config(self) -> dict[str, Any]:
        return {"name": self.name}


def as_texts(inputs: Any) -> np.ndarray:
    """Strings or UTF-8 bytes, in any container, as an array of `str` objects."""
    texts = np.array(inputs.numpy() if hasattr(inputs, "numpy") else inputs, dtype=object)
    for index, item in np.ndenumerate(texts):
        if not isinstance(item, str | bytes):
            place = f" at row {index[0]}" if index else ""
            raise TypeError(f"Expected text{place}, but found {item!r:.60}.")
        texts[index] = item.decode() if isinstance(item, bytes) else str(item)
    return texts


def _from_vocabulary(folder: Path, backbone: str) -> Any:
    """Older checkpoints have only a vocabulary."""
    path = folder / "tokenizer_config.json"
    settings = read_json(path) if path.is_file() else {}
    if backbone == "BertBackbone" and (folder / "vocab.txt").is_file():
        return implementations.BertWordPieceTokenizer(
            str(folder / "vocab.txt"),
            lowercase=settings.get("do_lower_case", True),
            strip_accents=settings.get("strip_accents"),
            handle_chinese_chars=settings.get("tokenize_chinese_chars", True),
        )
    files = [folder / "vocab.json", folder / "merges.txt"]
    if not all(file.is_file() for file in files):
        return None
    prefix = settings.get("add_prefix_space", False)
    built = implementations.ByteLevelBPETokenizer(*map(str, files), add_prefix_space=prefix)
    if backbone == "GPT2Backbone":
        built.add_special_tokens(["<|endoftext|>"])
        return built
    built.add_special_tokens(["<s>", "<pad>", "</s>", "<unk>", "<mask>"])
    ends = [(token, built.token_to_id(token)) for token in ("</s>", "<s>")]
    built.post_processor = processors.RobertaProcessing(*ends, add_prefix_space=prefix)
    return built
