"""Writing files and folders so that a reader sees all of them or nothing."""

import contextlib
import json
import os
import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

PathLike = str | os.PathLike[str]


@contextlib.contextmanager
def atomic_path(path: PathLike) -> Iterator[Path]:
    """Yield a scratch path, and move what was written there to `path` on success.

    The scratch path has the same name and lies on the same file system. A file
    replaces an existing file; a folder replaces only an empty folder.
    """
    target = Path(path).absolute()
    target.parent.mkdir(parents=True, exist_ok=True)
    scratch = Path(tempfile.mkdtemp(prefix=".partial-", dir=target.parent))
    try:
        yield scratch / target.name
        os.replace(scratch / target.name, target)
    finally:
        shutil.rmtree(scratch, ignore_errors=True)


def cache_folder(name: str) -> Path | None:
    """Where to keep what can be computed again; `None` if `KERASGRAPH_CACHE` is `off`."""
    import pooch

    root = os.environ.get("KERASGRAPH_CACHE") or pooch.os_cache("kerasgraph")
    return None if root == "off" else Path(root) / name


def write_json(path: PathLike, value: Any) -> None:
    """Write `value` atomically, as strict JSON."""
    with atomic_path(path) as scratch:
        scratch.write_text(json.dumps(value, indent=2, allow_nan=False) + "\n", encoding="utf-8")


def read_json(path: PathLike) -> dict[str, Any]:
    """Read a file that holds one JSON object."""
    try:
        value = json.loads(Path(path).read_text(encoding="utf-8"))
    except ValueError as error:
        raise ValueError(f"{path} is not valid JSON: {error}") from None
    if not isinstance(value, dict):
        raise ValueError(f"{path} should hold a JSON object, not a {type(value).__name__}.")
    return value


def check_version(found: Any, newest: int, what: str) -> None:
    """Refuse a stored format that this release does not know."""
    if not isinstance(found, int) or not 1 <= found <= newest:
        raise ValueError(
            f"{what} has format version {found!r}, but this release of kerasgraph reads "
            f"versions up to {newest}. If a newer release wrote it, upgrade kerasgraph."
        )
