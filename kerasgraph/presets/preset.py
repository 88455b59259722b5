"""From a name, a folder or an address to a configuration and weights."""

import dataclasses
import difflib
import importlib.resources
import os
import re
from pathlib import Path
from typing import Any

import numpy as np

from kerasgraph.files import PathLike, atomic_path, check_version, read_json, write_json
from kerasgraph.presets import convert
from kerasgraph.presets.download import download
from kerasgraph.presets.weights import read_checkpoint, read_safetensors

PRESET_VERSION = 1
CONFIG_FILE = "config.json"
WEIGHTS_FILE = "model.safetensors"
#: Each backbone of `kerasgraph.hub`, and the task that takes it.
HUB_TASKS = {
    "AlbertBackbone": "TextClassifier",
    "BertBackbone": "TextClassifier",
    "RobertaBackbone": "TextClassifier",
    "DeiTBackbone": "ImageClassifier",
    "ViTBackbone": "ImageClassifier",
    "GPT2Backbone": "CausalLM",
}


@dataclasses.dataclass(frozen=True)
class Preset:
    """A preset in our format, which docs/zoo.md describes.

    Attributes:
        folder: Where its files are, or will be once they are fetched.
        config: The contents of its `config.json`.
        address: The `hf://` address that the folder mirrors, if any.
        checkpoint: The converter, if the folder holds a `transformers` checkpoint.
    """

    folder: Path
    config: dict[str, Any]
    address: str | None = None
    checkpoint: convert.Converter | None = None

    @property
    def source(self) -> str:
        """How messages name it."""
        return self.address or str(self.folder)

    @property
    def has_weights(self) -> bool:
        return bool(self.config.get("weights"))

    @property
    def task_module(self) -> str:
        """Whose tasks load it: `"models"` for a graph model, and otherwise `"hub"`."""
        return "hub" if self.config["backbone"].get("class") in HUB_TASKS else "models"

    @property
    def upstream(self) -> str | None:
        """The address of the checkpoint, for a preset that only points to one."""
        weights = self.config.get("weights")
        return weights if isinstance(weights, str) and weights.startswith("hf://") else None

    def resolved(self, **options: Any) -> "Preset":
        """The preset that has the files: the upstream checkpoint, under this one's settings.

        `options` are for a checkpoint's converter, such as Graphormer's `atom_offset`.
        """
        found = self
        if self.upstream:
            found = _open(download(self.upstream, [CONFIG_FILE]), self.upstream)
            ours, theirs = (preset.config["backbone"] for preset in (self, found))
            backbone = {**theirs, "config": {**ours["config"], **theirs["config"]}}
            config = {**self.config, **found.config, "backbone": backbone}
            found = dataclasses.replace(found, config=config)
        if not options:
            return found
        if found.checkpoint is None:
            raise TypeError(
                f"`{next(iter(options))}` says how to read a `transformers` checkpoint, and "
                f"{self.source} is not one."
            )
        return dataclasses.replace(found, checkpoint=found.checkpoint.with_options(**options))

    def fetch(self, *patterns: str) -> Path:
        """The folder, with the matching files downloaded if it mirrors an address."""
        return download(self.address, list(patterns)) if self.address else self.folder

    def read_weights(self) -> dict[str, np.ndarray]:
        """The tensors, under our names."""
        if self.checkpoint is None:
            return read_safetensors(self.fetch(WEIGHTS_FILE) / WEIGHTS_FILE)
        return self.checkpoint.convert(read_checkpoint(self.fetch, self.source))


def list_presets() -> list[str]:
    """The names of the presets that come with kerasgraph.

    Example:
        >>> "gradformer_small" in list_presets()
        True
    """
    return sorted(path.parent.name for path in _zoo().glob(f"*/{CONFIG_FILE}"))


def find_preset(name: PathLike) -> Preset:
    """Resolve a name in the zoo, a folder, or `[hf://]owner/repository[@revision]`."""
    name = os.fspath(name)
    if name in list_presets():
        return _open(_zoo() / name)
    if Path(name).is_dir():
        return _open(Path(name))
    on_hub = re.fullmatch(r"(\w[\w.-]*)/[\w.-]+(@.+)?", name)
    if name.startswith("hf://") or (on_hub and not Path(on_hub[1]).exists()):
        address = "hf://" + name.removeprefix("hf://")
        return _open(download(address, [CONFIG_FILE]), address)
    close = difflib.get_close_matches(name, list_presets(), n=1)
    raise ValueError(
        f"{name!r} is neither a preset nor a folder."
        + (f" Did you mean {close[0]!r}?" if close else "")
        + f" The presets are: {', '.join(list_presets())}."
    )


def write_preset(
    folder: PathLike,
    config: dict[str, Any],
    weights: dict[str, np.ndarray],
    texts: dict[str, str] | None = None,
) -> None:
    """Write a preset, with any further text files, all at once to a new or empty folder."""
    from safetensors.numpy import save

    if Path(folder).exists() and (Path(folder).is_file() or any(Path(folder).iterdir())):
        raise FileExistsError(f"{folder} is not empty. Save the preset to a new folder.")
    with atomic_path(folder) as scratch:
        scratch.mkdir()
        (scratch / WEIGHTS_FILE).write_bytes(save(weights))
        for name, text in (texts or {}).items():
            (scratch / name).write_text(text, encoding="utf-8")
        config = {"format_version": PRESET_VERSION, **config, "weights": WEIGHTS_FILE}
        write_json(scratch / CONFIG_FILE, config)


def _open(folder: Path, address: str | None = None) -> Preset:
    source = address or str(folder)
    if not (folder / CONFIG_FILE).is_file():
        raise ValueError(f"{source} is not a preset: it has no {CONFIG_FILE}.")
    config = read_json(folder / CONFIG_FILE)
    if "format_version" in config and "backbone" in config:
        check_version(config["format_version"], PRESET_VERSION, f"The preset {source}")
        return Preset(folder, config, address)
    if "model_type" in config:
        converter = convert.converter_for(config, source)
        return Preset(folder, {**converter.preset(), "weights": WEIGHTS_FILE}, address, converter)
    raise ValueError(
        f"{folder / CONFIG_FILE} is not the configuration of a kerasgraph preset, nor of a "
        "`transformers` checkpoint."
    )


def _zoo() -> Path:
    return Path(str(importlib.resources.files("kerasgraph.zoo")))
