"""Small files that several processes share."""

import os
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from pitboard.support.errors import PitboardError
from pitboard.system import SYSTEM


def write_atomically(path: str, data: bytes, *, durable: bool = False, mode: int = 0o600) -> None:
    """Write a file so that readers see the old content or the new. `durable` also survives a power cut."""
    folder, name = os.path.split(path)
    temporary = os.path.join(folder, f".{name}.{os.urandom(4).hex()}.tmp")
    try:
        with open(os.open(temporary, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode), "wb") as file:
            file.write(data)
            if durable:
                file.flush()
                os.fsync(file.fileno())
        SYSTEM.replace(temporary, path)
    except BaseException:
        remove(temporary)
        raise


def read_text(path: str, most_mib: int, encoding: str = "utf-8-sig") -> str:
    """Return a file that people edit, with its line endings as they are. The default drops a byte-order mark."""
    try:
        if os.path.getsize(path) > most_mib << 20:
            raise PitboardError(f"{path} is over {most_mib} MiB.", "Check that it is the right file.")
        with open(path, encoding=encoding, newline="") as file:
            return file.read()
    except UnicodeDecodeError:
        raise PitboardError(f"{path} is not UTF-8 text.", "Save it as UTF-8.") from None
    except OSError as error:
        raise PitboardError(f"{path} cannot be read: {error.strerror}.") from None


def real_path(path: str) -> str:
    """Return a path that a user wrote with its tilde and links resolved."""
    return os.path.realpath(os.path.expanduser(path.strip()))


def remove(path: str) -> None:
    with suppress(FileNotFoundError):
        SYSTEM.unlink(path)


def remove_older_than(folder: str, seconds: float, is_needed: Callable[[str], bool] = lambda name: False) -> None:
    """Remove a folder's files that have not changed for that long, unless they are locked or still needed."""
    for name in names_in(folder):
        path = os.path.join(folder, name)
        with suppress(OSError):
            if time.time() - os.path.getmtime(path) > seconds and not is_locked(path) and not is_needed(name):
                os.unlink(path)


def names_in(folder: str, suffix: str = "") -> list[str]:
    try:
        return sorted(name for name in os.listdir(folder) if name.endswith(suffix) and not name.startswith("."))
    except OSError:
        return []


def safe_name(identifier: str) -> str:
    """Make an id from outside fit to be a file's name."""
    if identifier.isascii() and identifier.replace("-", "").isalnum():  # as nearly all are
        return identifier[:120]
    return "".join(c if c.isascii() and (c.isalnum() or c in "-_") else "_" for c in identifier[:120])


@contextmanager
def locked(path: str, patience: float) -> Iterator[None]:
    """Hold a lock that the system frees if this process dies. Raises TimeoutError."""
    descriptor = SYSTEM.open_for_locking(path)
    deadline = time.monotonic() + patience
    try:
        while not SYSTEM.try_lock(descriptor):
            if time.monotonic() >= deadline:
                raise TimeoutError(f"{path} is held by another process")
            time.sleep(0.005)
        yield
    finally:
        os.close(descriptor)


def is_locked(path: str) -> bool:
    with suppress(OSError), open(path, "rb") as file:
        return not SYSTEM.try_lock(file.fileno(), shared=True)
    return False
