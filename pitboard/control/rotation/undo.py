"""Taking a rotation back, by copying the old conversation into a new session. No tool's own log is ever edited."""

from contextlib import suppress

from pitboard.control.rotation import restored, wording
from pitboard.control.rotation.state import Undo
from pitboard.handoff.facts import Facts, gather
from pitboard.providers.interface import Provider
from pitboard.support.errors import PitboardError
from pitboard.support.home import Home


def later_work(provider: Provider, undo: Undo) -> list[Facts]:
    """Read the logs that hold the work since the rotation, as far as they are still on disk."""
    found = []
    for transcript in undo.later_transcripts:
        with suppress(OSError):
            found.append(gather(transcript, provider.log))
    return found


def changed_files(work: list[Facts], since: float) -> list[str]:
    return sorted({path for facts in work for path, at in facts.edits.items() if at > since})


def write_copy(home: Home, provider: Provider, root: str, session: str, undo: Undo) -> str:
    """Write the conversation from before the rotation as a new session, and return its id.

    `session` is the agent's present one, whose place the copy takes once a process has opened it.
    """
    changed = changed_files(later_work(provider, undo), undo.at)
    words = wording.after_undo(changed, was_asked=not undo.was_in_place)
    before_handoff = undo.handoff if undo.was_in_place else ""
    try:
        copy = provider.live.copy_conversation(undo.transcript, before_handoff, words, root, session)
    except OSError as error:
        raise PitboardError(f"The old conversation in {undo.transcript} cannot be copied ({error.strerror}).") from None
    restored.note(home, copy, session, undo.handoff)
    return copy
