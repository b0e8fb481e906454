"""Routing in a terminal, between /clear and the fresh session's first call.

`/model sonnet` would be saved as the user's default. Only the picker's `s` key switches for one session.
"""

import time
from collections.abc import Callable

from pitboard.control.guards import work_kinds
from pitboard.control.guards.work_kinds import Choice
from pitboard.control.rotation import clearing, safety, seats
from pitboard.control.rotation.clearing import GaveUp
from pitboard.control.rotation.seats import AgentProcess
from pitboard.ledger import guard_events
from pitboard.providers.registry import DEFAULT
from pitboard.support import background, config
from pitboard.support.home import Home
from pitboard.terminals.base import Terminal
from pitboard.terminals.picker import Picker, picker

_COMMAND = "/model"
_DOWN, _RIGHT, _LEFT, _ESCAPE, _THIS_SESSION = "\x1b[B", "\x1b[C", "\x1b[D", "\x1b", "s"
_EFFORTS = ("low", "medium", "high", "xhigh", "max")
_PATIENCE_SECONDS = 4
_SETTLE_SECONDS = 0.5  # a stashed draft comes back a moment after /clear


def route(home: Home, old: AgentProcess, terminal: Terminal, handoff: str, new_session: str) -> None:
    """The rotation is already done, and nothing here may undo that."""
    try:
        if not (choice := _wanted(home, old, handoff)):
            return
        try:
            _Switch(home, old, terminal, new_session).to(choice)
            words = f"routed to {choice.words} for {choice.work}"
        except GaveUp as gave_up:
            words = f"not routed to {choice.words}: {gave_up}"
        guard_events.record(home, old.root, new_session, words)
    except Exception as error:
        background.log(home, f"routing of {new_session}: {type(error).__name__}: {error!s:.400}")


def _wanted(home: Home, seat: AgentProcess, handoff: str) -> Choice | None:
    """What is left to change, once the user's own choices and the present state are allowed for."""
    routing = config.load(home.config_file).guards.routing
    if not routing.enabled or seat.model_named or not (choice := work_kinds.for_handoff(routing, handoff)):
        return None
    import psutil

    process = psutil.Process(seat.pid)
    flags = {argument.partition("=")[0] for argument in process.cmdline()}
    if flags & {"--model", "--agent"}:
        return None
    if "--effort" in flags or "CLAUDE_CODE_EFFORT_LEVEL" in process.environ():
        choice = choice._replace(effort="")
    calls = [call for call in safety.recent_events(seat.transcript).calls.values() if not call.thread]
    if calls and work_kinds.is_a(choice.model, calls[-1].model):
        choice = choice._replace(model="")  # picking it again could swap its version or its window
        if choice.effort in ("", calls[-1].effort):
            return None
    return choice


class _Switch:
    def __init__(self, home: Home, seat: AgentProcess, terminal: Terminal, session: str) -> None:
        self.home, self.seat, self.terminal, self.session = home, seat, terminal, session

    def to(self, choice: Choice) -> None:
        self._until(self._is_ready, "the session was not idle")
        time.sleep(_SETTLE_SECONDS)
        typed: list[str] = []
        try:
            clearing.Typist(self.terminal, self._is_idle, typed.append).enter(_COMMAND, [])
            self._until(self._picker, "the model picker did not open")
            self._pick(choice)
        except GaveUp as gave_up:
            if self._picker():
                self.terminal.press(_ESCAPE)
            chores = clearing.tidy_up(self.terminal, typed, lambda: self._state() != "waiting", _COMMAND)
            raise GaveUp(f"{gave_up} ({chores})" if chores else gave_up) from None

    def _pick(self, choice: Choice) -> None:
        now, seen = self._open_picker(), set()
        if not now.offers_session_only:
            raise GaveUp("this Claude Code cannot switch for one session")
        while choice.model and now.name != choice.model:
            if now.row in seen:
                raise GaveUp("the model picker does not offer it")
            seen.add(now.row)
            now = self._move(_DOWN)
        for _ in _EFFORTS:
            if choice.effort and now.effort and now.effort != choice.effort:
                now = self._move(_RIGHT if _EFFORTS.index(now.effort) < _EFFORTS.index(choice.effort) else _LEFT)
        if choice.effort and now.effort not in ("", choice.effort):
            raise GaveUp("the model picker does not offer that effort")
        self._expect_switch(choice.model or now.name)
        if self._open_picker() != now:
            raise GaveUp("you began typing")
        self.terminal.press(_THIS_SESSION)
        self._until(self._is_ready, "Claude Code did not confirm the switch")

    def _expect_switch(self, model: str) -> None:
        """So that its hook does not take it for the user's."""
        if seat := seats.load(self.home, self.seat.pid):
            seats.save(self.home, seat._replace(routed_to=model))

    def _move(self, key: str) -> Picker:
        before = self._open_picker()
        self.terminal.press(key)
        self._until(lambda: self._picker() not in (before, None), "the model picker did not answer")
        return self._open_picker()

    def _picker(self) -> Picker | None:
        view = self.terminal.view()
        return None if view.obstacle else picker(view.capture)

    def _open_picker(self) -> Picker:
        if not (found := self._picker()):
            raise GaveUp("the model picker was closed")
        return found

    def _state(self) -> str:
        found = DEFAULT.running_as(self.seat.root, self.seat.pid)
        return found.state if found and found.session == self.session else ""

    def _is_idle(self) -> bool:
        return self._state() in ("idle", "background")

    def _is_ready(self) -> bool:
        return self._is_idle() and not clearing.obstacle(self.terminal, [])[0]

    def _until(self, condition: Callable[[], object], otherwise: str) -> None:
        deadline = time.monotonic() + _PATIENCE_SECONDS
        while not condition():
            if time.monotonic() > deadline:
                raise GaveUp(otherwise)
            time.sleep(0.03)
