"""A running agent, as control/ sees it between hooks."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from enum import StrEnum
from typing import NamedTuple

from pitboard.providers.hooks import AgentProcess, BackgroundWork, HookEvent

WAKE_PROMPT = "[Pitboard] The session monitor has a message for you."  # to which the prompt's hook adds the message


class Typed(StrEnum):
    """How far the typing of a clear has got. Each is recorded before it is done."""

    NOTHING = ""
    COMMAND = "command"
    ENTER = "enter"


class GaveUp(Exception):
    """Typing stopped before Enter. The message says why."""


class Keyboard(ABC):
    """Types the command that clears a session, without approving a dialog or touching a draft."""

    @abstractmethod
    def obstacle(self, typed: Typed) -> str:
        """Return what to wait for before typing, or ""."""

    @abstractmethod
    def clear(self, typed: Typed, is_safe: Callable[[], bool], record: Callable[[Typed], bool]) -> None:
        """Clear the session, or raise GaveUp. `is_safe` is asked before every key, and `record` may refuse a step."""

    @abstractmethod
    def command_shows(self) -> bool:
        """Tell whether our command is still in the prompt box."""

    @abstractmethod
    def take_back(self, no_dialog: Callable[[], bool]) -> str:
        """Remove our command from the prompt box. Gives what is left for the user to do."""


class SubagentRun(NamedTuple):
    call: str  # the tool call that started it
    running: bool
    in_background: bool


class LiveAgents(ABC):
    clear_command: str
    resumes_after_limit = False  # in a terminal it goes on by itself at the reset, unless it is cleared
    clear_ends_background = False  # commands that run in the background do not outlive their session
    lists_commands = False  # `background` has those that run now, and not only those of the last turn's end
    session_variable = ""  # that tells a command its session
    copies_conversations = False
    takes_prompts = False  # through `prompt`, and so it watches no wake file

    @abstractmethod
    def keyboard(self, process: AgentProcess) -> Keyboard | None:
        """Return the agent's keyboard, or None if it is in no terminal that we can type into."""

    def transcript(self, process: AgentProcess, session: str) -> str:
        """Return where the log of that session of the process is now."""
        return process.transcript

    def usual_work(self, agent_type: str) -> str:
        """Return the kind of work that a type of subagent is for, if it is for one."""
        return ""

    def subagents(self, transcript: str) -> Iterator[SubagentRun]:
        return iter(())

    def background(self, process: AgentProcess) -> BackgroundWork:
        """Return what runs beside the main thread now, as far as that can be known between turns' ends."""
        runs = self.subagents(process.transcript)
        return BackgroundWork(subagents=any(run.running and run.in_background for run in runs))

    def prompt(self, session: str, words: str = WAKE_PROMPT) -> None:
        """Start a turn without touching the terminal, or raise PitboardError. This needs `takes_prompts`."""
        raise NotImplementedError

    @abstractmethod
    def reopen_command(self, session: str) -> list[str]:
        """Return the command that opens a session again."""

    def copy_conversation(self, transcript: str, before_handoff: str, words: str, root: str, present: str) -> str:
        """Write a log's conversation as a new session, and return its id. This needs `copies_conversations`.

        The copy ends before the rotation to that handoff, if one is named, and then has `words` for the agent. It
        takes over the name and the task list of the `present` session.
        """
        raise NotImplementedError

    # The rest is for sessions that share a pid. No process links such a session to the one that replaced it.

    def successor(self, process: AgentProcess, since: float) -> str:
        """Return the session that a clear has put in its place since then, or "". It may have run no hook yet."""
        return ""

    def follows(self, event: HookEvent, session: str, since: float) -> bool:
        """Tell whether a session's first event is that of the successor of `session`."""
        return False

    def note_successor(self, old: str, new: str) -> None:
        """Note that from now on the new session counts as running, and the old one does not."""
        return
