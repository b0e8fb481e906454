"""A stand-in for a model that works through numbered steps. It knows only what each request tells it."""

import random
import re
from pathlib import Path

from benchmarks.billing import BYTES_PER_TOKEN
from pitboard.support.config import RotationSettings
from tests.rig.mock_api import Reply, Request, bash, say

PROMPT = "Work through the files in steps/, in order. Start with step 1."
ANSWER = "Every step is done."
_ASKED = "Reply now with a handoff"
_OBJECTIVE = "Finish every step."
_OUTPUT_TOKENS = (100, 1500)  # of one step's command, drawn evenly
_SUMMARY_TOKENS = 4000
_REREADS = 2  # calls that a fresh conversation spends finding its feet
_ASSUMED = RotationSettings()


def _text(dice: random.Random, tokens: float) -> str:
    words = ("parser", "token", "returns", "value", "error", "line", "module", "expected", "input", "result")
    lines = (" ".join(dice.choices(words, k=12)) for _ in range(int(tokens)))
    return "\n".join(lines)[: int(tokens * BYTES_PER_TOKEN)] + "\n"


def _next_step(text: str) -> int:
    ran = [int(step) + 1 for step in re.findall(r"cat steps/(\d+)\.txt", text)]
    return max(ran or [int(re.findall(r"Start with step (\d+)", text)[-1])])


class ScriptedTask:
    """Without rotation it takes exactly `calls` model calls: one a step, and one for the answer."""

    def __init__(self, project: Path, calls: int) -> None:
        self.steps, self._record = calls - 1, project / "done.txt"
        dice = random.Random(4)
        (project / "steps").mkdir()
        for step in range(1, calls):
            (project / "steps" / f"{step}.txt").write_text(_text(dice, dice.uniform(*_OUTPUT_TOKENS)))
        for part in range(_REREADS):
            (project / f"notes-{part}.txt").write_text(_text(dice, _ASSUMED.reread_tokens / _REREADS))
        self._remark = _text(dice, 100)
        self._decisions = _text(dice, _ASSUMED.handoff_tokens)
        self._summary = _text(dice, _SUMMARY_TOKENS)

    @property
    def completed(self) -> bool:
        """Each step ran once, in order."""
        return self._record.read_text().split() == [str(step) for step in range(1, self.steps + 1)]

    def respond(self, request: Request) -> Reply:
        text, step = request.text, _next_step(request.text)
        if _ASKED in request.news:
            return say(self._handoff(step))
        if _OBJECTIVE in text and (part := len(set(re.findall(r"cat notes-\d", text)))) < _REREADS:
            return say(bash(f"cat notes-{part}.txt"))
        if step > self.steps:
            return say(ANSWER)
        return say(self._remark, bash(f"cat steps/{step}.txt && echo {step} >> done.txt"))

    def summary(self, request: Request) -> Reply:
        """For Claude Code's own compaction, as long as real ones are."""
        return say(f"<summary>{_OBJECTIVE}\n{self._summary}Start with step {_next_step(request.text)}.</summary>")

    def _handoff(self, step: int) -> str:
        return (
            f"## Objective\n{_OBJECTIVE}\n## Decisions and constraints\n- Keep to the order.\n"
            f"## Files changed\n- done.txt\n## Verification\n{self._decisions}"
            f"## Failures and open questions\nNone.\n## Next action\nStart with step {step}."
        )
