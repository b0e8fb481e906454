"""The detached process that sees one rotation through: it wakes an idle agent, saves the handoff and clears."""

import sqlite3
import sys
import time
from collections.abc import Callable
from contextlib import closing, suppress

from pitboard.control.rotation import clearing, rerouting, safety, seats, state, turns
from pitboard.control.rotation.reach import terminal_of
from pitboard.control.rotation.seats import AgentProcess
from pitboard.control.rotation.state import (
    ASKED,
    CLEARING,
    DONE,
    READY,
    REQUESTED,
    REVIEW,
    UNDELIVERED,
    WRITTEN,
    Rotation,
)
from pitboard.handoff import store
from pitboard.handoff.compose import Origin, compose, read_facts
from pitboard.ledger import queries
from pitboard.ledger.database import peek
from pitboard.parsers.claude.formats import TRANSCRIPT
from pitboard.providers.registry import DEFAULT
from pitboard.support import background
from pitboard.support.errors import PitboardError
from pitboard.support.files import locked
from pitboard.support.home import Home
from pitboard.terminals.base import Terminal
from pitboard.usage.budgets import ContextUsage

_POLL_SECONDS = 0.1
_SETTLE_SECONDS = 0.5  # idle for this long: the transcript has caught up, and no queued prompt is about to run
_DRAFT_PAUSE_SECONDS = 2
_SILENCE_SECONDS = 8
_WAKE_SECONDS = 6
_ARRIVAL_SECONDS = 20


