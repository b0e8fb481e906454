"""What makes a moment unsafe for a rotation."""

import re
from collections.abc import Iterable

from pitboard.control.rotation.state import Obstacle
from pitboard.parsers.questions import closing_question
from pitboard.parsers.tools import command_kind
from pitboard.providers.hooks import BackgroundWork, HookEvent, Reason


def question(reply: str) -> Obstacle | None:
    return Obstacle.ANSWER if closing_question(reply) else None


def question_at(event: HookEvent) -> Obstacle | None:
    """Return whether a turn has ended on a question, in its reply or through a tool."""
    return Obstacle.ANSWER if event.waits is Reason.QUESTION else question(event.reply)


def background(work: BackgroundWork) -> Obstacle | None:
    if work.subagents:
        return Obstacle.SUBAGENTS
    return Obstacle.BACKGROUND_CHECK if _has_check(work.commands) else None


def _has_check(commands: Iterable[str]) -> bool:
    """Return whether one is a test or build. Those end and report; a server or watcher never does."""
    return any(command_kind(each) == "check" and not re.search(r"watch|(?:^| )-w\b", each) for each in commands)
