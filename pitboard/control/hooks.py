"""Answering a hook.

Most calls find nothing under way, so rotation, the guards and the config are imported only where they are needed.
tests/hooks/test_imports.py lists what a hook may import.
"""

import os
import time
from functools import cached_property
from typing import TYPE_CHECKING

from pitboard.alerts import recording
from pitboard.control import processes, tasks
from pitboard.providers.hooks import AgentProcess, HookEvent, HookKind, HookReply, Hooks, Reason, StartCause
from pitboard.support import background, news
from pitboard.support.config_shortcut import Feature, config_for
from pitboard.support.files import safe_name
from pitboard.support.home import Home

if TYPE_CHECKING:
    from pitboard.control.rotation.automatic import Due
    from pitboard.support.config import Config

_INJECTING_SECONDS = 15
_OF_A_TURN = (HookKind.PROMPT, HookKind.BEFORE_CALL, HookKind.BEFORE_TOOL, HookKind.AFTER_TOOLS, HookKind.TURN_END)


class Overdue(Exception):
    """A reply might no longer reach the agent, so whatever it would use up is left for the event's next handler."""


class HookHandler:
    """The answer to one hook call. An SDK host gives its own config, and a bridge the time when its request expires."""

    def __init__(self, home: Home, hooks: Hooks, config: "Config | None" = None, expires_at: float = 0) -> None:
        self._home = home
        self._hooks = hooks
        self._given_config = config
        self._expires_at = expires_at

    def respond(self, event: HookEvent) -> HookReply:
        reply = HookReply()
        with background.logging_faults(self._home, "alerts"):
            if event.kind is not HookKind.TURN_END or not self._writes_handoff(event.process.session):
                recording.observe(self._home, event)
        if not event.in_subagent:
            if event.kind is HookKind.TURN_END:
                background.ingest_unless_recent(self._home, background.INGEST_SECONDS)
            elif event.kind is HookKind.SESSION_END:
                background.ingest_unless_recent(self._home, 0)
            elif event.waits is Reason.LIMIT:  # the log says which limit, and when it resets
                background.ingest_unless_recent(self._home, 5)
            if event.kind is HookKind.SESSION_END:
                processes.forget(self._home, event.process.key)
            elif event.process.pid and event.kind is not HookKind.OTHER:
                reply = self._rotate(event)
            if reply == HookReply():  # A rotation that has already moved on must get its reply out.
                self._stop_if_overdue()
            if event.kind is HookKind.PROMPT and not reply.notice:
                reply = reply._replace(notice=self._notice(event.process))
            elif event.kind is HookKind.AFTER_TOOLS and not reply.notice:
                with background.logging_faults(self._home, "pacing"):
                    reply = reply._replace(notice=tasks.take_notice(self._home, event.process.session))
        if reply.refusal:
            return reply
        if event.kind is HookKind.BEFORE_TOOL and self._is_own_handoff(event.process.session, event.reads):
            return reply._replace(allows=True)
        guarded = self._guard(event)
        return guarded._replace(**{name: value for name, value in reply._asdict().items() if value})

    def wake_message(self, event: HookEvent) -> str:
        """Answer the twin hook that can start a turn in an idle session. Return the words to start it with, or ""."""
        if event.in_subagent or not event.process.pid:
            return ""
        if event.start is StartCause.CLEAR:
            return self._resume_message(event.process)
        if event.kind is not HookKind.WAKE or not self._has_rotation(event.process.session):
            return ""
        from pitboard.control.rotation import hooks

        return hooks.respond(self._home, event, due=None).context

    def _stop_if_overdue(self) -> None:
        """Raise `Overdue` if the request has expired. It guards notices and rotation steps, which are given once."""
        if self._expires_at and time.time() > self._expires_at:
            raise Overdue

    def _notice(self, process: AgentProcess) -> str:
        """Return what a user who keeps no monitor open must hear: that hooks were taken out, or history has stopped."""
        with background.logging_faults(self._home, "hook"):
            from pitboard.ledger import ingest_health

            if process.interactive and (words := news.take(self._home, news.Topic.HOOKS)):
                return _notice(words)
            if found := ingest_health.untold_to(self._home, process.session):
                return _notice(f"{found.brief}. {found.detail} See `pitboard doctor`.")
        return ""

    def _rotate(self, event: HookEvent) -> HookReply:
        known = processes.load(self._home, event.process.key)
        process = processes.after_event(known, event)
        replaced = self._replaced(known, event)
        due = None
        with background.logging_faults(self._home, "hook"):  # a rotation that is under way must still move on
            due = self._due(process, event.kind)
        if not replaced:
            self._save(known, process)  # first, because a worker that starts now needs it
        reply = HookReply()
        bears_on_it = replaced or event.kind in _OF_A_TURN or (event.kind is HookKind.WAKE and process.shares_pid)
        if due or (bears_on_it and self._has_rotation((replaced or process).session)):
            from pitboard.control.rotation import hooks

            self._stop_if_overdue()
            reply = hooks.respond(self._home, event._replace(process=process), due, replaced)
        if replaced:
            self._save(known, process)  # last, so that the next prompt tries again if this hook dies
        if event.kind is HookKind.SESSION_START:
            with background.logging_faults(self._home, "hook"):
                self._home.make("wake")
                if os.path.isdir(self._home.path("restored")):
                    from pitboard.control.rotation import restored

                    restored.link(self._home, process.provider, process.root, process.session)
            reply = reply._replace(wake_file=processes.wake_file(self._home, process.pid))
        return reply

    def _replaced(self, known: AgentProcess | None, event: HookEvent) -> AgentProcess | None:
        """Return the agent as it was, if this is the first that we hear of its new session."""
        if not event.process.shares_pid:
            arrives = event.start is StartCause.CLEAR or event.kind is HookKind.PROMPT
            return known if arrives and known and known.session != event.process.session else None
        if known or event.kind not in (HookKind.SESSION_START, HookKind.PROMPT):
            return None
        from pitboard.control.rotation.hooks import predecessor

        return predecessor(self._home, event)

    def _due(self, process: AgentProcess, kind: HookKind) -> "Due | None":
        task_ended = kind is HookKind.TURN_END
        if not task_ended and kind is not HookKind.AFTER_TOOLS:
            return None
        chosen = processes.choices(self._home, process.session)
        if chosen.held_at:  # Writing a handoff is a model call too.
            return None
        if not chosen.rotates_by_itself(self._config_for(Feature.AUTOMATIC_ROTATION)):
            return None
        from pitboard.control.rotation.automatic import due

        return due(self._home, self._config, process, task_ended)

    def _guard(self, event: HookEvent) -> HookReply:
        with background.logging_faults(self._home, "guards"):  # a handoff in the reply must still go out
            if config := self._config_for(Feature.GUARDS):
                from pitboard.control.guards import hooks

                return hooks.respond(self._home, config, self._hooks, event)
        return HookReply()

    def _save(self, known: AgentProcess | None, process: AgentProcess) -> None:
        if process != known:
            with background.logging_faults(self._home, "hook"):
                processes.save(self._home, process)

    def _writes_handoff(self, session: str) -> bool:
        """Return whether the agent is writing its handoff, so that the end of its turn does not end the user's task."""
        if not self._has_rotation(session):
            return False
        from pitboard.control.rotation import records
        from pitboard.control.rotation.state import Stage

        rotation = records.load(self._home, session)
        return rotation is not None and rotation.active and rotation.stage is not Stage.REQUESTED

    def _is_own_handoff(self, session: str, path: str) -> bool:
        """Return whether the file is the handoff that this conversation began from, and was told to read."""
        if os.path.dirname(path) != self._home.handoffs:
            return False
        from pitboard.control.rotation import records

        rotation = records.latest_into(self._home, session)
        return rotation is not None and rotation.handoff == path

    def _has_rotation(self, session: str) -> bool:
        return os.path.exists(self._home.path("rotations", safe_name(session) + ".json"))

    def _resume_message(self, process: AgentProcess) -> str:
        """Return the words that start a fresh session's turn, once another hook has injected the handoff."""
        deadline = time.monotonic() + _INJECTING_SECONDS
        while time.monotonic() < deadline:
            known = processes.load(self._home, process.pid)
            if not known:
                break
            if known.session == process.session:
                from pitboard.control.rotation.hooks import claim_resume

                return claim_resume(self._home, process.session)
            time.sleep(0.03)
        return ""

    @cached_property
    def _config(self) -> "Config":
        from pitboard.support import config

        return self._given_config or config.load(self._home.config_file)

    def _config_for(self, feature: Feature) -> "Config | None":
        return self._given_config or config_for(self._home, feature)


def _notice(words: str) -> str:
    from pitboard.support import own_command  # Few hooks have anything to say.

    return f"Pitboard: {own_command.respelled(words)}"