class Worker:
    def __init__(self, home: Home, seat: AgentProcess) -> None:
        self.home, self.seat = home, seat
        self.since: dict[str, tuple[object, float]] = {}
        self.wakes = 0
        self.cleared_in: Terminal | None = None
        self.reply: tuple[float, str] = (-1, "")

    def run(self) -> None:
        steps = {
            REQUESTED: self._wait_for_safe_point,
            ASKED: self._watch_for_silence,
            WRITTEN: self._save,
            READY: self._clear_when_safe,
            CLEARING: self._clear_when_safe,
        }
        while (rotation := self._change(lambda _: None)) and rotation.active:
            latest = seats.load(self.home, self.seat.pid)
            self.seat = latest if latest and latest.session == self.seat.session else self.seat
            agent = self._agent_state()
            held = self._held_for("agent", agent)
            if agent in ("gone", "replaced") and rotation.stage != WRITTEN:
                self._lose_session(rotation, agent, held)
            elif step := steps.get(rotation.stage):
                step(rotation, agent, held)
            time.sleep(_POLL_SECONDS)
        if rotation and rotation.stage == DONE and self.cleared_in:
            rerouting.route(self.home, self.seat, self.cleared_in, rotation.handoff, rotation.new_session)

    def _change(self, change: Callable[[Rotation], None], expected: Rotation | None = None) -> Rotation | None:
        """Applies `change`, unless someone has moved the rotation on since `expected` was read."""
        with state.changing(self.home, self.seat.session) as rotation:
            if rotation and (
                not expected or (rotation.stage, rotation.changed_at) == (expected.stage, expected.changed_at)
            ):
                change(rotation)
                return rotation
        return None

    def _wait(self, rotation: Rotation, what: str) -> None:
        if rotation.waiting_for != what:
            self._change(lambda current: setattr(current, "waiting_for", what), rotation)

    def _held_for(self, what: str, value: object) -> float:
        """For how many seconds `what` has had this value."""
        if what not in self.since or self.since[what][0] != value:
            self.since[what] = value, time.monotonic()
        return time.monotonic() - self.since[what][1]

    def _agent_state(self) -> str:
        found = DEFAULT.running_as(self.seat.root, self.seat.pid)
        if not found or not found.process.is_running():
            return "gone"
        if found.session != self.seat.session:
            return "replaced"
        if found.state == "background":
            return "checking" if safety.background_commands(self.seat.background) else "idle"
        return found.state

    def _lose_session(self, rotation: Rotation, agent: str, held: float) -> None:
        kept = f" (its handoff is in {rotation.handoff})" if rotation.handoff else ""
        if agent == "gone" and held > 2:  # not at once: the registry file is briefly unreadable while it is rewritten
            self._change(lambda current: current.end("the agent exited" + kept, nudge=False), rotation)
        elif held > _ARRIVAL_SECONDS and rotation.stage == CLEARING:
            self._change(lambda current: current.move(UNDELIVERED), rotation)
        elif held > _ARRIVAL_SECONDS:
            self._change(
                lambda current: current.end("the agent moved to another session" + kept, nudge=False), rotation
            )

    def _origin(self, rotation: Rotation) -> Origin:
        title = rotation.title
        if not title and (ledger := peek(self.home.ledger)):
            with closing(ledger), suppress(sqlite3.Error):
                title = queries.chain_name(ledger, rotation.session)
        if not title and (found := DEFAULT.running_as(self.seat.root, self.seat.pid)):
            title = found.name
        return Origin(rotation.session, self.seat.transcript, TRANSCRIPT.name, self.seat.cwd, title)

    def _last_reply(self, rotation: Rotation) -> str:
        idle_since = self.since["agent"][1]
        if self.reply[0] != idle_since:
            self.reply = idle_since, read_facts(self._origin(rotation)).final_reply
        return self.reply[1]

    def _wait_for_safe_point(self, rotation: Rotation, agent: str, held: float) -> None:
        if agent == "waiting":
            self._wait(rotation, "you to answer the dialog")
        elif agent == "checking":
            self._wait(rotation, safety.BACKGROUND_CHECK)
        elif agent != "idle":
            if rotation.waiting_for not in (safety.SUBAGENTS, safety.BACKGROUND_CHECK):
                self._wait(rotation, "the turn to end" if rotation.extracted else "the current step to finish")
        elif held < _SETTLE_SECONDS:
            return
        elif waiting := safety.question(reply := self._last_reply(rotation)):
            self._wait(rotation, waiting)
        elif rotation.extracted or (not rotation.may_wake_cold and self._is_cold()):

            def extract(current: Rotation) -> None:
                current.extracted, current.written, current.reply, current.written_at = True, "", reply, time.time()
                current.move(WRITTEN, "the handoff to be saved")

            self._change(extract, rotation)
        else:
            self._wake(rotation, reply)

    def _is_cold(self) -> bool:
        calls = [call for call in safety.recent_events(self.seat.transcript).calls.values() if not call.thread]
        cold_at = ContextUsage(0, cache_ttl=300).after(calls, 0).cold_at
        return cold_at is None or time.time() > cold_at

    def _wake(self, rotation: Rotation, reply: str) -> None:
        if not self.seat.wakeable and not self.seat.hosted:
            self._wait(rotation, "your next prompt: it began before set-up, so it cannot be woken")
        elif not rotation.waking or self._held_for("wake", self.wakes) > _WAKE_SECONDS:
            self.wakes += 1
            if self.wakes > 3:
                self._change(lambda current: current.end("the agent did not wake", offer_extracted=True), rotation)
                return

            def allow(current: Rotation) -> None:
                current.waking, current.reply, current.waiting_for = True, reply, "the agent to wake"

            if self._change(allow, rotation):
                seats.wake(self.home, self.seat.pid)

    def _watch_for_silence(self, rotation: Rotation, agent: str, held: float) -> None:
        """An interrupt, an API error and a spent plan all end the turn without a Stop hook."""
        if agent == "idle" and min(held, time.time() - rotation.changed_at) > _SILENCE_SECONDS:
            reason = "the agent stopped without writing a handoff"
            self._change(lambda current: current.end(reason, offer_extracted=True, nudge=False), rotation)

    def _save(self, rotation: Rotation, agent: str, held: float) -> None:
        if time.time() - rotation.written_at < 0.3:
            return  # the transcript lags the hooks
        origin = self._origin(rotation)
        running = self.seat.background
        path = store.save(self.home, compose(origin, rotation.written, rotation.goal, running, rotation.reply))

        def saved(current: Rotation) -> None:
            current.handoff, current.title, current.written, current.reply = path, origin.title, "", None
            current.move(*((REVIEW, "your review") if current.review else (READY, "the agent to go idle")))

        self._change(saved, rotation)

    def _clear_when_safe(self, rotation: Rotation, agent: str, held: float) -> None:
        if agent != "idle" or held < _SETTLE_SECONDS or self.seat.hosted:
            return
        terminal = terminal_of(self.seat)
        if not terminal:
            self._wait(rotation, "you to type /clear in the agent")
            return
        waiting, box = clearing.obstacle(terminal, rotation.typed)
        if waiting:
            self._wait(rotation, waiting)
        elif box and box.text and self._held_for("draft", box.text) < _DRAFT_PAUSE_SECONDS:
            self._wait(rotation, "a pause in your typing")
        elif safety.moved_on(self.seat.transcript, rotation.written_at):
            self._change(turns.go_stale, rotation)
        else:
            store.read(rotation.handoff)  # raises if the file has gone
            if started := self._change(lambda current: current.move(CLEARING, "the fresh session"), rotation):
                self._type(started, terminal)

    def _type(self, rotation: Rotation, terminal: Terminal) -> None:
        def stage() -> str:
            return getattr(state.load(self.home, rotation.session), "stage", "")

        def record(step: str) -> None:
            rotation.typed.append(step)
            self._change(lambda current: current.typed.append(step))

        try:
            typist = clearing.Typist(terminal, lambda: stage() == CLEARING and self._agent_state() == "idle", record)
            typist.clear(list(rotation.typed))
            deadline = time.monotonic() + _ARRIVAL_SECONDS
            while stage() == CLEARING and self._agent_state() != "replaced":
                if time.monotonic() > deadline:
                    raise clearing.GaveUp("Claude Code did not act on /clear")
                time.sleep(_POLL_SECONDS)
        except clearing.GaveUp as gave_up:
            chores = clearing.tidy_up(terminal, rotation.typed, lambda: self._agent_state() in ("idle", "working"))
            reason = str(gave_up)

            def end(current: Rotation) -> None:
                if current.active:
                    current.end(reason)
                current.waiting_for += f" ({chores})" if chores else ""

            self._change(end)
            return
        self.cleared_in = terminal


def main(session: str) -> None:
    home = Home.find()
    try:
        with locked(state.lease_file(home, session), patience=2):
            with state.changing(home, session) as rotation:
                if rotation:
                    rotation.worker_started_at = 0  # from here on the lease alone says whether it lives
            try:
                rotation = state.load(home, session)
                seat = seats.load(home, rotation.pid) if rotation else None
                if not seat or not rotation:
                    raise PitboardError("the agent exited")
                transcript = seat.transcript.replace(seat.session, session)  # a revived worker may come after the clear
                Worker(home, seat._replace(session=session, transcript=transcript)).run()
            except (PitboardError, OSError) as error:
                background.log(home, f"rotation of {session}: {error}")
                with state.changing(home, session) as rotation:
                    if rotation and rotation.active:
                        rotation.end(str(error).rstrip("."))
        state.prune(home)
    except TimeoutError:
        pass  # another worker has it


if __name__ == "__main__":
    main(sys.argv[1])
