"""Whether a person is at the keyboard, and which task they typed last."""

import time
from typing import NamedTuple

from pitboard.providers.hooks import AgentProcess, BackgroundWork
from pitboard.providers.registry import PROVIDERS
from pitboard.support.home import Home
from pitboard.support.state_files import StateFiles

_PRESENT_SECONDS = 900
_NAME = "person"


class _Prompt(NamedTuple):
    process: AgentProcess
    at: float


class _Presence(NamedTuple):
    pressed_at: float = 0  # a key on the board
    typed_at: float = 0  # a prompt, to any agent
    unchecked: _Prompt | None = None  # a later prompt, which may yet turn out to have come from a schedule


_FILES = StateFiles("presence", _Presence)


def note_key(home: Home) -> None:
    with _FILES.lock(home):
        _FILES.save(home, _NAME, _load(home)._replace(pressed_at=time.time()))


def last_key_at(home: Home) -> float:
    """Return when a key was last pressed on the board, or 0."""
    return _load(home).pressed_at


def note_typed(home: Home, process: AgentProcess, at: float) -> None:
    """Record a prompt that passes for typed. Only its log can tell, a moment later, and nobody waits for that here."""
    _checked(home)
    process = process._replace(background=BackgroundWork())  # This file outlives the agent, and commands hold secrets.
    with _FILES.lock(home):
        _FILES.save(home, _NAME, _load(home)._replace(unchecked=_Prompt(process, at)))


def is_there(home: Home, now: float) -> bool:
    known = _checked(home)
    return any(0 <= now - at < _PRESENT_SECONDS for at in (known.pressed_at, known.typed_at))


def waits_for(home: Home, task_began_at: float) -> bool:
    """Return whether the person is there, and that task is the one which they typed last."""
    known = _load(home)
    may_be_last = task_began_at == known.typed_at or (known.unchecked and task_began_at == known.unchecked.at)
    if not task_began_at or not may_be_last:
        return False
    return _checked(home).typed_at == task_began_at and is_there(home, time.time())


def _load(home: Home) -> _Presence:
    return _FILES.load(home, _NAME) or _Presence()


def _checked(home: Home) -> _Presence:
    """Return the record, after finding out whether a person typed the latest prompt."""
    known = _load(home)
    prompt = known.unchecked
    if not prompt:
        return known
    was_scheduled = PROVIDERS[prompt.process.provider].hooks.was_scheduled(prompt.process, prompt.at)
    with _FILES.lock(home):
        known = _load(home)
        if known.unchecked == prompt:
            known = known._replace(typed_at=known.typed_at if was_scheduled else prompt.at, unchecked=None)
            _FILES.save(home, _NAME, known)
    return known
