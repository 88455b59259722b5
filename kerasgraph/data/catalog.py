"""Public datasets by name: where they are, and fetching them once."""

import gzip
import os
import re
import shutil
import tempfile
import zipfile
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

from kerasgraph.data.molecule_table import find_smiles, read_csv
from kerasgraph.data.node_benchmarks import (
    PLANETOID_PARTS,
    read_coauthor,
    read_planetoid_file,
    read_planetoid_files,
)
from kerasgraph.data.node_graph import NodeGraph
from kerasgraph.data.table import read_table
from kerasgraph.data.tu import read_tu
from kerasgraph.files import atomic_path

MOLECULENET_URL = "https://deepchemdata.s3-us-west-1.amazonaws.com/datasets"
TU_URL = "https://www.chrsmrrs.com/graphkerneldatasets"
PLANETOID_URL = "https://github.com/kimiyoung/planetoid/raw/master/data"
COAUTHOR_URL = "https://github.com/shchur/gnn-benchmark/raw/master/data/npz"


class MoleculeSet(NamedTuple):
    """A MoleculeNet table. `targets=None` means all its columns of labels."""

    file: str
    targets: tuple[str, ...] | None
    smiles_column: str = "smiles"
    gzipped: bool = False


MOLECULENET = {
    "bace": MoleculeSet("bace.csv", ("Class",), smiles_column="mol"),
    "bbbp": MoleculeSet("BBBP.csv", ("p_np",)),
    "clintox": MoleculeSet("clintox.csv", ("FDA_APPROVED", "CT_TOX"), gzipped=True),
    "esol": MoleculeSet("delaney-processed.csv", ("measured log solubility in mols per litre",)),
    "hiv": MoleculeSet("HIV.csv", ("HIV_active",)),
    "lipophilicity": MoleculeSet("Lipophilicity.csv", ("exp",)),
    "sider": MoleculeSet("sider.csv", None, gzipped=True),
    "tox21": MoleculeSet("tox21.csv", None, gzipped=True),
}
TU_SETS = ("COLLAB", "ENZYMES", "IMDB-BINARY", "IMDB-MULTI", "MUTAG", "NCI1", "NCI109", "PROTEINS")
COAUTHOR = {"cs": "ms_academic_cs.npz", "physics": "ms_academic_phy.npz"}
NODE_GRAPHS = ("cora", "citeseer", "pubmed", *COAUTHOR)
_ALIASES = {"delaney": "esol", "lipo": "lipophilicity"}


def load(name: str, batch_size: int = 32, **options: Any) -> Any:
    """Load a public dataset, downloading it the first time.

    A MoleculeNet or TU set is a `GraphDataset`, and a Planetoid or Coauthor graph a `NodeGraph`.
    The folder named by `KERASGRAPH_DATA` is searched first, then the user's cache folder.

    Args:
        name: One of `list_datasets()`, in any letter case, or `"tu/NAME"` for any
            other TU classification set.
        batch_size: The mean number of graphs in a batch.
        **options: `featurizer` for molecules; `use_attributes` for TU sets; `seed` for
            the split of a Coauthor graph.

    Example:
        >>> esol = load("esol")  # doctest: +SKIP
    """
    if name.lower() in NODE_GRAPHS:
        return load_node_graph(name, **options)
    path, entry = locate(name)
    if entry is None:
        return read_tu(path, batch_size, **options)
    return read_csv(path, entry.smiles_column, entry.targets, batch_size, **options)


def load_node_graph(name: str, seed: int = 0) -> NodeGraph:
    name = name.lower()
    if name not in NODE_GRAPHS:
        raise ValueError(f"Unknown graph {name!r}. Known: {', '.join(NODE_GRAPHS)}.")
    if name in COAUTHOR:
        file = COAUTHOR[name]
        path = _fetch(Path("coauthor", file), f"{COAUTHOR_URL}/{file}", _unpack_coauthor)
        return read_coauthor(path, seed)
    files = [f"ind.{name}.{part}" for part in PLANETOID_PARTS]
    paths = [_fetch(Path("planetoid", f), f"{PLANETOID_URL}/{f}", _unpack_planetoid) for f in files]
    return read_planetoid_files(paths)


