"""The detached process that sees a rotation through. It looks at the agent, asks the rotation's method, and acts.

It saves the handoff for both methods, and it alone may type.
"""

import sqlite3
import sys
import time
from contextlib import closing, suppress

from pitboard.control import bridge_presence, processes
from pitboard.control.rotation import common, in_place, new_session, records, undo, wording
from pitboard.control.rotation.common import Action, Doing, IdleFacts, Move, Observation
from pitboard.control.rotation.state import Method, Rotation, Stage, Undo
from pitboard.handoff import store
from pitboard.handoff.compose import Origin, compose, read_facts
from pitboard.handoff.history import kept_history
from pitboard.ledger import tail
from pitboard.ledger.database import peek
from pitboard.ledger.read import queries
from pitboard.providers.hooks import AgentProcess
from pitboard.providers.interface import RunState
from pitboard.providers.live import GaveUp, Keyboard, Typed
from pitboard.providers.registry import PROVIDERS
from pitboard.support import background
from pitboard.support.errors import PitboardError
from pitboard.support.files import locked
from pitboard.support.home import Home
from pitboard.usage.budgets import ContextUsage

_POLL_SECONDS = 0.1
_SLOW_POLL_SECONDS = 2
_LOG_LAG_SECONDS = 0.3  # The agent's last words reach its log this much later.
_ENTER_SECONDS = 2
_TYPING_STAGES = (Stage.READY, Stage.CLEARING)
_DOING = {RunState.WAITING: Doing.WAITING, RunState.IDLE: Doing.IDLE, RunState.BACKGROUND: Doing.IDLE}


def next_move(rotation: Rotation, seen: Observation) -> Move:
    """Decide what follows from one look at the agent. This is pure."""
    rotation = rotation.as_of(seen.now)
    if rotation.stage is Stage.WRITTEN:
        has_log_caught_up = seen.now - rotation.written_at >= _LOG_LAG_SECONDS
        return Move(rotation, Action.SAVE if has_log_caught_up else None)
    if not rotation.active:
        return Move(rotation)
    if seen.successor and rotation.undo:
        return Move(common.done(rotation, seen.successor, seen.now))
    if seen.successor:
        return Move(common.done(rotation, seen.successor, seen.now)._replace(owes_handoff=True))
    if seen.doing in (Doing.GONE, Doing.REPLACED):
        return Move(common.without_session(rotation, seen))
    if rotation.method is Method.IN_PLACE:
        return Move(in_place.on_observation(rotation, seen))
    return new_session.on_observation(rotation, seen)


def origin_of(process: AgentProcess, title: str = "") -> Origin:
    provider = PROVIDERS[process.provider]
    transcript = provider.live.transcript(process, process.session)
    return Origin(process.session, transcript, provider.log.name, process.cwd, title)


