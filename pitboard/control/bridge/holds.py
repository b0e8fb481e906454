"""Holding through a plugin. It asks again and again while a call waits, so that the bridge itself never blocks."""

import time
from typing import TYPE_CHECKING, NamedTuple

from pitboard.control import processes, tasks
from pitboard.control.bridge_protocol import Do, Order, Request
from pitboard.control.pacing import fast_path
from pitboard.parsers.base import Json
from pitboard.providers.hooks import AgentProcess, Author, HoldPoint, Pending
from pitboard.providers.plugin import Plugin
from pitboard.support.home import Home

if TYPE_CHECKING:
    from pitboard.control.pacing.gate import Gate

ABANDONED_SECONDS = 8  # a call that has not asked for this long was interrupted, or went on without us
_FIRST_MINUTES = 120  # seconds, after which a plugin asks less often


class _Waiting(NamedTuple):
    gate: "Gate"
    session: str
    thread: str
    asked_at: float
    words: str


class PluginHolds:
    def __init__(self, home: Home, provider: str, plugin: Plugin) -> None:
        self._home = home
        self._provider = provider
        self._plugin = plugin
        self._waiting: dict[str, _Waiting] = {}
        self._knows_payer = False  # of the present turn

    @property
    def status(self) -> str:
        """Return the line for the agent's own screen. The main thread's hold goes before a subagent's."""
        first = min(self._waiting.values(), key=lambda each: each.thread, default=None)
        return first.words if first else ""

    def before(self, request: Request, step: Pending, thread: str, tool: str = "") -> Order:
        key = f"{step} {thread} {tool}"
        process = self._process(request.session)
        if not request.again or self._has_left_its_session(key, request):
            self._end(key)
        if not self._plugin.is_installed():
            self.close()
            return Order()
        if known := self._waiting.get(key):
            gate = known.gate
        elif process and fast_path.needs_gate(self._home, fast_path.watch_of(self._home, process), process, step):
            from pitboard.control.pacing.gate import Gate  # most sessions never need it, nor its memory

            point = self._plugin.hold_point(HoldPoint(step, thread))
            gate = Gate(self._home, process, point)
        else:
            return Order()
        if not (hold := gate.check()):
            gate.close()
            self._end(key)
            return Order(notice=tasks.take_notice(self._home, request.session))
        from pitboard.control.pacing.wording import on_own_screen

        now = time.time()
        session = known.session if known else request.session
        self._waiting[key] = _Waiting(gate, session, thread, time.monotonic(), on_own_screen(hold, now))
        return Order(Do.WAIT, seconds=1 if now - hold.since < _FIRST_MINUTES else 4)

    def _has_left_its_session(self, key: str, request: Request) -> bool:
        """Return whether an undo has moved a waiting subagent to another session, whose release must now reach it."""
        known = self._waiting.get(key)
        return known is not None and known.session != request.session and not request.replacing

    def _process(self, session: str) -> AgentProcess | None:
        process = processes.load(self._home, self._plugin.pid)
        return process._replace(session=session) if process else None

    def forget_abandoned(self) -> None:
        for key, waiting in list(self._waiting.items()):
            if time.monotonic() - waiting.asked_at > ABANDONED_SECONDS:
                self._end(key)

    def turn_ended(self) -> None:
        self._knows_payer = False
        for key in [key for key, waiting in self._waiting.items() if not waiting.thread]:
            self._end(key)

    def close(self) -> None:
        for key in list(self._waiting):
            self._end(key)

    def _end(self, key: str) -> None:
        if waiting := self._waiting.pop(key, None):
            waiting.gate.close()

    def prompted(self, session: str, author: Author, prompt: str) -> None:
        # A session's first prompt can come before any hook has told of its process.
        unknown = AgentProcess(self._provider, self._plugin.pid, session, "", self._plugin.root, "")
        fast_path.take_prompt(self._home, self._process(session) or unknown, author, prompt)

    def was_resumed(self, session: str) -> bool:
        """Return whether we have resumed it after the limit, so that the provider's continuation would be a second."""
        if not fast_path.is_on(self._home):
            return False
        from pitboard.control.pacing.records import STOPS

        return bool((stop := STOPS.load(self._home, session)) and stop.woken)

    def wants_meters(self) -> bool:
        """Return whether `answered` must hear of the coming call. Pacing needs each, and who pays one a turn."""
        return fast_path.is_on(self._home) or (fast_path.knows_a_plan(self._home) and not self._knows_payer)

    def answered(self, session: str, payload: Json) -> None:
        """Pass on the meters of a call that has just returned, which are fresh even if they have not moved."""
        now = time.time()
        readings = self._plugin.measurement(session, payload, now).readings
        fast_path.take_payer(self._home, session, by_key=not readings)
        self._knows_payer = True
        if fast_path.is_on(self._home):
            from pitboard.control.pacing.accounts import note_report

            note_report(self._home, self._provider, self._plugin.root, session, readings, call=str(now))
