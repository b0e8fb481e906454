"""Writing a file that belongs to the user. Set-up, the settings and the actions of `why` all write through here."""

import errno
import os
import stat

from pitboard.support.files import write_atomically


def check_writable(path: str) -> None:
    """Raise PermissionError if the file is read-only, which would not stop it from being replaced."""
    if os.path.exists(path) and not os.access(path, os.W_OK):
        raise PermissionError(errno.EACCES, "it is read-only")


def write(path: str, data: bytes) -> None:
    """Replace the file at one stroke and keep its permissions, or make it and its folder. Raise OSError on a fault."""
    target = os.path.realpath(path)  # A link into someone's dotfiles stays a link.
    check_writable(target)
    mode = 0o600
    if os.path.exists(target):
        mode = stat.S_IMODE(os.stat(target).st_mode)
    os.makedirs(os.path.dirname(target), exist_ok=True)
    write_atomically(target, data, durable=True, mode=mode)
    os.chmod(target, mode)  # The umask has had its say over a new file.