def list_datasets() -> list[str]:
    """The names that `load` knows.

    Example:
        >>> list_datasets()[:2]
        ['bace', 'bbbp']
    """
    return [*MOLECULENET, *TU_SETS, *NODE_GRAPHS]


def is_dataset_name(name: str) -> bool:
    return _molecule_set(name) is not None or _tu_name(name) is not None


def locate(name: str) -> tuple[Path, MoleculeSet | None]:
    """A dataset's local file and entry, or its folder and `None` for a TU set."""
    entry = _molecule_set(name)
    if entry is not None:
        url = f"{MOLECULENET_URL}/{entry.file}{'.gz' * entry.gzipped}"
        return _fetch(Path("moleculenet", entry.file), url, _table_unpacker(entry)), entry
    tu_name = _tu_name(name)
    if tu_name is None:
        raise ValueError(f"Unknown dataset {name!r}. Known: {', '.join(list_datasets())}.")
    return _fetch(Path("tu", tu_name), f"{TU_URL}/{tu_name}.zip", _unpack_tu), None


def _molecule_set(name: str) -> MoleculeSet | None:
    return MOLECULENET.get(_ALIASES.get(name.lower(), name.lower()))


def _tu_name(name: str) -> str | None:
    if name.upper() in TU_SETS:
        return name.upper()
    match = re.fullmatch(r"tu/(\w[\w-]*)", name, re.ASCII)
    return match[1] if match else None


def _fetch(relative: Path, url: str, unpack: Callable[[Path, Path], None]) -> Path:
    import pooch

    chosen = os.environ.get("KERASGRAPH_DATA")
    roots = [Path(chosen).expanduser()] if chosen else []
    roots.append(Path(pooch.os_cache("kerasgraph")))
    for root in roots:
        if (root / relative).exists():
            return root / relative
    target = next((root for root in roots if _writable(root)), roots[-1]) / relative
    try:
        with tempfile.TemporaryDirectory() as folder, atomic_path(target) as scratch:
            download = Path(folder, "download")
            pooch.HTTPDownloader(timeout=60)(url, str(download), None)
            unpack(download, scratch)
    except (OSError, ValueError, EOFError, zlib.error, zipfile.BadZipFile) as error:
        if not target.exists():  # otherwise another process finished first
            raise OSError(
                f"Could not download {url}: {error}. To work offline, put the data at {target}, "
                "or name a folder that has it in KERASGRAPH_DATA."
            ) from None
    return target


def _writable(folder: Path) -> bool:
    folder = folder.absolute()
    return os.access(next(path for path in (folder, *folder.parents) if path.exists()), os.W_OK)


def _table_unpacker(entry: MoleculeSet) -> Callable[[Path, Path], None]:
    def unpack(download: Path, target: Path) -> None:
        content = download.read_bytes()
        target.write_bytes(gzip.decompress(content) if content[:2] == b"\x1f\x8b" else content)
        find_smiles(read_table(target), entry.smiles_column)  # not an error page

    return unpack


def _unpack_planetoid(download: Path, target: Path) -> None:
    read_planetoid_file(Path(shutil.copyfile(download, target)))  # not an error page


def _unpack_coauthor(download: Path, target: Path) -> None:
    read_coauthor(shutil.copyfile(download, target))


def _unpack_tu(download: Path, target: Path) -> None:
    target.mkdir()
    with zipfile.ZipFile(download) as archive:
        for member in archive.namelist():
            name = Path(member).name  # never the archive's own folders
            if name.endswith(".txt"):
                with archive.open(member) as source, open(target / name, "wb") as file:
                    shutil.copyfileobj(source, file)
    read_tu(target)
