"""The six parts of a handoff, worded from the facts of a transcript."""

from pitboard.handoff import constraints, note
from pitboard.handoff.facts import SHORTEST_REQUEST, Facts
from pitboard.handoff.note import bullets, quoted
from pitboard.handoff.questions import closing_question
from pitboard.support.masking import mask
from pitboard.support.text import count, one_line

_LATER = "Later requests"


def extracted(facts: Facts, cwd: str) -> dict[str, str]:
    earlier = facts.earlier.parts if facts.earlier else {}
    rules = [*facts.rules, *([facts.plan] if facts.plan else [])]
    idle = not facts.prompts and not facts.reply and not facts.mid_task  # so the earlier handoff still holds
    return {
        note.OBJECTIVE: _objective(facts, earlier),
        note.DECISIONS: bullets(rules[:8] + rules[8:][-12:], constraints.NONE_FOUND),
        note.FILES: bullets(files(facts, cwd), "No file was edited with the edit tools."),
        note.VERIFICATION: bullets(checks(facts), "No test, lint or build command was seen."),
        note.FAILURES: bullets(_failures(facts), "None seen."),
        note.NEXT: _next_action(facts, earlier),
    } | (earlier if idle else {})


def _clip(text: str, limit: int) -> str:
    """Keeps both ends: a request or a reply often ends with its point."""
    text = mask(text)
    if len(text) <= limit:
        return text
    start, end = text[: limit // 2], text[-limit // 2 :]
    start, end = (start.rpartition("\n")[0], end.partition("\n")[2]) if _has_lines(start, end) else (start, end)
    return f"{start}\n[…]\n{end}"


def _has_lines(start: str, end: str) -> bool:
    return "\n" in start[-200:] and "\n" in end[:200]


def _objective(facts: Facts, earlier: dict[str, str]) -> str:
    opening = facts.first_prompts
    first = next((prompt for prompt in opening if len(prompt) >= SHORTEST_REQUEST), None) or "".join(opening[:1])
    if inherited := earlier.get(note.OBJECTIVE):
        # Its own list of requests goes, or each rotation would make the part longer.
        blocks, first = [earlier.get(note.GOAL, ""), inherited.partition(f"\n\n{_LATER}")[0]], ""
    elif first:
        blocks = [f"The user's request:\n\n{quoted(_clip(first, 1500))}"]
    else:
        blocks = [] if facts.intent else ["The transcript holds no prompt."]
    if facts.intent:
        blocks.append(f"The aim, as the agent put it at its last compaction:\n\n{quoted(_clip(facts.intent, 1200))}")
    prompts = list(facts.prompts)
    later = prompts[prompts.index(first) + 1 :] if first in prompts and facts.requests == len(prompts) else prompts
    if later:
        some = f" (the last {len(later)} of {facts.requests})" if facts.requests > len(prompts) + 1 else ""
        listed = bullets([one_line(prompt, 350) for prompt in later if prompt != first])
        blocks.append(f"{_LATER}{some}, oldest first:\n\n{listed}")
    return "\n\n".join(block for block in blocks if block)


def files(facts: Facts, cwd: str) -> list[str]:
    inside = cwd.rstrip("/") + "/" if cwd else ""
    edited = [f"`{one_line(path.removeprefix(inside))}` ({count(n, 'edit')})" for path, n in facts.edits.items()]
    return edited[::-1]  # the latest first, so that trimming drops the oldest


def checks(facts: Facts) -> list[str]:
    runs = [run.words for run in list(facts.commands.checks.values())[-6:]]
    return [*runs, "Files were edited after the last check."] if runs and facts.edited_since_check else runs


def _failures(facts: Facts) -> list[str]:
    failing = [
        run.words + (" (during an earlier request)" if run.request < facts.requests else "")
        for run in list(facts.commands.failing.values())[-3:]
    ]
    # An error from several requests ago is history, not an open failure.
    errors = [run.words for run in facts.commands.errors.values() if run.request >= facts.requests - 1]
    asked = closing_question(facts.final_reply)
    return failing + errors[-4:] + ([f"The user has yet to answer: {one_line(mask(asked), 500)}"] if asked else [])


def _next_action(facts: Facts, earlier: dict[str, str]) -> str:
    blocks = []
    if facts.final_reply:
        blocks.append(
            "The last turn ended with the reply below. Do what it leaves undone, or else ask what comes next."
        )
    elif facts.prompts:
        blocks.append(f"Finish the user's last request:\n\n{quoted(_clip(facts.prompts[-1], 800))}")
    else:
        blocks.append(earlier.get(note.NEXT, ""))
    tasks = facts.tasks.splitlines()
    if unfinished := [one_line(task) for task in tasks if not task.startswith("[x]")]:
        done = len(tasks) - len(unfinished)
        blocks.append(f"Open tasks ([>] is in progress; {done} done):\n\n{bullets(unfinished[:15])}")
    if facts.reply:
        when = "Before that request, the agent said" if not facts.answered else "The agent last said"
        blocks.append(f"{when}:\n\n{quoted(_clip(facts.reply, 1600 if facts.answered else 800))}")
    return "\n\n".join(block for block in blocks if block) or "Ask the user what to do next."
