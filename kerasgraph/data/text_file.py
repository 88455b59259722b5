"""The lines of a text file in any usual encoding, perhaps gzipped, without holding it in memory."""

import codecs
import contextlib
import gzip
import io
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from kerasgraph.files import PathLike

MAX_LINE = 1_000_000
_BYTE_ORDER_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)


class TextFile:
    """Each iteration reads the file again from its start. Lines keep their endings."""

    def __init__(self, path: PathLike) -> None:
        self.path = Path(path)
        if not self.path.is_file():
            raise FileNotFoundError(f"{self.path} is not a file.")
        self.encoding = self._find_encoding()

    def __iter__(self) -> Iterator[str]:
        return self._lines(self.encoding)

    def _lines(self, encoding: str) -> Iterator[str]:
        with self._open() as raw, io.TextIOWrapper(raw, encoding, newline="") as text:
            for number, line in enumerate(iter(lambda: text.readline(MAX_LINE + 1), ""), 1):
                if len(line) > MAX_LINE and "\0" not in line:
                    raise ValueError(
                        f"{self.path}, line {number}: over the limit of {MAX_LINE:,} characters."
                    )
                yield line.rstrip("\x1a")  # the end-of-file mark of DOS

    @contextlib.contextmanager
    def _open(self) -> Iterator[Any]:
        with open(self.path, "rb") as file:
            if not file.peek(2).startswith(b"\x1f\x8b"):
                yield file
                return
            try:
                with gzip.open(file) as unzipped:
                    yield unzipped
            except (OSError, EOFError, zlib.error) as error:
                raise ValueError(f"{self.path} is a damaged gzip file: {error}") from None

    def _find_encoding(self) -> str:
        with self._open() as raw:
            start = raw.read(200)
        encodings = [name for mark, name in _BYTE_ORDER_MARKS if start.startswith(mark)][:1]
        if not encodings and start.count(0) > len(start) / 3:
            encodings = ["utf-16-le" if start[0] else "utf-16-be"]
        for encoding in encodings or ["utf-8-sig", "cp1252"]:
            with contextlib.suppress(UnicodeError):
                if not any("\0" in line for line in self._lines(encoding)):
                    return encoding
        raise ValueError(
            f"{self.path} is not text in UTF-8, UTF-16 or Windows-1252. Save it as a CSV in UTF-8."
        )
