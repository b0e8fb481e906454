"""A running Codex, between hooks."""

import os
from contextlib import suppress

from pitboard.providers.codex import host, threads
from pitboard.providers.codex.threads import ThreadRecord
from pitboard.providers.hooks import AgentProcess, BackgroundWork, HookEvent, StartCause
from pitboard.providers.live import WAKE_PROMPT, GaveUp, Keyboard, LiveAgents
from pitboard.support.errors import PitboardError


class LiveCodex(LiveAgents):
    clear_command = "/clear"
    clear_ends_background = True
    lists_commands = True
    session_variable = "CODEX_SESSION_ID"
    takes_prompts = True

    def keyboard(self, process: AgentProcess) -> Keyboard | None:
        from pitboard.providers.codex.keyboard import CodexKeyboard

        terminal = process.terminal.open(process.terminal_pid) if process.terminal_pid else None
        return CodexKeyboard(terminal, process.root, process.session) if terminal else None

    def reopen_command(self, session: str) -> list[str]:
        return ["codex", "resume", session]

    def transcript(self, process: AgentProcess, session: str) -> str:
        thread = threads.load(session)
        if thread:
            return thread.transcript
        return process.transcript if session == process.session else ""

    def background(self, process: AgentProcess) -> BackgroundWork:
        if not (thread := threads.load(process.session)):
            return BackgroundWork()
        return BackgroundWork(tuple(each.text for each in thread.running_commands()), thread.has_running_subagents)

    def prompt(self, session: str, words: str = WAKE_PROMPT) -> None:
        """Start a turn. `codex queue` leaves a draft alone, and waits for a turn that is under way."""
        import subprocess

        if not (thread := threads.load(session)) or not threads.is_loaded(thread):
            return  # the message would wait for whoever resumes the thread, however much later
        try:
            subprocess.run(
                [host.program(thread.host.pid), "queue", "--thread", session, "--message", words],
                env=os.environ | {"CODEX_HOME": thread.root},
                stdin=subprocess.DEVNULL,
                capture_output=True,
                errors="replace",
                timeout=20,
                check=True,
            )
        except (OSError, subprocess.SubprocessError) as error:
            if not thread.transcript:  # only the daemon can queue for a thread that has no rollout yet
                _type(thread, words)
                return
            cause = str(getattr(error, "stderr", "") or error).strip().splitlines()[-1]
            raise PitboardError(f"`codex queue` failed: {cause}") from None

    def successor(self, process: AgentProcess, since: float) -> str:
        from pitboard.providers.codex import successors

        old = threads.load(process.session)
        return successors.of(old, since) if old else ""

    def follows(self, event: HookEvent, session: str, since: float) -> bool:
        from pitboard.providers.codex import successors

        old, new = threads.load(session), threads.load(event.process.session)
        return bool(old and new and successors.follows(old, new, since, event.start is StartCause.CLEAR))

    def note_successor(self, old: str, new: str) -> None:
        if known := threads.load(old):
            fresh = ThreadRecord(new, known.root, "", known.cwd, known.host, True, known.terminal, known.terminal_pid)
            threads.update(fresh, lambda found: found)
            threads.update(known, lambda found: found._replace(successor=new))


def _type(thread: ThreadRecord, words: str) -> None:
    """Type a prompt. Where that is not safe the user is at its keyboard, and their own prompt will start the turn."""
    from pitboard.providers.codex.keyboard import CodexKeyboard

    if thread.terminal_pid and (terminal := thread.terminal.open(thread.terminal_pid)):
        with suppress(GaveUp):
            CodexKeyboard(terminal, thread.root, thread.id).send(words)
