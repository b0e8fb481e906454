"""A plugin inside a provider's own process, which can replace an agent's history and sees every call coming."""

from abc import ABC, abstractmethod
from enum import StrEnum
from typing import NamedTuple

from pitboard.parsers.base import Json
from pitboard.parsers.events import Call, OtherReading, Reading, Session
from pitboard.providers.hooks import Author, HoldPoint, ModelChoice, Reason

PROTOCOL = 2  # of control/bridge_protocol.py. An installed plugin stays as it is until set-up is run again.


class Audience(StrEnum):
    """Who is at the other end of a session."""

    PERSON = "person"  # at a terminal
    HOST = "host"  # an IDE or the like, which keeps the session open and shows it to a person
    PROGRAM = "program"  # an SDK program, which takes the end of any turn for its result
    NOBODY = "nobody"  # a single headless run, which exits when its turn ends


class KeptMessage(NamedTuple):
    """A message of the dialogue, for a fresh history."""

    from_agent: bool
    text: str
    rows: tuple[str, ...] = ()  # If the history has a message with one of these ids, that is kept in place of `text`.


class KeptHistory(NamedTuple):
    messages: tuple[KeptMessage, ...] = ()
    losses: str = ""  # a clause on those of the user's words that did not fit
    in_plan_mode: bool = False
    plan_file: str = ""
    has_left_plan_mode: bool = False  # but a kept message still says that it is on


class PartKind(StrEnum):
    SYSTEM_PROMPT = "system_prompt"
    TOOLS = "tools"
    MCP = "mcp"
    AGENTS = "agents"
    MEMORY = "memory"
    SKILLS = "skills"


class FixedPart(NamedTuple):
    """Something that every call of a session starts with, by the provider's own estimate."""

    kind: PartKind
    name: str  # of a server, an agent, a file or a skill; "" for the rest of its kind
    tokens: int


class Measurement(NamedTuple):
    session: Session
    readings: list[Reading]
    other_readings: list[OtherReading]
    warm_until: float  # when its cache expires, or 0
    fixed_start: tuple[FixedPart, ...]  # empty where this one does not say
    compacts_at: int | None = None  # the context at which it compacts by itself; 0 if it never does


class FailedOutput(NamedTuple):
    """What a provider kept of a failing command's output."""

    call: str
    status: str  # how the command ended, in words
    text: str
    left_out: int  # characters that the provider took from the middle
    lacks_end: bool  # The provider stopped reading before the output did.


class Plugin(ABC):
    """As seen from the bridge that it started."""

    pid: int  # of the provider's process
    root: str

    @abstractmethod
    def is_installed(self) -> bool:
        """Return whether its files are still there. A running session keeps a plugin that has been removed."""

    @abstractmethod
    def is_from_prompt_box(self, payload: Json) -> bool:
        """Return whether a prompt was typed in the terminal, to which it goes back if it is dropped."""

    @abstractmethod
    def has_queued_prompt(self, transcript: str) -> bool:
        """Return whether a later prompt waits behind the one that is entering."""

    @abstractmethod
    def waiting_for(self, payload: Json) -> str:
        """Return the provider's word for the dialog that a change of state tells of."""

    @abstractmethod
    def shows_own_dialog(self, waiting_for: str) -> bool:
        """Return whether it is the provider that asks something, and not the agent."""

    @abstractmethod
    def was_signalled(self, payload: Json) -> bool:
        """Return whether a terminal session ends on a signal, and not because the person left it."""

    @abstractmethod
    def audience(self, in_terminal: bool) -> Audience: ...

    @abstractmethod
    def author(self, payload: Json) -> Author: ...

    @abstractmethod
    def waits(self, waiting_for: str) -> tuple[Reason, str] | None:
        """Return what the agent has just begun to wait for, unless a hook tells of that in fuller words."""

    @abstractmethod
    def measurement(self, session: str, payload: Json, now: float) -> Measurement: ...

    @abstractmethod
    def call(self, payload: Json) -> Call:
        """Return a call of any thread, from the provider's telemetry."""

    @abstractmethod
    def hold_point(self, point: HoldPoint) -> HoldPoint:
        """Return the point with how long the thread survives a hold there."""

    @abstractmethod
    def failed_output(self, payload: Json) -> FailedOutput | None:
        """Return a failing command's output, or None if the agent must get it as it is."""

    @abstractmethod
    def commands_stand_back(self) -> bool:
        """Return whether each installed hook command does nothing for an event that the plugin has served."""

    @abstractmethod
    def is_fork(self, call: Call) -> bool: ...

    @abstractmethod
    def named(self) -> ModelChoice:
        """Return the model and effort that the user asked for when starting the process."""
