"""Featurized or described molecules, kept on disk from one run to the next.

A file is named by a hash of all that its content depends on, and appears whole or not at all.
So two writers can only replace it with its equal, and no lock is needed.
"""

import contextlib
import hashlib
import logging
import os
import shutil
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from kerasgraph.data.chunk import CHUNK_VERSION
from kerasgraph.files import atomic_path, cache_folder

MOST_BYTES = 1 << 30
_ABANDONED_SECONDS = 3600
_logger = logging.getLogger("kerasgraph")


class ChunkCache:
    """A cache that is off, damaged or cannot be written only costs time."""

    def __init__(self) -> None:
        from rdkit import rdBase

        self.folder = cache_folder("molecules")
        self._versions = f"{CHUNK_VERSION} {rdBase.rdkitVersion} ".encode()

    def get(self, request: bytes, read: Callable[[bytes], Any]) -> Any:
        """What `read` makes of the request's chunk, or `None`."""
        if self.folder is None:
            return None
        path = self._path(self.folder, request)
        try:
            result = read(path.read_bytes())
        except Exception:  # zipfile, zlib and NumPy each have their own errors for damage
            return None
        with contextlib.suppress(OSError):
            os.utime(path)
        return result

    def put(self, request: bytes, chunk: bytes) -> None:
        if (folder := self.folder) is None:
            return
        try:
            with atomic_path(self._path(folder, request)) as scratch:
                scratch.write_bytes(chunk)
        except OSError as error:
            _logger.warning("Featurized molecules are not cached in %s: %s", folder, error)
            self.folder = None

    def trim(self) -> None:
        """Remove the files used longest ago, and what a killed writer left."""
        if self.folder is None:
            return
        with contextlib.suppress(OSError):  # another process is doing the same
            for scratch in self.folder.glob(".partial-*"):
                if time.time() - scratch.stat().st_mtime > _ABANDONED_SECONDS:
                    shutil.rmtree(scratch)
            files = [(path.stat(), path) for path in self.folder.glob("?" * 64 + ".npz")]
            total = 0
            for status, path in sorted(files, key=lambda file: -file[0].st_mtime):
                total += status.st_size
                if total > MOST_BYTES:
                    path.unlink()

    def _path(self, folder: Path, request: bytes) -> Path:
        return folder / f"{hashlib.sha256(self._versions + request).hexdigest()}.npz"
