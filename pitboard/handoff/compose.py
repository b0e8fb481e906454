"""Putting a handoff together: from the transcript alone, or around what the agent wrote."""

from typing import NamedTuple

from pitboard.handoff import constraints, note, sections
from pitboard.handoff.facts import Facts, gather, git_state
from pitboard.handoff.note import Note, bullets, quoted
from pitboard.providers.registry import formats
from pitboard.support.errors import PitboardError
from pitboard.support.masking import mask
from pitboard.support.text import one_line, plain


class Origin(NamedTuple):
    """The session that a handoff comes from."""

    session: str
    transcript: str
    format: str
    cwd: str
    title: str


def read_facts(origin: Origin) -> Facts:
    try:
        return gather(origin.transcript, formats()[origin.format], origin.cwd)
    except OSError as error:
        raise PitboardError(
            f"The transcript {origin.transcript} cannot be read ({error.strerror}). "
            "The ledger keeps its numbers, but a handoff needs its text."
        ) from None


def compose(
    origin: Origin, written: str = "", goal: str = "", background: tuple[str, ...] = (), reply: str | None = None
) -> Note:
    """Parts that `written` lacks are extracted. `reply` is the last answer to show, if not the transcript's last."""
    facts = read_facts(origin)
    extracted = sections.extracted(facts, origin.cwd)
    parts = note.parse(written).parts
    parts = {name: parts.get(name) or extracted[name] for name in note.REQUIRED}
    if facts.earlier:
        parts[note.DECISIONS] = constraints.carry(facts.earlier.parts.get(note.DECISIONS, ""), parts[note.DECISIONS])
    parts[note.GOAL] = quoted(goal)
    parts[note.RECORDED] = _recorded(facts, origin, background, with_work=bool(written))
    if written or reply:
        parts[note.LAST_REPLY] = quoted(facts.reply if reply is None else reply)
    about = {"session": origin.session, "agent": formats()[origin.format].provider, "cwd": origin.cwd}
    preface = "" if written else "Extracted from the transcript, with no model call. Check it against the files."
    return Note({name: plain(mask(text)) for name, text in parts.items()}, one_line(mask(origin.title)), about, preface)


def _recorded(facts: Facts, origin: Origin, background: tuple[str, ...], with_work: bool) -> str:
    items = [f"Old transcript: `{origin.transcript}`", f"Folder: `{origin.cwd}`"]
    if facts.earlier and (path := facts.earlier.about.get("path")):
        items.append(f"The handoff before this one: `{path}`")
    items += [f"Still running in the background: `{one_line(mask(command))}`" for command in background]
    if git := git_state(origin.cwd):
        changes = ", ".join(f"`{line.strip()}`" for line in git[1:41]) or "clean"
        more = f" and {len(git) - 41} more" if len(git) > 41 else ""
        items += [f"Git branch: `{git[0].removeprefix('## ')}`", f"Git status: {changes}{more}"]
    items += [f"Committed: {commit}" for commit in facts.commands.commits[-5:]]
    if with_work:
        items += [f"Check: {check}" for check in sections.checks(facts)]
        items += [f"Edited: {file}" for file in sections.files(facts, origin.cwd)]
    return bullets(items)
