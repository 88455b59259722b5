"""The files of the Planetoid and Coauthor graphs."""

import collections
import pickle
import zipfile
import zlib
from pathlib import Path
from typing import Any

import numpy as np

from kerasgraph.data.node_graph import NodeGraph
from kerasgraph.files import PathLike

PLANETOID_PARTS = ("y", "tx", "ty", "allx", "ally", "graph", "test.index")
_VALIDATION_NODES = 500


class _Record:
    """Takes the state that a pickle gives a NumPy or SciPy object, and runs none of their code."""

    state: Any

    def __init__(self, *arguments: Any) -> None:
        self.arguments = arguments

    def __setstate__(self, state: Any) -> None:
        self.state = state


class _Unpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        package = module.partition(".")[0]
        if package == "numpy" and name in ("_reconstruct", "ndarray", "dtype"):
            return _Record
        if (package, name) == ("scipy", "csr_matrix"):
            return _Record
        if (module, name) == ("collections", "defaultdict"):
            return lambda _: collections.defaultdict(list)
        if module in ("__builtin__", "builtins") and name == "list":
            return None  # only ever the argument of defaultdict
        raise PermissionError(f"{module}.{name}")


def read_planetoid(folder: PathLike, name: str) -> NodeGraph:
    """Cora, CiteSeer or PubMed from the files `ind.<name>.*`, with the public split.

    The files are pickles. They are read as plain data, and one that refers to any class
    but an array, a sparse matrix or a dictionary is refused.

    Example:
        >>> read_planetoid("planetoid", "cora")  # doctest: +SKIP
        NodeGraph(2708 nodes, 5278 edges, 1433 features, train/val/test 140/500/1000)
    """
    return read_planetoid_files([Path(folder, f"ind.{name.lower()}.{p}") for p in PLANETOID_PARTS])


def read_planetoid_files(paths: list[Path]) -> NodeGraph:
    """From one file for each of `PLANETOID_PARTS`."""
    from scipy import sparse

    y, tx, ty, allx, ally, neighbours, test = map(read_planetoid_file, paths)
    try:
        # CiteSeer's test range has nodes without features or a label.
        rows = np.concatenate([np.arange(allx.shape[0]), test])
        count = max(len(neighbours), len(rows))
        if len(np.unique(rows)) != len(rows) or not 0 <= rows.min() <= rows.max() < count:
            raise ValueError("a test node is repeated or unknown")
        known, hot = sparse.vstack([allx, tx]).tocoo(), np.vstack([ally, ty])
        features = sparse.coo_array(
            (known.data, (rows[known.row], known.col)), (count, tx.shape[1])
        )
        labels = np.full(count, -1)
        labels[rows] = np.where(hot.any(1), hot.argmax(1), -1)
        edges = [(node, other) for node, others in neighbours.items() for other in others]
        val = np.arange(len(y), min(len(y) + _VALIDATION_NODES, allx.shape[0]))
        return NodeGraph(features, edges, labels, np.arange(len(y)), val, test)
    except (ValueError, IndexError, TypeError, AttributeError) as error:
        raise ValueError(
            f"The files {paths[0].with_suffix('.*')} do not fit together: {error}"
        ) from None


def read_coauthor(path: PathLike, seed: int = 0) -> NodeGraph:
    """A graph in the `.npz` layout of Shchur et al. 2018, split 50/25/25 at random by `seed`.

    Example:
        >>> read_coauthor("ms_academic_cs.npz").num_nodes  # doctest: +SKIP
        18333
    """
    try:
        with open(path, "rb") as file, np.load(file, allow_pickle=False) as stored:
            features, edges = (
                _csr(*(stored[f"{name}_{key}"] for key in ("data", "indices", "indptr", "shape")))
                for name in ("attr", "adj")
            )
            return NodeGraph(features, edges, stored["labels"]).with_random_split(seed=seed)
    except (ValueError, KeyError, TypeError, EOFError, zipfile.BadZipFile, zlib.error) as error:
        raise ValueError(f"{path} is damaged, or is not a Coauthor graph: {error}") from None


def read_planetoid_file(path: Path) -> Any:
    with open(path, "rb") as file:
        try:
            if path.suffix == ".index":
                return np.array(file.read().split(), int)
            return _restore(_Unpickler(file, encoding="latin1").load())
        except PermissionError as error:
            raise ValueError(
                f"{path} holds more than data: it refers to {error}. Nothing in it was run."
            ) from None
        except Exception as error:  # a damaged pickle can raise anything
            raise ValueError(f"{path} is damaged or truncated: {error!r}") from None


def _restore(value: Any) -> Any:
    if not isinstance(value, _Record):
        return value
    if isinstance(value.state, dict):
        return _csr(
            *(_restore(value.state[key]) for key in ("data", "indices", "indptr", "_shape"))
        )
    _, shape, kind, fortran, raw = value.state
    dtype = np.dtype(kind.arguments[0]).newbyteorder(kind.state[1])
    if dtype.kind not in "biuf":
        raise TypeError(f"an array holds {dtype}")
    flat = np.frombuffer(raw.encode("latin1") if isinstance(raw, str) else raw, dtype)
    return flat.reshape(shape, order="F" if fortran else "C")


def _csr(data: Any, indices: Any, indptr: Any, shape: Any) -> Any:
    from scipy import sparse

    matrix = sparse.csr_array((data, indices, indptr), tuple(shape), copy=True)
    matrix.check_format()  # SciPy otherwise trusts the indices
    return matrix
