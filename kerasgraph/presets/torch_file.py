"""Reading the tensors in a `pytorch_model.bin`, without torch and without running its code."""

import collections
import dataclasses
import math
import pickle
import zipfile
from pathlib import Path
from typing import IO, Any

import ml_dtypes
import numpy as np

_STORAGE_TYPES: dict[str, np.dtype] = {
    "DoubleStorage": np.dtype("<f8"),
    "FloatStorage": np.dtype("<f4"),
    "HalfStorage": np.dtype("<f2"),
    "BFloat16Storage": np.dtype(ml_dtypes.bfloat16),
    "LongStorage": np.dtype("<i8"),
    "IntStorage": np.dtype("<i4"),
    "ByteStorage": np.dtype("u1"),
    "BoolStorage": np.dtype("?"),
}
_LEGACY_MAGIC = 0x1950A86A20F9469CFC6C


@dataclasses.dataclass(frozen=True)
class _View:
    """A tensor as the pickle describes it. Its numbers are stored beside the pickle."""

    key: str
    offset: int
    shape: tuple[int, ...]
    strides: tuple[int, ...]

    def of(self, storage: np.ndarray) -> np.ndarray:
        # This constructor refuses a view that reaches outside its buffer.
        step = storage.itemsize
        strides = [stride * step for stride in self.strides]
        view = np.ndarray(self.shape, storage.dtype, storage, self.offset * step, strides)
        if math.prod(self.shape) > storage.size:
            raise ValueError("a tensor is larger than its storage")
        return view


class _Unpickler(pickle.Unpickler):
    """Builds dictionaries and descriptions of tensors, and nothing else."""

    def __init__(self, file: IO[bytes]) -> None:
        super().__init__(file)
        self.dtypes: dict[str, np.dtype] = {}

    def find_class(self, module: str, name: str) -> Any:
        if module == "torch" and name in _STORAGE_TYPES:
            return name
        if (module, name) == ("collections", "OrderedDict"):
            return collections.OrderedDict
        if (module, name) == ("torch._utils", "_rebuild_tensor_v2"):
            return lambda key, offset, shape, strides, *_: _View(key, offset, shape, strides)
        if (module, name) == ("torch._utils", "_rebuild_parameter"):
            return lambda view, *_: view
        raise PermissionError(f"{module}.{name}")

    def persistent_load(self, description: Any) -> str:
        _, kind, key, *_ = description
        self.dtypes[key] = _STORAGE_TYPES[kind]
        return str(key)


def read_torch_file(path: Path) -> dict[str, np.ndarray]:
    """A state dictionary that `torch.save` wrote, in its zip format or the one before."""
    with path.open("rb") as file:
        try:
            zipped = file.read(2) == b"PK"
            file.seek(0)
            views, storages = _read_zip(file) if zipped else _read_legacy(file)
            return {str(name): view.of(storages[view.key]) for name, view in views.items()}
        except PermissionError as error:
            raise ValueError(
                f"{path} holds more than weights: it refers to {error}. Nothing in it was run."
            ) from None
        except Exception as error:  # a damaged pickle can raise anything
            raise ValueError(
                f"{path} is damaged or truncated, or is not a dictionary of tensors: {error!r}"
            ) from None


def _read_zip(file: IO[bytes]) -> tuple[Any, dict[str, np.ndarray]]:
    with zipfile.ZipFile(file) as archive:
        (index,) = [name for name in archive.namelist() if name.endswith("/data.pkl")]
        with archive.open(index) as member:
            reader = _Unpickler(member)
            views = reader.load()
        folder = index.removesuffix(".pkl")
        return views, {
            key: np.frombuffer(archive.read(f"{folder}/{key}"), dtype)
            for key, dtype in reader.dtypes.items()
        }


def _read_legacy(file: IO[bytes]) -> tuple[Any, dict[str, np.ndarray]]:
    magic, _version, _system = (_Unpickler(file).load() for _ in range(3))
    if magic != _LEGACY_MAGIC:
        raise ValueError("torch did not write it")
    reader = _Unpickler(file)
    views, storages = reader.load(), {}
    for key in _Unpickler(file).load():
        count, dtype = int.from_bytes(file.read(8), "little"), reader.dtypes[key]
        storages[key] = np.frombuffer(file.read(count * dtype.itemsize), dtype, count)
    return views, storages
