"""Handoffs on disk. One that Pitboard wrote by itself goes with its log, unless the user edits or saves it."""

import os
import time
from collections.abc import Callable, Collection
from contextlib import suppress
from typing import NamedTuple
from zlib import crc32

from pitboard.handoff import note
from pitboard.handoff.note import Note
from pitboard.support.errors import PitboardError
from pitboard.support.files import names_in, read_text, safe_name, write_atomically
from pitboard.support.home import Home
from pitboard.support.state_files import StateFiles

IMPORTED = "imported"  # the key in `about` of a file that Pitboard did not write, with its path
LARGEST = 1 << 20


class Expiring(NamedTuple):
    path: str
    checksum: int  # of the handoff as it was written
    session: str


_EXPIRING = StateFiles("expiring-handoffs", Expiring)


def save(home: Home, handoff: Note) -> str:
    """Save a handoff under a new name. Return its path, which is also noted in the handoff itself."""
    stem = f"{time.strftime('%Y%m%d-%H%M%S')}-{safe_name(handoff.about.get('session', 'note'))[:8]}"
    path, copies = os.path.join(home.make("handoffs"), f"{stem}.md"), 1
    while os.path.exists(path):
        copies += 1
        path = os.path.join(home.handoffs, f"{stem}-{copies}.md")
    handoff.about["path"] = path
    overwrite(path, handoff.render())
    return path


def save_until_log_goes(home: Home, handoff: Note) -> str:
    """Save a handoff that the user did not ask to keep, and return its path."""
    path = save(home, handoff)
    _EXPIRING.save(home, os.path.basename(path), Expiring(path, _checksum(path), handoff.about["session"]))
    return path


def keep(home: Home, path: str) -> None:
    _EXPIRING.remove(home, os.path.basename(path))


def remove_expired(home: Home, is_deleted: Callable[[str], bool]) -> None:
    """Remove the unedited handoffs whose logs were deleted. `is_deleted` is given a session's id."""
    for found in _EXPIRING.every(home):
        if is_deleted(found.session):
            with suppress(FileNotFoundError):
                if _checksum(found.path) == found.checksum:
                    os.unlink(found.path)
            keep(home, found.path)


def remove_all_of(home: Home, sessions: Collection[str]) -> int:
    """Remove every handoff of these sessions, and return how many there were."""
    paths = [os.path.join(home.handoffs, name) for name in names_in(home.handoffs, ".md")]
    own = [path for path in paths if any(_may_be_of(path, session) for session in sessions)]
    for path in own:
        os.unlink(path)
        keep(home, path)
    return len(own)


def _may_be_of(path: str, session: str) -> bool:
    """Go by the session that a handoff names, or by the file's name if an edit has taken that out."""
    with suppress(PitboardError):
        if named := read(path).about.get("session"):
            return named == session
    return f"-{safe_name(session)[:8]}" in os.path.basename(path)


def _checksum(path: str) -> int:
    with open(path, "rb") as file:
        return crc32(file.read())


def overwrite(path: str, text: str) -> None:
    write_atomically(path, text.encode(errors="replace"), durable=True)


def read(path: str) -> Note:
    text = read_text(path, most_mib=LARGEST >> 20).replace("\r\n", "\n").replace("\r", "\n")
    if "\0" in text:
        raise PitboardError(f"{path} holds NUL bytes, which no handoff does.", "Save it as UTF-8 text.")
    handoff = note.parse(text)
    if not (handoff.parts or handoff.preface):
        raise PitboardError(f"The handoff {path} is empty.")
    handoff.about["path"] = os.path.abspath(path)
    return handoff


def read_own(home: Home, name: str) -> Note | None:
    """Return the handoff that Pitboard saved under this file name, if there is one. Any text can claim to be one."""
    with suppress(PitboardError, ValueError):
        if os.path.isfile(path := os.path.join(home.handoffs, os.path.basename(name))):
            return read(path)
    return None


def find(home: Home, wanted: str | None) -> str:
    """Return a handoff's path, given a path, a saved one's name or a session's id, or else the newest one's."""
    for path in (wanted, os.path.join(home.handoffs, wanted)) if wanted else ():
        if found := next(filter(os.path.isfile, (path, path + ".md")), None):
            return found
    paths = [os.path.join(home.handoffs, name) for name in names_in(home.handoffs, ".md")]
    for path in sorted(paths, key=os.path.getmtime, reverse=True):
        if not wanted or (f"-{safe_name(wanted)[:8]}" in os.path.basename(path) and _is_of(path, wanted)):
            return path
    what = f"No file or saved handoff is called {wanted!r}" if wanted else "No handoff has been saved yet"
    raise PitboardError(f"{what}.", f"They are kept in {home.handoffs}; `pitboard handoff SESSION --save` makes one.")


def saved_since(home: Home, session: str, moment: float) -> str | None:
    with suppress(PitboardError, OSError):
        if os.path.getmtime(path := find(home, session)) > moment:
            return path
    return None


def _is_of(path: str, session: str) -> bool:
    """Tell whether a handoff is of that session. Its name has only the id's start, which Codex sessions share."""
    return read(path).about.get("session", session).startswith(session)
