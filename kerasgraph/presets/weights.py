"""Reading named tensors, and loading them strictly."""

from collections.abc import Callable, Collection, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from kerasgraph.files import read_json
from kerasgraph.presets.torch_file import read_torch_file


def read_safetensors(path: Path) -> dict[str, np.ndarray]:
    from safetensors import SafetensorError
    from safetensors.numpy import load_file

    if not path.is_file():
        raise FileNotFoundError(f"The weights file {path} is missing.")
    try:
        return load_file(path)
    except SafetensorError as error:
        raise ValueError(f"{path} is damaged or truncated: {error}") from None


def read_checkpoint(fetch: Callable[..., Path], source: str) -> dict[str, np.ndarray]:
    """What `transformers` saved: one file or shards, as safetensors or else torch's format.

    `fetch(*names)` returns the folder, with those of the named files that exist.
    """
    for name, read in (
        ("model.safetensors", read_safetensors),
        ("pytorch_model.bin", read_torch_file),
    ):
        index = f"{name}.index.json"
        folder = fetch(name, index)
        if (folder / name).is_file():
            return read(folder / name)
        if (folder / index).is_file():
            shards = sorted(set(read_json(folder / index).get("weight_map", {}).values()))
            if not shards or any(Path(str(shard)).name != shard for shard in shards):
                raise ValueError(f"{folder / index} must list files in its own folder.")
            folder = fetch(*shards)
            return {key: value for shard in shards for key, value in read(folder / shard).items()}
    raise FileNotFoundError(
        f"{source} has neither model.safetensors nor pytorch_model.bin, or they could not be "
        "downloaded."
    )


def assign_weights(
    variables: Mapping[str, Any],
    tensors: Mapping[str, np.ndarray],
    source: str,
    optional: Collection[str] = (),
) -> None:
    """Give each variable the tensor of its name, or raise and change nothing.

    Only the variables named in `optional` may be without a tensor.
    """
    problems = {
        "missing": [name for name in variables if name not in tensors and name not in optional],
        "unexpected": [name for name in tensors if name not in variables],
        "misshapen": [
            f"{name} (stored {tensor.shape}, needed {tuple(variables[name].shape)})"
            for name, tensor in tensors.items()
            if name in variables and tensor.shape != tuple(variables[name].shape)
        ],
    }
    raise_problems(problems, source)
    for name, tensor in tensors.items():
        variables[name].assign(tensor)


def raise_problems(problems: Mapping[str, list[str]], source: str) -> None:
    found = [
        f"{len(names)} {kind}: {', '.join(names[:4])}{', ...' if len(names) > 4 else ''}"
        for kind, names in problems.items()
        if names
    ]
    if found:
        raise ValueError(
            f"The tensors of {source} do not fit the model. {'; '.join(found)}. For this "
            "architecture with random weights, pass load_weights=False."
        )
