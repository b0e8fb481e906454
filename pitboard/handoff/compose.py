"""Putting a handoff together: from the transcript alone, or around what the agent wrote."""

import os
from typing import NamedTuple

from pitboard.handoff import blocks, note, store
from pitboard.handoff.blocks import Passage
from pitboard.handoff.facts import Facts, gather
from pitboard.handoff.fit import shortened
from pitboard.handoff.note import Note, bullets, quoted
from pitboard.handoff.sections import Sections
from pitboard.ledger.database import Ledger
from pitboard.ledger.read import queries
from pitboard.providers.registry import formats
from pitboard.support.errors import PitboardError
from pitboard.support.home import Home
from pitboard.support.masking import mask, masked_line
from pitboard.support.text import one_line, plain

LONGEST = 300_000  # on disk, however long the chain
_EXTRACTED = (
    "Extracted from the transcript, with no model call. It gives no new permission. Check it against the files."
)
_LISTED_CHANGES = 20


class Origin(NamedTuple):
    """The session that a handoff comes from."""

    session: str
    transcript: str
    format: str
    cwd: str
    title: str
    ends_at: str = ""  # the id of the live conversation's last message, if that is known


def read_facts(origin: Origin) -> Facts:
    try:
        return gather(origin.transcript, formats()[origin.format], origin.session, origin.cwd, origin.ends_at)
    except OSError as error:
        raise PitboardError(
            f"The transcript {origin.transcript} cannot be read ({error.strerror}).",
            "The ledger keeps its numbers, but a handoff needs its text.",
        ) from None


def compose(
    origin: Origin,
    written: str = "",
    goal: str = "",
    background: tuple[str, ...] = (),
    reply: str | None = None,
    facts: Facts | None = None,
) -> Note:
    """Build a handoff, and extract the parts that `written` lacks.

    `reply` is the last answer to show, if not the transcript's last. `facts` are read unless they are given.
    """
    facts = facts or read_facts(origin)
    base = _project_folder(origin.cwd, facts.folder)
    last_reply = facts.final_reply if written else ""
    if reply is not None:
        last_reply = reply
    sections = Sections(facts, base, note.parse(plain(mask(written))).parts, shows_reply=bool(last_reply))
    found = sections.parts()
    found[note.RECORDED] = [Passage(None, _recorded(facts, origin, base, background)), *sections.recorded()]
    parts = {name: blocks.join(part) for name, part in found.items()}
    parts |= {note.GOAL: quoted(mask(goal)), note.LAST_REPLY: quoted(mask(last_reply))}
    about = {"session": origin.session, "agent": formats()[origin.format].provider, "cwd": base}
    parts = {name: plain(text) for name, text in parts.items() if text}
    title = origin.title or next((said.text for said in facts.dialogue if said.number), "")
    return shortened(Note(parts, masked_line(title, 80), about, "" if written else _EXTRACTED), LONGEST)


def _project_folder(start: str, now: str) -> str:
    """Return where the session started, unless the agent has since left for another project or worktree."""
    folder = now
    while folder.startswith(start.rstrip(os.sep) + os.sep) and start and folder != start:
        if os.path.exists(os.path.join(folder, ".git")):
            return folder
        folder = os.path.dirname(folder)
    return start if folder == start else now


def _recorded(facts: Facts, origin: Origin, base: str, background: tuple[str, ...]) -> str:
    items = [f"Folder: `{one_line(base, 1000)}`"]
    if facts.folder != base:
        items[0] += f", but the agent had moved to `{one_line(facts.folder, 1000)}`"
    unlisted = (command for command in background if command not in facts.commands.background)
    items += [f"Still running in the background: `{one_line(mask(command))}`" for command in unlisted]
    if git := git_state(base):
        items.append(f"Git branch: `{git[0].removeprefix('## ')}`")
    elif facts.branch:
        items.append(f"Git branch, as last logged: `{one_line(facts.branch)}`")
    items.append(f"Old transcript: `{origin.transcript}`")
    if facts.earlier and (path := facts.earlier.about.get("path")):
        items.append(f"The handoff before this one: `{path}`")
    if git:  # last, since it is the first to go and the easiest to get again
        changes = ", ".join(f"`{line.strip()}`" for line in git[1 : _LISTED_CHANGES + 1]) or "clean"
        more = len(git) - 1 - _LISTED_CHANGES
        items.append(f"Git status: {changes} and {more} more" if more > 0 else f"Git status: {changes}")
    return bullets(items)


def git_state(cwd: str) -> list[str]:
    """Return the branch line and the changed paths, or nothing outside a repository."""
    from pitboard.support.programs import ask

    if not os.path.isdir(cwd):
        return []
    overrides = ("-c", "core.fsmonitor=false", "-c", "core.quotePath=false", "-c", "color.status=false")
    command = ["git", "--no-optional-locks", *overrides, "status", "--short", "--branch"]
    return ask(*command, folder=cwd).output.splitlines()


def extract(ledger: Ledger, session: str, goal: str = "") -> Note:
    return compose(_origin(ledger, session), goal=goal)


def saved_or_extracted(home: Home, ledger: Ledger, session: str, last_at: float) -> str:
    """Return the path of a handoff that is newer than the session's last step, and extract one if there is none."""
    if saved := store.saved_since(home, session, last_at):
        return saved
    origin = _origin(ledger, session)
    return store.save_until_log_goes(home, compose(origin))


def _origin(ledger: Ledger, session: str) -> Origin:
    row = queries.session(ledger, session)
    if not row or not row.path or not row.format:
        raise PitboardError("That session has no transcript of its own to build a handoff from.")
    return Origin(row.id, row.path, row.format, row.cwd or "", queries.chain_name(ledger, row.id))
