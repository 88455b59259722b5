"""What the converters share: a checkpoint's settings, and accounting for each of its tensors."""

import copy
import math
import re
from collections.abc import Mapping, Sequence
from typing import Any, ClassVar, Self

import numpy as np

from kerasgraph.presets.weights import raise_problems

_ACTIVATIONS = {
    "gelu": "gelu",
    "gelu_new": "gelu_tanh",
    "gelu_fast": "gelu_tanh",
    "gelu_pytorch_tanh": "gelu_tanh",
    "relu": "relu",
    "silu": "silu",
    "swish": "silu",
}


class Transfer:
    """Moves tensors from a checkpoint's names to ours, and notes each one that does not fit.

    Shapes are checked as torch stores them, before any reshaping could hide a fault.
    """

    def __init__(self, tensors: Mapping[str, np.ndarray], prefix: str) -> None:
        self.left = {_modern(name.removeprefix(prefix)): t for name, t in tensors.items()}
        self.ours: dict[str, np.ndarray] = {}
        self._missing: list[str] = []
        self._misshapen: list[str] = []

    def take(self, name: str, *shape: int) -> np.ndarray:
        tensor = self.left.pop(name, None)
        if tensor is None:
            self._missing.append(name)
        elif tensor.shape != shape:
            self._misshapen.append(f"{name} (stored {tensor.shape}, needed {shape})")
        else:
            return tensor.astype(np.float32, copy=False)
        return np.broadcast_to(np.float32(0), shape)  # so that one error can list every fault

    def dense(self, ours: str, theirs: str, inputs: Any, outputs: Any, bias: bool = True) -> None:
        """A `Linear`. `inputs` and `outputs` are our sizes, or shapes such as `(heads, dim)`."""
        inputs, outputs = np.atleast_1d(inputs).tolist(), np.atleast_1d(outputs).tolist()
        weight = self.take(f"{theirs}.weight", math.prod(outputs), math.prod(inputs))
        self.ours[f"{ours}/kernel"] = weight.T.reshape(*inputs, *outputs)
        self.ours[f"{ours}/bias"] = (
            self.take(f"{theirs}.bias", math.prod(outputs)).reshape(outputs)
            if bias
            else np.zeros(outputs, np.float32)
        )

    def norm(self, ours: str, theirs: str, dim: int) -> None:
        self.ours[f"{ours}/gamma"] = self.take(f"{theirs}.weight", dim)
        self.ours[f"{ours}/beta"] = self.take(f"{theirs}.bias", dim)

    def attention(
        self, ours: str, theirs: Sequence[str], dim: int, heads: int, bias: bool = True
    ) -> None:
        """`theirs` names the query, key, value and output projections."""
        split = (heads, dim // heads)
        for name, source in zip(("query", "key", "value"), theirs, strict=False):
            self.dense(f"{ours}/{name}", source, dim, split, bias)
        self.dense(f"{ours}/attention_output", theirs[3], split, dim, bias)

    def finish(self, unused: str, source: str) -> dict[str, np.ndarray]:
        """Our tensors, if all were found and all that are left match the pattern `unused`."""
        extra = [name for name in self.left if not re.fullmatch(unused, name)]
        problems = {"missing": self._missing, "unexpected": extra, "misshapen": self._misshapen}
        raise_problems(problems, source)
        return self.ours


class Converter:
    """One architecture of `transformers`. A subclass defines `preset` and `move`."""

    MODEL_TYPE: ClassVar[str]
    #: Starts the names of the base model's tensors, in a checkpoint with a head.
    PREFIX: ClassVar[str]
    #: The settings that are read, with the values that `transformers` assumes.
    DEFAULTS: ClassVar[dict[str, Any]]
    #: Settings for which we have only the value that `transformers` assumes.
    FIXED: ClassVar[dict[str, Any]] = {}
    #: Tensors that no task of ours computes with: buffers, and pretraining heads.
    UNUSED: ClassVar[str] = ""
    OPTIONS: ClassVar[dict[str, Any]] = {}

    def __init__(self, config: Mapping[str, Any], source: str) -> None:
        self.config, self.source = {**self.DEFAULTS, **config}, source
        self.options = dict(self.OPTIONS)
        self.architecture = str((config.get("architectures") or [""])[0])
        for name, value in self.FIXED.items():
            if config.get(name) not in (None, value):
                self.refuse(name, f"only {value!r} is supported")
        for name, default in self.DEFAULTS.items():
            value = self.config[name]
            if type(default) is int and not (type(value) is int and value > 0):
                self.refuse(name, "it must be a positive integer")

    def __getitem__(self, name: str) -> Any:
        return self.config[name]

    def preset(self) -> dict[str, Any]:
        """The keys `backbone`, `head` and `task` of the preset that the checkpoint amounts to."""
        raise NotImplementedError

    def move(self, transfer: Transfer) -> None:
        """Take each tensor that the configuration calls for."""
        raise NotImplementedError

    def convert(self, tensors: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
        transfer = Transfer(tensors, self.PREFIX)
        self.move(transfer)
        return transfer.finish(self.UNUSED, self.source)

    def with_options(self, **options: Any) -> Self:
        for name in options.keys() - self.OPTIONS.keys():
            raise TypeError(f"A {self.MODEL_TYPE} checkpoint has no option `{name}`.")
        changed = copy.copy(self)
        changed.options = {**self.options, **options}
        return changed

    def refuse(self, name: str, reason: str) -> None:
        raise ValueError(
            f"The config.json of {self.source} has {name}={self.config[name]!r}, but {reason}."
        )

    def activation(self, name: str) -> str:
        if self[name] not in _ACTIVATIONS:
            self.refuse(name, f"the supported activations are {', '.join(_ACTIVATIONS)}")
        return _ACTIVATIONS[self[name]]

    def classes(self) -> dict[str, Any]:
        """The `num_classes` and `class_names` of a checkpoint that has a classifier."""
        labels = self.config.get("id2label")
        if not labels:
            return {"num_classes": self.config.get("num_labels", 2), "class_names": None}
        names = [labels[key] for key in sorted(labels, key=int)]
        return {"num_classes": len(names), "class_names": names}


def _modern(name: str) -> str:
    """Early checkpoints call a LayerNorm's weight and bias gamma and beta."""
    return name.replace("LayerNorm.gamma", "LayerNorm.weight").replace(
        "LayerNorm.beta", "LayerNorm.bias"
    )
