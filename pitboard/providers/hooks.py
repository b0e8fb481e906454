"""A provider's hooks in neutral terms: what an agent reports, and what Pitboard may answer."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from enum import Enum, StrEnum, auto
from typing import NamedTuple

from pitboard.parsers.base import Json
from pitboard.parsers.events import OtherReading, Reading, Session
from pitboard.terminals.address import TerminalAddress

HOLD_FLAG = "--hold"  # of a hook command that is installed with HOLDING_TIMEOUT, and so may wait
NOTICE_FLAG = "--notice"  # of one that runs beside it, and tells the user of its hold
HOLDING_TIMEOUT = 20 * 86_400  # seconds; JavaScript's timers overflow at 24.8 days
HOLD_FOLDER = "holds"
NOTICE_FOLDER = "notices"  # of Pitboard's data: a file for each session that needs that second command


class Pending(StrEnum):
    """What a thread is about to do."""

    CALL = "call"  # a model call
    LAUNCH = "launch"  # start a subagent
    TOOL = "tool"  # run a subagent's tool: the place for holds that would get it aborted before a call


class HoldPoint(NamedTuple):
    pending: Pending
    thread: str = ""  # a subagent's id, as its calls have it
    longest: float = HOLDING_TIMEOUT - 60  # seconds that the thread survives here
    id: str = ""  # the same in every hook of one event
    is_silent: bool = False  # nothing can be shown on the agent's own screen while it waits here

    def named_after(self, payload: bytes) -> "HoldPoint":
        from zlib import crc32

        return self._replace(id=f"{crc32(payload):x}")


class BackgroundWork(NamedTuple):
    commands: tuple[str, ...] = ()
    subagents: bool = False


class AgentProcess(NamedTuple):
    """What hooks know of the process that they serve. It is named by its pid, which a clear keeps."""

    provider: str
    pid: int
    session: str
    transcript: str
    root: str  # the provider's home folder
    cwd: str
    interactive: bool = True
    hosted: bool = False  # by the SDK's bounded client, which clears it
    terminal: TerminalAddress = TerminalAddress()
    wakeable: bool = False  # it began after set-up, and so watches its wake file
    background: BackgroundWork = BackgroundWork()  # as its last turn ended
    model_named: bool = False  # by the user, so that routing leaves it alone
    shares_pid: bool = False  # with other sessions, so that only its session names it
    terminal_pid: int = 0  # of the process in `terminal`, where that is another
    lead: str = ""  # the session whose teammate it is

    @property
    def task_owner(self) -> str:
        """Return the session whose task its calls count toward."""
        return self.lead or self.session

    @property
    def key(self) -> int | str:
        return self.session if self.shares_pid else self.pid

    @property
    def can_be_cleared(self) -> bool:
        """Tell whether Pitboard can clear it without the user's help."""
        return self.hosted or (self.interactive and self.terminal.takes_keys)


class HookKind(Enum):
    SESSION_START = auto()
    PROMPT = auto()
    BEFORE_CALL = auto()
    BEFORE_TOOL = auto()
    AFTER_TOOL = auto()
    TOOL_FAILED = auto()
    AFTER_TOOLS = auto()  # all those of one call, so the next call is about to be made
    TURN_END = auto()
    MODEL_SWITCH = auto()
    SESSION_END = auto()  # and the process ends too
    WAKE = auto()  # its wake file changed, or our wake prompt has begun a turn
    OTHER = auto()


class StartCause(Enum):
    STARTUP = auto()  # a new process, with a new session
    CLEAR = auto()
    COMPACTION = auto()
    OTHER = auto()


class Author(Enum):
    """Who sent a prompt."""

    PERSON = auto()
    HOST = auto()  # a program that runs the agent
    RESET = auto()  # the provider's own continuation after a plan limit
    BACKGROUND = auto()  # its report of background work
    OTHER = auto()  # a schedule, or another agent


class Reason(StrEnum):
    """Why an agent waits for the user."""

    PERMISSION = "permission"
    QUESTION = "question"
    ERROR = "error"
    LIMIT = "limit"
    FINISHED = "finished"
    DIED = "died"  # its process ended in the middle of a task
    REVIEW = "review"  # of its handoff
    TASK_BUDGET = "task_budget"  # its task has reached it

    @property
    def is_dialog(self) -> bool:
        return self in (Reason.PERMISSION, Reason.QUESTION)


