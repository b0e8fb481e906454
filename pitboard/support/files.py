"""Small files that several processes share."""

import fcntl
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress


def write_atomically(path: str, data: bytes, *, durable: bool = False, mode: int = 0o600) -> None:
    """Readers see the old content or the new. `durable` also survives a power cut."""
    folder, name = os.path.split(path)
    temporary = os.path.join(folder, f".{name}.{os.urandom(4).hex()}.tmp")
    try:
        with open(os.open(temporary, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode), "wb") as file:
            file.write(data)
            if durable:
                file.flush()
                os.fsync(file.fileno())
        os.replace(temporary, path)
    except BaseException:
        remove(temporary)
        raise


def real_path(path: str) -> str:
    """As a user wrote it, with ~ and links resolved."""
    return os.path.realpath(os.path.expanduser(path.strip()))


def remove(path: str) -> None:
    with suppress(FileNotFoundError):
        os.unlink(path)


def names_in(folder: str, suffix: str = "") -> list[str]:
    try:
        return sorted(name for name in os.listdir(folder) if name.endswith(suffix) and not name.startswith("."))
    except OSError:
        return []


def safe_name(identifier: str) -> str:
    """An id from outside, fit to be a file's name."""
    if identifier.isascii() and identifier.replace("-", "").isalnum():  # as nearly all are
        return identifier[:120]
    return "".join(c if c.isascii() and (c.isalnum() or c in "-_") else "_" for c in identifier[:120])


@contextmanager
def locked(path: str, patience: float) -> Iterator[None]:
    """Hold a lock that the system frees if this process dies. Raises TimeoutError."""
    descriptor = os.open(path, os.O_RDWR | os.O_CREAT, 0o600)
    deadline = time.monotonic() + patience
    try:
        while True:
            try:
                fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
                break
            except BlockingIOError:
                if time.monotonic() >= deadline:
                    raise TimeoutError(f"{path} is held by another process") from None
                time.sleep(0.005)
        yield
    finally:
        os.close(descriptor)


def is_locked(path: str) -> bool:
    try:
        with open(path, "rb") as file:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except BlockingIOError:
        return True
    except OSError:
        pass
    return False