class Worker:
    def __init__(self, home: Home, process: AgentProcess) -> None:
        self._home = home
        self._process = process
        self._provider = PROVIDERS[process.provider]
        self._doing = Doing.WORKING
        self._since = time.monotonic()
        self._idle: IdleFacts | None = None

    def run(self) -> None:
        while True:
            rotation = records.load(self._home, self._process.session)
            if not rotation or not rotation.active:
                return
            self.advance(rotation)
            time.sleep(_SLOW_POLL_SECONDS if rotation.awaits_prompt else _POLL_SECONDS)

    def advance(self, before: Rotation) -> None:
        """Look at the agent once, and do what follows."""
        latest = processes.load(self._home, self._process.key)
        if latest and latest.session == self._process.session:
            self._process = latest
        keyboard = None
        if before.method is Method.NEW_SESSION and before.stage in _TYPING_STAGES:
            keyboard = self._provider.live.keyboard(self._process)
        rotation, action = next_move(before, self._observe(before, keyboard))
        if action is Action.CLEAR:
            store.read(rotation.handoff)  # This raises if the file has gone.
        if not records.replace(self._home, before, rotation):
            return
        if rotation.stage is Stage.DONE:
            self._finish(rotation)
        elif action is Action.WAKE:
            processes.wake(self._home, self._process.pid, self._process.session)
        elif action is Action.SAVE and rotation.undo:
            self._copy(rotation.undo)
        elif action is Action.SAVE:
            self._save(rotation)
        elif action is Action.CLEAR and keyboard:
            self._clear(rotation, keyboard)
        elif action is Action.TAKE_BACK and keyboard:
            self._take_back(keyboard, "")

    def _look(self) -> tuple[Doing, RunState]:
        found = processes.running(self._process)
        if not found or not found.process.is_running():
            return Doing.GONE, RunState.UNKNOWN
        if found.session != self._process.session:
            return Doing.REPLACED, found.state
        return _DOING.get(found.state, Doing.WORKING), found.state

    def _observe(self, rotation: Rotation, keyboard: Keyboard | None) -> Observation:
        doing, state = self._look()
        if doing is not self._doing:
            self._doing = doing
            self._since = time.monotonic()
            self._idle = None
        seconds = time.monotonic() - self._since
        if rotation.method is Method.IN_PLACE:
            return self._observe_plugin(rotation, Observation(time.time(), self._process, doing, seconds))
        live = self._provider.live
        if doing is Doing.IDLE and seconds >= common.SETTLE_SECONDS:
            self._idle = self._idle_facts(rotation)
        if state is RunState.BACKGROUND and live.lists_commands:  # No hook tells that one has ended.
            self._process = self._process._replace(background=live.background(self._process))
        by_hand = f"you to type {live.clear_command} in the agent"
        is_owed = new_session.is_owed_to_successor(rotation)
        return Observation(
            now=time.time(),
            process=self._process,
            doing=doing,
            seconds=seconds,
            idle=self._idle,
            background_runs=state is RunState.BACKGROUND,
            typing_obstacle=keyboard.obstacle(rotation.typed) if keyboard else by_hand,
            command_shows=bool(keyboard and rotation.typed and keyboard.command_shows()),
            successor=live.successor(self._process, rotation.written_at) if is_owed else "",
        )

    def _observe_plugin(self, rotation: Rotation, seen: Observation) -> Observation:
        seen = seen._replace(plugin_alive=bool(bridge_presence.alive(self._home, self._process.pid)))
        if rotation.stage is not Stage.CLEARING:
            return seen
        running = processes.running(self._process)
        if rotation.undo and running and running.session == rotation.new_session:
            return seen._replace(successor=running.session)
        end = tail.log_end(self._provider.log, origin_of(self._process).transcript)
        return seen._replace(compacted_at=end.compacted_at)

    def _idle_facts(self, rotation: Rotation) -> IdleFacts:
        origin = origin_of(self._process)
        end = tail.log_end(self._provider.log, origin.transcript)
        reply = ""
        if self._idle and self._idle.last_turn_at == end.last_turn_at:
            reply = self._idle.reply
        elif rotation.stage is Stage.REQUESTED:
            reply = read_facts(origin).final_reply  # This reads the whole transcript.
        lifetimes = self._provider.cache_lifetimes
        cold_at = ContextUsage(0, cache_ttl=lifetimes[0] if lifetimes else None).after(end.calls, 0).cold_at
        continues_at = None
        if self._provider.live.resumes_after_limit and self._process.interactive:
            continues_at = end.limit_resets_at or None
        is_cold = bool(lifetimes) if cold_at is None else time.time() > cold_at
        return IdleFacts(reply, end.last_turn_at, is_cold, continues_at)

    def _save(self, rotation: Rotation) -> None:
        """Complete the handoff from the transcript, and put it on disk."""
        process, live = self._process, self._provider.live
        running = process.background.commands
        if live.clear_ends_background:
            running = tuple(f"{command}  # {wording.ENDS_AT_CLEAR}" for command in live.background(process).commands)
        origin = origin_of(process, self._title())._replace(ends_at=rotation.last_message)
        facts = read_facts(origin)
        handoff = compose(origin, rotation.written, rotation.goal, running, rotation.reply, facts)
        path = store.save_until_log_goes(self._home, handoff)
        kept = kept_history(facts) if rotation.method is Method.IN_PLACE else None
        records.update(self._home, rotation.session, lambda current, now: common.saved(current, path, now, kept))

    def _copy(self, asked: Undo) -> None:
        """Copy the old conversation, for the plugin to switch to."""
        session = self._process.session
        copy = undo.write_copy(self._home, self._provider, self._process.root, session, asked)

        def copied(rotation: Rotation, now: float) -> Rotation:
            is_wanted = rotation.stage is Stage.WRITTEN
            return common.ready(rotation._replace(new_session=copy), now) if is_wanted else rotation

        records.update(self._home, session, copied)

    def _title(self) -> str:
        if ledger := peek(self._home.ledger):
            with closing(ledger), suppress(sqlite3.Error):
                if title := queries.chain_name(ledger, self._process.session):
                    return title
        found = processes.running(self._process)
        return found.name if found else ""

    def _clear(self, rotation: Rotation, keyboard: Keyboard) -> None:
        def record(typed: Typed) -> bool:
            def with_typed(found: Rotation, now: float) -> Rotation:
                return found._replace(typed=typed) if found.stage is Stage.CLEARING else found

            current = records.update(self._home, rotation.session, with_typed)
            return current is not None and current.stage is Stage.CLEARING

        try:
            keyboard.clear(rotation.typed, lambda: self._look()[0] is Doing.IDLE, record)
        except GaveUp as gave_up:
            self._take_back(keyboard, str(gave_up))
            return
        # Without this wait, the next look could find the command still there, and press Enter again.
        deadline = time.monotonic() + _ENTER_SECONDS
        while keyboard.command_shows() and time.monotonic() < deadline:
            time.sleep(0.05)

    def _take_back(self, keyboard: Keyboard, reason: str) -> None:
        """Remove what was typed, and end the rotation."""
        left_to_do = keyboard.take_back(lambda: self._look()[0] in (Doing.IDLE, Doing.WORKING))

        def end(found: Rotation, now: float) -> Rotation:
            if found.active:
                found = found.ended(reason, now)
            if found.stage is not Stage.ENDED:
                return found
            words = f"{found.waiting_for} ({left_to_do})" if left_to_do else found.waiting_for
            return found._replace(typed=Typed.NOTHING).waiting(words)

        records.update(self._home, self._process.session, end)

    def _finish(self, rotation: Rotation) -> None:
        records.note_done(self._home, self._provider.name, self._process.root, rotation)
        if rotation.owes_handoff:
            self._provider.live.note_successor(rotation.session, rotation.new_session)
            if rotation.resumes:
                self._provider.live.prompt(rotation.new_session, wording.resume(rotation.handoff))


def main(session: str) -> None:
    home = Home.find()
    with suppress(TimeoutError):  # Another worker has the lease.
        with locked(records.lease_file(home, session), patience=2):
            try:
                _see_through(home, session)
            except (PitboardError, OSError) as error:
                background.log(home, f"rotation of {session}: {error}")
                records.call_off(home, session, str(error).rstrip("."))
        records.prune(home)


def _see_through(home: Home, session: str) -> None:
    # From here on, the lease alone says whether a worker lives.
    rotation = records.update(home, session, lambda found, _: found._replace(worker_started_at=0))
    process = processes.find(home, rotation.pid, session) if rotation else None
    if not process:
        raise PitboardError("the agent exited")
    # A worker that replaces a dead one may come after the clear, when the process has another session.
    transcript = PROVIDERS[process.provider].live.transcript(process, session)
    Worker(home, process._replace(session=session, transcript=transcript)).run()


if __name__ == "__main__":
    main(sys.argv[1])
