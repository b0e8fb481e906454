"""Putting a handoff together: from the transcript alone, or around what the agent wrote."""

from typing import NamedTuple

from pitboard.errors import PitboardError
from pitboard.handoff import constraints, note
from pitboard.handoff.facts import Facts, gather, git_state
from pitboard.handoff.note import Note, bullets, quoted
from pitboard.parsers.registry import FORMATS
from pitboard.secrets import mask
from pitboard.text import count, one_line, plain

_SHORTEST_OBJECTIVE = 25  # below this a prompt is a greeting or a "go on"


class Origin(NamedTuple):
    """The session that a handoff comes from."""

    session: str
    transcript: str
    format: str
    cwd: str
    title: str


def read_facts(origin: Origin) -> Facts:
    try:
        return gather(origin.transcript, FORMATS[origin.format])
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
    extracted = _extract(facts, origin.cwd)
    parts = note.parse(written).parts
    parts = {name: parts.get(name) or extracted[name] for name in note.REQUIRED}
    if facts.earlier:
        parts[note.DECISIONS] = constraints.carry(facts.earlier.parts.get(note.DECISIONS, ""), parts[note.DECISIONS])
    parts[note.GOAL] = quoted(goal)
    parts[note.RECORDED] = _recorded(facts, origin, background, with_work=bool(written))
    if written or reply:
        parts[note.LAST_REPLY] = quoted(facts.reply if reply is None else reply)
    about = {"session": origin.session, "agent": FORMATS[origin.format].agent, "cwd": origin.cwd}
    preface = "" if written else "Extracted from the transcript, with no model call. Check it against the files."
    return Note({name: plain(mask(text)) for name, text in parts.items()}, one_line(mask(origin.title)), about, preface)


def _clip(text: str, limit: int) -> str:
    """Keeps both ends: a request or a reply often ends with its point."""
    text = mask(text)
    return text if len(text) <= limit else f"{text[: limit * 2 // 3]} […] {text[-limit // 3 :]}"


def _extract(facts: Facts, cwd: str) -> dict[str, str]:
    earlier = facts.earlier.parts if facts.earlier else {}
    failing = [f"`{command}` {outcome}" for command, outcome in facts.checks.items() if outcome.startswith("FAILED")]
    errors = [f"`{what}` failed: {said}" for what, said in list(facts.errors.items())[-4:]]
    rules = list(facts.rules)
    return {
        note.OBJECTIVE: _objective(facts, earlier),
        note.DECISIONS: bullets(rules[:8] + rules[8:][-12:], constraints.NONE_FOUND),
        note.FILES: bullets(_files(facts, cwd), "No file was edited with the edit tools."),
        note.VERIFICATION: bullets(_checks(facts), "No test, lint or build command was run."),
        note.FAILURES: bullets(failing[-3:] + errors, "None seen."),
        note.NEXT: _next_action(facts, earlier),
    }


def _objective(facts: Facts, earlier: dict[str, str]) -> str:
    first = next((p for p in facts.first_prompts if len(p) >= _SHORTEST_OBJECTIVE), None) or "".join(
        facts.first_prompts[:1]
    )
    if inherited := earlier.get(note.OBJECTIVE, "").partition("\n\nLater requests")[0]:
        blocks, first = [earlier.get(note.GOAL, ""), inherited], ""
    else:
        blocks = [
            f"The user's request:\n\n{quoted(_clip(first, 1500))}" if first else "The transcript holds no prompt."
        ]
    if later := [one_line(prompt, 350) for prompt in facts.prompts if prompt != first]:
        blocks.append(f"Later requests, oldest first:\n\n{bullets(later)}")
    return "\n\n".join(block for block in blocks if block)


def _files(facts: Facts, cwd: str) -> list[str]:
    inside = cwd.rstrip("/") + "/"
    files = [f"`{one_line(path.removeprefix(inside))}` ({count(n, 'edit')})" for path, n in facts.edits.items()]
    return files[::-1]  # the latest first, so that trimming drops the oldest


def _checks(facts: Facts) -> list[str]:
    checks = [f"`{command}` {outcome}" for command, outcome in list(facts.checks.items())[-6:]]
    return [*checks, "Files were edited after the last check."] if checks and facts.edited_since_check else checks


def _next_action(facts: Facts, earlier: dict[str, str]) -> str:
    blocks = []
    if not facts.answered:
        blocks.append(f"Finish the user's last request:\n\n{quoted(_clip(facts.prompts[-1], 800))}")
    tasks = facts.tasks.splitlines()
    if unfinished := [one_line(task) for task in tasks if not task.startswith("[x]")]:
        done = len(tasks) - len(unfinished)
        blocks.append(f"Open tasks ([>] is in progress; {done} done):\n\n{bullets(unfinished[:15])}")
    if facts.reply:
        blocks.append(f"The agent last said:\n\n{quoted(_clip(facts.reply, 1200))}")
    return "\n\n".join(blocks) or earlier.get(note.NEXT) or "Ask the user what to do next."


def _recorded(facts: Facts, origin: Origin, background: tuple[str, ...], with_work: bool) -> str:
    items = [f"Old transcript: `{origin.transcript}`", f"Folder: `{origin.cwd}`"]
    items += [f"Still running in the background: `{one_line(mask(command))}`" for command in background]
    if git := git_state(origin.cwd):
        changes = ", ".join(f"`{line.strip()}`" for line in git[1:41]) or "clean"
        more = f" and {len(git) - 41} more" if len(git) > 41 else ""
        items += [f"Git branch: `{git[0].removeprefix('## ')}`", f"Git status: {changes}{more}"]
    if with_work:
        items += [f"Check: {check}" for check in _checks(facts)]
        items += [f"Edited: {file}" for file in _files(facts, origin.cwd)]
    return bullets(items)
