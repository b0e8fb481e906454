"""The detached process that sees a rotation through: it looks, asks steps.py, and acts."""

import sys
import time

from pitboard.control import bridge_presence, processes
from pitboard.control.rotation import records, saving, stages, steps, wording
from pitboard.control.rotation.state import Method, Rotation, Stage
from pitboard.control.rotation.steps import Action, Doing, IdleFacts, Observation
from pitboard.handoff import store
from pitboard.handoff.compose import read_facts
from pitboard.ledger import tail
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
_TYPING_STAGES = (Stage.READY, Stage.CLEARING)
_DOING = {RunState.WAITING: Doing.WAITING, RunState.IDLE: Doing.IDLE, RunState.BACKGROUND: Doing.IDLE}


class Worker:
    def __init__(self, home: Home, process: AgentProcess) -> None:
        self._home, self._process, self._provider = home, process, PROVIDERS[process.provider]
        self._doing, self._since = Doing.WORKING, time.monotonic()
        self._idle: IdleFacts | None = None

    def run(self) -> None:
        while (rotation := records.load(self._home, self._process.session)) and rotation.active:
            self.step(rotation)
            time.sleep(_POLL_SECONDS)

    def step(self, before: Rotation) -> None:
        latest = processes.load(self._home, self._process.key)
        self._process = latest if latest and latest.session == self._process.session else self._process
        types = before.method is Method.NEW_SESSION and before.stage in _TYPING_STAGES
        keyboard = self._provider.live.keyboard(self._process) if types else None
        rotation, action = steps.next_step(before, self._observe(before, keyboard))
        if action is Action.CLEAR:
            store.read(rotation.handoff)  # raises if the file has gone
        if not records.replace(self._home, before, rotation):
            return
        if rotation.stage is Stage.DONE:
            self._finish(rotation)
        elif action is Action.WAKE:
            processes.wake(self._home, self._process.pid, self._process.session)
        elif action is Action.SAVE:
            saving.save(self._home, self._process, rotation)
        elif action is Action.CLEAR and keyboard:
            self._clear(rotation, keyboard)
        elif action is Action.TAKE_BACK and keyboard:
            self._take_back(keyboard, "")

    def _finish(self, rotation: Rotation) -> None:
        records.note_done(self._home, self._provider.name, self._process.root, rotation)
        if rotation.owes_handoff:
            self._provider.live.note_successor(rotation.session, rotation.new_session)
            if rotation.resumes:
                self._provider.live.prompt(rotation.new_session, wording.resume(rotation.handoff))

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
            self._doing, self._since, self._idle = doing, time.monotonic(), None
        seconds = time.monotonic() - self._since
        if rotation.method is Method.IN_PLACE:
            return self._observe_plugin(rotation, Observation(time.time(), self._process, doing, seconds))
        if doing is Doing.IDLE and seconds >= steps.SETTLE_SECONDS:
            self._idle = self._idle_facts(rotation)
        if state is RunState.BACKGROUND and self._provider.live.lists_commands:  # no hook tells that one has ended
            self._process = self._process._replace(background=self._provider.live.background(self._process))
        by_hand = f"you to type {self._provider.live.clear_command} in the agent"
        is_owed = stages.is_owed_to_successor(rotation, late=False)
        return Observation(
            now=time.time(),
            process=self._process,
            doing=doing,
            seconds=seconds,
            idle=self._idle,
            background_runs=state is RunState.BACKGROUND,
            typing_obstacle=keyboard.obstacle(rotation.typed) if keyboard else by_hand,
            command_shows=bool(keyboard and rotation.typed and keyboard.command_shows()),
            successor=self._provider.live.successor(self._process, rotation.written_at) if is_owed else "",
        )

    def _observe_plugin(self, rotation: Rotation, seen: Observation) -> Observation:
        seen = seen._replace(plugin_alive=bool(bridge_presence.alive(self._home, self._process.pid)))
        if rotation.stage is not Stage.CLEARING:
            return seen
        end = tail.log_end(self._provider.log, saving.origin_of(self._process).transcript)
        return seen._replace(compacted_at=end.compacted_at)

    def _idle_facts(self, rotation: Rotation) -> IdleFacts:
        origin = saving.origin_of(self._process)
        end = tail.log_end(self._provider.log, origin.transcript)
        is_known = self._idle is not None and self._idle.last_turn_at == end.last_turn_at
        reply = self._idle.reply if self._idle and is_known else ""
        if not is_known and rotation.stage is Stage.REQUESTED:
            reply = read_facts(origin).final_reply  # this reads the whole transcript
        lifetimes = self._provider.cache_lifetimes
        cold_at = ContextUsage(0, cache_ttl=lifetimes and lifetimes[0]).after(end.calls, 0).cold_at
        continues = self._provider.live.resumes_after_limit and self._process.interactive
        return IdleFacts(
            reply=reply,
            last_turn_at=end.last_turn_at,
            is_cold=bool(lifetimes) if cold_at is None else time.time() > cold_at,
            continues_at=(end.limit_resets_at or None) if continues else None,
        )

    def _clear(self, rotation: Rotation, keyboard: Keyboard) -> None:
        def record(typed: Typed) -> bool:
            current = records.update(
                self._home,
                rotation.session,
                lambda found, _: found._replace(typed=typed) if found.stage is Stage.CLEARING else found,
            )
            return current is not None and current.stage is Stage.CLEARING

        try:
            keyboard.clear(rotation.typed, lambda: self._look()[0] is Doing.IDLE, record)
        except GaveUp as gave_up:
            self._take_back(keyboard, str(gave_up))
            return
        deadline = time.monotonic() + 2  # or the next look could find the command still there, and press Enter again
        while keyboard.command_shows() and time.monotonic() < deadline:
            time.sleep(0.05)

    def _take_back(self, keyboard: Keyboard, reason: str) -> None:
        chore = keyboard.take_back(lambda: self._look()[0] in (Doing.IDLE, Doing.WORKING))

        def end(found: Rotation, now: float) -> Rotation:
            found = found.ended(reason, now) if found.active else found
            if found.stage is not Stage.ENDED:
                return found
            return found._replace(typed=Typed.NOTHING).waiting(found.waiting_for + (f" ({chore})" if chore else ""))

        records.update(self._home, self._process.session, end)


def main(session: str) -> None:
    home = Home.find()
    try:
        with locked(records.lease_file(home, session), patience=2):
            # From here on the lease alone says whether a worker lives.
            rotation = records.update(home, session, lambda found, _: found._replace(worker_started_at=0))
            try:
                if not rotation or not (process := processes.find(home, rotation.pid, session)):
                    raise PitboardError("the agent exited")
                # A revived worker may come after the clear.
                transcript = PROVIDERS[process.provider].live.transcript(process, session)
                Worker(home, process._replace(session=session, transcript=transcript)).run()
            except (PitboardError, OSError) as error:
                background.log(home, f"rotation of {session}: {error}")
                records.call_off(home, session, str(error).rstrip("."))
        records.prune(home)
    except TimeoutError:
        pass  # another worker has it


if __name__ == "__main__":
    main(sys.argv[1])
