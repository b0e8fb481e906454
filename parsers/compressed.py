"""Logs that their tool has compressed with Zstandard."""

import io
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, BinaryIO

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

_BUFFER = 1 << 18


@contextmanager
def _as_os_error() -> Iterator[None]:
    try:
        yield
    except (zstd.ZstdError, EOFError):
        raise OSError(0, "its compressed data is damaged or cut short") from None


class _Decompressor(io.RawIOBase):
    """Reports damage as any other file that cannot be read does."""

    def __init__(self, path: str) -> None:
        self._file = io.BufferedReader(io.FileIO(path))
        self._text = zstd.ZstdFile(self._file)

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        with _as_os_error():
            return self._text.readinto1(buffer)

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        with _as_os_error():
            return self._text.seek(offset, whence)

    def close(self) -> None:
        if hasattr(self, "_text"):
            self._text.close()
            self._file.close()
        super().close()


def decompressed(path: str) -> BinaryIO:
    """Open a compressed log as its plain text."""
    return io.BufferedReader(_Decompressor(path), _BUFFER)
