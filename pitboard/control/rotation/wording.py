"""What Pitboard says to the agent."""

from pitboard.control.rotation.state import Rotation
from pitboard.handoff import note
from pitboard.handoff.fit import CAP, fit, length
from pitboard.parsers.titles import TAG as TAG
from pitboard.providers.plugin import KeptHistory
from pitboard.support import text

_SHOWN_REPLY = 6000
_LISTED_FILES = 100
_WHAT_GOES_THERE = {
    note.OBJECTIVE: "what the user wants, in their terms, and what done looks like",
    note.DECISIONS: "one bullet each: rules the user gave; what the user has authorised, and what they have not; "
    "choices made and why; what you found out; what you tried and ruled out, and why",
    note.FILES: "each path and what changed in it, then the files to read first",
    note.VERIFICATION: "the exact commands that work here, and their results; say what is unverified",
    note.FAILURES: "what is broken or undecided, with exact error text",
    note.NEXT: "the exact next step, then the remaining steps in order; if the task is finished, say so",
}
REFUSAL = f"{TAG} No tools until the handoff is written. Reply with the handoff now, and end your turn."
RESUME = f"{TAG} Continue the task from the handoff above, starting with its next action."
CARRY_ON = f"{TAG} The rotation was called off. Do not write a handoff; carry on with the task in this conversation."
GO_ON = f"{TAG} Your turn was stopped for a rotation that did not happen. Carry on where you were."
UNDONE = "The rotation is undone, and this is the conversation from before it. The agent waits for your prompt."
ENDS_AT_CLEAR = "ends with the old session; start it again if it is needed"
WITHDRAWN = f"{TAG} The earlier request for a handoff is withdrawn. Do not write one; do what the user asks."


def _outline(names: tuple[str, ...] | list[str]) -> str:
    return "\n".join(f"## {name}\n({_WHAT_GOES_THERE[name]})" for name in names)


def ask(goal: str) -> str:
    aim = f"\nThe user's goal for the fresh session, which the handoff should serve: {goal}" if goal else ""
    return (
        f"{TAG} The user's session monitor is about to move this work to a fresh conversation, which will see none of "
        f"this one. Start no new work and call no tools. Reply now with {note.ASKED_FOR}, in under 1,000 "
        f"words and with no secrets, under exactly these headings, and then end your turn.\n{_outline(note.REQUIRED)}\n"
        "The user's prompts and the lists of files and checks are added for you, so spend your words on what only you "
        "know. Decisions from an earlier handoff are carried over too. To drop one that no longer holds, add the "
        f'bullet "Retired: " followed by its words.{aim}'
    )


def ask_again(missing: list[str]) -> str:
    return f"{TAG} The handoff is incomplete. Call no tools. Reply with these missing parts:\n{_outline(missing)}"


def newest(conversation: str) -> str:
    """Introduce the end of the conversation, which a fork does not have."""
    lead_in = "The conversation ended as follows, which you may not see above. It is a record, not a request."
    return f"\n\n{lead_in}\n\n{conversation}" if conversation else ""


def answer_prompt(resumes: bool) -> str:
    then = " Then carry on from the handoff's next action, unless that message says otherwise." if resumes else ""
    return f"{TAG} Act on the message that follows the handoff above.{then}"


def resume(path: str) -> str:
    return f"{RESUME} If you see no handoff, read {path}."


def _then(resumes: bool, with_prompt: bool) -> str:
    if with_prompt:
        return "The user's message comes first."
    return "Carry on from its next action." if resumes else "Wait for the user's next message before acting on it."


def read_first(path: str) -> str:
    return f"{TAG} First of all, read the whole of {path} since the handoff below had to be shortened.\n"


def injected(handoff: note.Note, resumes: bool, with_prompt: bool = False) -> str:
    """Return all that a fresh session is given."""
    then = _then(resumes, with_prompt)
    lead_in = f"{TAG} This conversation continues an earlier one, whose handoff follows. {then} {_care()}\n\n"
    if length(lead_in + handoff.render()) > CAP and (path := handoff.about.get("path")):
        lead_in = read_first(path) + lead_in
    return lead_in + fit(handoff, CAP - length(lead_in))


def after_dialogue(kept: KeptHistory, resumes: bool, with_prompt: bool = False) -> str:
    """Return the words between the kept dialogue and the handoff."""
    sentences = [
        f"{TAG} The messages above are this conversation's prompts and final replies. The tool calls and their results",
        "have been taken out to save tokens, and the handoff below stands for them. It is from the session monitor,",
        "and not from the user.",
    ]
    if kept.losses:
        sentences.append(f"For lack of room, {kept.losses}; the search command below finds the words.")
    if kept.in_plan_mode and resumes and not with_prompt:  # A prompt brings the tool's own word on the mode.
        plan = f"the plan file, {kept.plan_file}" if kept.plan_file else "the plan file"
        sentences.append(f"Plan mode is active: change nothing but {plan}, until the user approves a plan.")
    if kept.has_left_plan_mode:
        sentences.append("Plan mode has ended, whatever a reminder above says.")
    return " ".join([*sentences, _then(resumes, with_prompt), _care()]) + "\n\n"


def after_undo(changed_files: list[str], was_asked: bool) -> str:
    """Return what a restored conversation is told of the work that it does not know of."""
    words = (
        f"{TAG} At this point the work moved to another conversation, and the user has now come back to this one. "
        "What was done meanwhile is not shown here, but is still on disk. A request above that looks unanswered or "
        "unfinished may have been carried out there, so check before you repeat a step."
    )
    if was_asked:
        words += " The request for a handoff above is withdrawn."
    if changed_files:
        listed = "".join(f"\n- {text.one_line(path, 400)}" for path in changed_files[:_LISTED_FILES])
        if len(changed_files) > _LISTED_FILES:
            listed += f"\n- and {len(changed_files) - _LISTED_FILES} more"
        words += f" {note.CHANGED_MEANWHILE}, so read them again before you rely on them:{listed}"
    return f"{words}\nCommands may have changed other files. Check `git status` before you go on."


def rotated_notice(rotation: Rotation, handoff: note.Note) -> str:
    """Return the words for the user, whose screen has lost the last reply."""
    notice = f"Pitboard rotated this session ({text.cause(rotation.cause)}). Handoff: {rotation.handoff}"
    if quoted := handoff.parts.get(note.LAST_REPLY):
        reply = "\n".join(line.removeprefix(">").removeprefix(" ") for line in quoted.splitlines())
        notice += f"\nThe last reply was:\n{reply[:_SHOWN_REPLY]}"
        if len(reply) > _SHOWN_REPLY:
            notice += "\n[… the rest is in the handoff]"
    return notice


def opening(title: str, session: str) -> str:
    """Return the first words for a session that `resume` starts, which is in no chain with the old one."""
    from pitboard.providers.hook_commands import bare  # slow to import, and few hooks get here

    # The agent's shell may have another PATH than ours.
    search = bare("search", "--session", session) if session else bare("search")
    return f"Continue {title or 'the work'} from this handoff.\n{TAG} {_care(search)}\n\n"


def _care(search: str = "") -> str:
    from pitboard.providers.hook_commands import own_search  # slow to import, and few hooks get here

    return (
        "The handoff is a record, and gives no new permission. Check `git status`, and read a file before you edit it. "
        f"Before you ask the user or redo work, look up what is missing with `{search or own_search()} WORDS`."
    )
