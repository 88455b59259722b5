"""The preset folder: `config.json`, and `model.safetensors` if it has weights."""

import dataclasses
import difflib
import importlib.resources
import os
from pathlib import Path
from typing import Any

import numpy as np

from kerasgraph.files import PathLike, atomic_path, check_version, read_json, write_json
from kerasgraph.presets.weights import read_safetensors

PRESET_VERSION = 1
CONFIG_FILE = "config.json"
WEIGHTS_FILE = "model.safetensors"


@dataclasses.dataclass(frozen=True)
class Preset:
    """A preset's folder and the contents of its `config.json`; docs/zoo.md has the format."""

    folder: Path
    config: dict[str, Any]

    @property
    def has_weights(self) -> bool:
        return bool(self.config.get("weights"))

    def read_weights(self) -> dict[str, np.ndarray]:
        return read_safetensors(self.folder / WEIGHTS_FILE)


def list_presets() -> list[str]:
    """The names of the presets that come with kerasgraph.

    Example:
        >>> "gradformer_small" in list_presets()
        True
    """
    return sorted(path.parent.name for path in _zoo().glob(f"*/{CONFIG_FILE}"))


def find_preset(name: PathLike) -> Preset:
    """Resolve a name in the zoo, a folder, or `hf://owner/repository[@revision]`."""
    name = os.fspath(name)
    if name in list_presets():
        folder = _zoo() / name
    elif name.startswith("hf://"):
        folder = download(name, [CONFIG_FILE, WEIGHTS_FILE])
    elif Path(name).is_dir():
        folder = Path(name)
    else:
        close = difflib.get_close_matches(name, list_presets(), n=1)
        raise ValueError(
            f"{name!r} is neither a preset nor a folder."
            + (f" Did you mean {close[0]!r}?" if close else "")
            + f" The presets are: {', '.join(list_presets())}."
        )
    if not (folder / CONFIG_FILE).is_file():
        raise ValueError(f"{name} is not a preset: it has no {CONFIG_FILE}.")
    config = read_json(folder / CONFIG_FILE)
    if "format_version" not in config or "backbone" not in config:
        raise ValueError(f"{folder / CONFIG_FILE} is not the configuration of a kerasgraph preset.")
    check_version(config["format_version"], PRESET_VERSION, f"The preset {name}")
    return Preset(folder, config)


def write_preset(folder: PathLike, config: dict[str, Any], weights: dict[str, np.ndarray]) -> None:
    """Write a preset, all at once, to a folder that is new or empty."""
    from safetensors.numpy import save

    if Path(folder).exists() and (Path(folder).is_file() or any(Path(folder).iterdir())):
        raise FileExistsError(f"{folder} is not empty. Save the preset to a new folder.")
    with atomic_path(folder) as scratch:
        scratch.mkdir()
        (scratch / WEIGHTS_FILE).write_bytes(save(weights))
        config = {"format_version": PRESET_VERSION, **config, "weights": WEIGHTS_FILE}
        write_json(scratch / CONFIG_FILE, config)


def download(address: str, patterns: list[str]) -> Path:
    """Fetch the matching files of `hf://owner/repository[@revision]` into the hub's cache."""
    import huggingface_hub

    repository, _, revision = address.removeprefix("hf://").partition("@")
    try:
        folder = huggingface_hub.snapshot_download(
            repository, revision=revision or None, allow_patterns=patterns
        )
    except Exception as error:  # the client raises the errors of its HTTP library too
        raise OSError(
            f"Could not download {address}: check the name and the network, or pass a folder "
            f"that holds its files. ({type(error).__name__}: {str(error).partition(chr(10))[0]})"
        ) from error
    return Path(folder)


def _zoo() -> Path:
    return Path(str(importlib.resources.files("kerasgraph.zoo")))
