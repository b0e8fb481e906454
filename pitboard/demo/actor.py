"""A simulated Claude Code: it registers, works, calls Pitboard's hooks and obeys them."""

import subprocess
import time
from contextlib import ExitStack
from typing import Any

import orjson

from pitboard.alerts import attention
from pitboard.alerts.attention import Attention
from pitboard.control import processes, tasks
from pitboard.control.hooks import HookHandler
from pitboard.control.pacing import records as pacing_records
from pitboard.control.pacing import wording
from pitboard.control.pacing.decision import HoldReason
from pitboard.control.rotation import records
from pitboard.control.rotation.state import Stage
from pitboard.demo.log import Transcript
from pitboard.ledger import happenings, spool
from pitboard.parsers.events import Session
from pitboard.providers.hooks import HookEvent
from pitboard.providers.registry import DEFAULT
from pitboard.support import config
from pitboard.support.files import write_atomically
from pitboard.support.home import Home

_CALLS_A_TASK = 35
_CALLS_A_TODO = 7
_CHANCE_OF_DIALOG = 0.015
_PAUSES = {"busy": (3, 8), "waiting": (40, 60), "idle": (90, 150)}  # seconds


class Actor:
    def __init__(self, home: Home, log: Transcript, status: str, now: float) -> None:
        self.home = home
        self.log = log
        self.calls_in_task = 0
        self._hold = ExitStack()
        self._hold_key = ""
        # A session is live only while its process is. This one ends when its pipe closes, however the demo ends.
        self.process = subprocess.Popen(["cat"], stdin=subprocess.PIPE, start_new_session=True)
        self._begin("startup", status, now)

    def start_waiting(self, wants: Attention) -> None:
        """Record a wait for the user that began before the demo did, so that it raises no alert."""
        attention.update(self.home, self.log.session, lambda known: known._replace(wants=wants))
        if wants.blocks:
            self._note(wants.since, happenings.Kind.NEEDS_YOU, wants.reason)

    def hold(self, reason: HoldReason, since: float, until: float) -> None:
        """Wait as a rule of pacing would have it, unless it already does or the user has released it."""
        session = self.log.session
        if self._hold_key or pacing_records.session_use(self.home, session).released:
            return
        hold = pacing_records.Hold(session, "", reason, since, until, minutes=300, checked_at=since, task_owner=session)
        self._hold_key = self._hold.enter_context(pacing_records.holding(self.home))
        pacing_records.HOLDS.save(self.home, self._hold_key, hold)
        self._note(since, happenings.Kind.HELD, reason, wording.why(hold))

    @property
    def can_go_on(self) -> bool:
        return self.status == "busy" and not self._is_held()

    def _begin(self, source: str, status: str, now: float) -> str:
        """Start a session, and return what Pitboard's hook adds to its context."""
        root = str(self.log.folder / "claude")
        spool.leave(self.home, root, "claude", sessions=[Session(self.log.session, window=1_000_000)])
        self._become(status, now)
        return self._hook("SessionStart", source=source)

    def _become(self, status: str, now: float) -> None:
        """Publish a status in Claude Code's registry of sessions, and choose when to act next."""
        self.status = status
        self.next_move = now + self.log.dice.uniform(*_PAUSES[status])
        entry = {"pid": self.process.pid, "sessionId": self.log.session, "cwd": str(self.log.cwd), "status": status}
        if status == "waiting":
            entry["waitingFor"] = "permission prompt"
        registry = self.log.folder / "claude" / "sessions"
        registry.mkdir(exist_ok=True)
        write_atomically(str(registry / f"{self.process.pid}.json"), orjson.dumps(entry))

    def _event(self, event: str, **fields: Any) -> HookEvent:
        payload = {"session_id": self.log.session, "transcript_path": str(self.log.path), "cwd": str(self.log.cwd)}
        environment = {"CLAUDE_PID": str(self.process.pid)}
        found = DEFAULT.hooks.event(payload | fields | {"hook_event_name": event}, environment, hosted=True)
        assert found
        return found

    def _hook(self, event: str, **fields: Any) -> str:
        """Call Pitboard's hook, and return what it adds to the context."""
        return HookHandler(self.home, DEFAULT.hooks).respond(self._event(event, **fields)).context

    def _end_turn(self, reply: str, now: float) -> None:
        self.log.reply(now, reply)
        self._become("idle", now)
        self._obey(self._hook("Stop", last_assistant_message=reply), now)

    def _obey(self, message: str, now: float) -> None:
        """Write a handoff if one is asked for, and otherwise go on working if a hook has said anything."""
        rotation = records.load(self.home, self.log.session)
        if rotation and rotation.stage is Stage.ASKED:
            self._end_turn(self.log.handoff(), now)
        elif message:
            self._become("busy", now)

    def advance(self, now: float) -> None:
        """Do the next thing that is due. A rotation comes before the agent's own work."""
        rotation = records.load(self.home, self.log.session)
        is_rotating = rotation is not None and rotation.active
        if rotation and rotation.stage is Stage.READY:
            self._clear(now, "busy" if rotation.resumes else "idle")
        elif rotation and self.status == "idle" and (rotation.active or rotation.owes_nudge):
            self._obey(HookHandler(self.home, DEFAULT.hooks).wake_message(self._event("FileChanged")), now)
        elif now < self.next_move or (self._is_held() and not is_rotating):
            return
        elif self.status == "idle":
            self.log.prompt(now)
            self.calls_in_task = 0
            self._hook("UserPromptSubmit", prompt=self.log.turn.prompt)
            self._become("busy", now)
        elif self.calls_in_task >= _CALLS_A_TASK or (rotation and rotation.active and rotation.extracted):
            self._end_turn(self.log.turn.reply, now)
        else:
            self.log.finish_tool(now)
            self._become("busy", now)
            self._obey(self._hook("PostToolBatch"), now)
            if self.status == "busy":
                self._use_tool(now)

    def _is_held(self) -> bool:
        return bool(processes.choices(self.home, self.log.session).held_at) or self._is_held_by_rule()

    def _is_held_by_rule(self) -> bool:
        """Tell whether a rule's hold still stands, and end it if the user has released the agent or its budget."""
        if not self._hold_key:
            return False
        session = self.log.session
        hold = pacing_records.HOLDS.load(self.home, self._hold_key)
        if hold and hold.reason is HoldReason.TASK:
            if processes.choices(self.home, session).task_budget.chosen:
                tasks.allow_more(self.home, session)
            if tasks.load(self.home, session).spent_at:
                return True
        elif hold and config.load_or_defaults(self.home.config_file).plan.reserve:
            return True
        self._hold.close()
        self._hold_key = ""
        self._note(time.time(), happenings.Kind.RELEASED)
        return False

    def _note(self, at: float, kind: happenings.Kind, reason: str = "", words: str = "") -> None:
        spool.leave(self.home, "", "", happenings=[happenings.Happening(at, self.log.session, "", kind, reason, words)])

    def _use_tool(self, now: float) -> None:
        role = self.log.role
        self.calls_in_task += 1
        if self.log.dice.random() < _CHANCE_OF_DIALOG:
            command = f"git push origin {role.branch}"
            self.log.use_tool(now, "Bash", command=command)
            self._hook("PermissionRequest", tool_name="Bash", tool_input={"command": command})
            self._become("waiting", now)
        elif role.tasks and self.calls_in_task % _CALLS_A_TODO == 0:
            self.log.list_tasks(now, min(self.log.tasks_done + 1, len(role.tasks)))
        else:
            self.log.use_any_tool(now)

    def _clear(self, now: float, status: str) -> None:
        self.log = self.log.successor()
        self.log.inject(now, self._begin("clear", status, now))

    def close(self) -> None:
        self._hold.close()
        self.process.communicate()
