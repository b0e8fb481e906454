"""A running agent, as control/ sees it between hooks."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from enum import StrEnum
from typing import NamedTuple

from pitboard.providers.hooks import AgentProcess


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
        """What to wait for before typing, or ""."""

    @abstractmethod
    def clear(self, typed: Typed, is_safe: Callable[[], bool], record: Callable[[Typed], bool]) -> None:
        """`is_safe` is asked before every key, and `record` may refuse a step. Raises GaveUp."""

    @abstractmethod
    def command_shows(self) -> bool:
        """Whether our command is still in the prompt box."""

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

    @abstractmethod
    def keyboard(self, process: AgentProcess) -> Keyboard | None:
        """None if the agent is in no terminal that we can type into."""

    def transcript(self, process: AgentProcess, session: str) -> str:
        """Where the log of that session of the process is now."""
        return process.transcript

    def usual_work(self, agent_type: str) -> str:
        """The kind of work that a type of subagent is for, if it is for one."""
        return ""

    def subagents(self, transcript: str) -> Iterator[SubagentRun]:
        return iter(())