class HookEvent(NamedTuple):
    kind: HookKind
    process: AgentProcess  # as far as this one event shows it
    payload: Json  # for the provider alone, like `environment`
    environment: Mapping[str, str]
    in_subagent: bool = False
    start: StartCause | None = None
    prompt: str = ""
    author: Author = Author.OTHER  # of the prompt, as far as it shows
    reply: str = ""  # with which the turn ended
    background: BackgroundWork = BackgroundWork()  # at a turn's end, all of it; after tools, what they started
    tool_calls: tuple[str, ...] = ()  # the ids of those that have just finished
    model: str = ""
    model_named: bool | None = None  # after a switch by the user: whether they picked one, and not the default
    waits: Reason | None = None  # from now on, for the user; a turn's end needs none
    waits_for: str = ""  # in words, such as "allow Bash npm install?"
    subagent: str = ""  # its id, if the event is one's
    reads: str = ""  # the file that the tool is about to read
    leaves_session: bool = False  # for another, as a clear does, or because the process ends
    has_silent_plugin: bool = False  # Its bridge may be alive, but has stopped answering.

    @property
    def is_notice(self) -> bool:
        """Tell whether the prompt is the provider's own report of background work."""
        return self.author is Author.BACKGROUND


class ModelChoice(NamedTuple):
    """An empty part is left as it is."""

    model: str = ""
    effort: str = ""

    @property
    def words(self) -> str:
        return " at ".join(filter(None, (self.model.title(), self.effort and f"{self.effort} effort")))


class HookReply(NamedTuple):
    context: str = ""  # for the agent
    refusal: str = ""  # why the tool may not run
    allows: bool = False  # the tool to run without a dialog
    notice: str = ""  # for the user
    ends_turn: bool = False  # whatever other hooks say
    wake_file: str = ""  # to watch from now on
    launch: ModelChoice | None = None  # for the subagent that is about to start
    output: str = ""  # in place of the tool's


class SubagentLaunch(NamedTuple):
    call: str  # the tool call's id
    agent_type: str
    usual_work: str  # the kind of work that its type is for, if it is for one
    task: tuple[str, ...]  # its descriptions, the shortest first
    inherited: ModelChoice
    named: ModelChoice  # by the user, the agent or a definition
    fixed: bool = False  # it runs on its parent's model whatever the call says


class ToolOutput(NamedTuple):
    call: str
    text: str
    usual_limit: int  # characters, beyond which the provider itself would have sent only a preview
    status: str = ""  # how a command ended, in words
    shows_file: bool = False  # which the agent may be about to edit
    was_cut: bool = False  # by the lower limit that set-up installed


class StatusReport(NamedTuple):
    """What the provider hands its status line."""

    root: str
    transcript: str
    session: Session
    readings: list[Reading]
    model: str
    context: int | None
    cwd: str = ""
    other_readings: Sequence[OtherReading] = ()


class Hooks(ABC):
    @abstractmethod
    def event(self, payload: Json, environment: Mapping[str, str], hosted: bool = False) -> HookEvent | None:
        """Read a payload, or raise ValueError. Return None for an event that a host answers itself."""

    @abstractmethod
    def answer(self, event: HookEvent, reply: HookReply) -> Json:
        """Return what the hook prints, or {}."""

    def answer_for_plugin(self, event: HookEvent, reply: HookReply) -> Json:
        """Return the reply as a plugin hands it to the provider. Its notice is shown separately."""
        raise NotImplementedError

    def status_report(self, payload: Json, now: float) -> StatusReport:
        raise NotImplementedError

    # These three are for providers with Ability.HOLD.

    def hold_point(self, event: HookEvent) -> HoldPoint | None:
        """Return where the agent waits, or None unless it waits for this hook before it spends anything more."""
        return None

    def was_scheduled(self, process: AgentProcess, prompt_at: float) -> bool:
        """Tell whether a prompt that passed for typed came from a loop or a schedule.

        This is asked only when it matters.
        """
        return False

    def needs_resume(self, event: HookEvent, seconds_to_reset: float) -> bool:
        """Tell whether nothing would go on, after the reset, with a turn that the plan's limit ended."""
        return False

    # The rest is for providers with Ability.GUARDS.

    def subagent_launch(self, event: HookEvent) -> SubagentLaunch | None:
        """Return the subagent that is about to start, if its model can be known."""
        return None

    def tool_output(self, event: HookEvent) -> ToolOutput | None:
        """Return the tool's output, if it is of a kind that can be replaced."""
        return None

    def failure_cut_at(self, event: HookEvent) -> int:
        """Return the limit at which a failing command's output was cut, or 0."""
        return 0

    def output_folders(self, process: AgentProcess) -> tuple[str, str]:
        """Return where the agent may read files unasked: this session's folder, and a pattern for every session's."""
        raise NotImplementedError
