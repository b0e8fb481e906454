"""What a plugin and its bridge say to each other, as JSON lines. Raise providers.plugin.PROTOCOL on a break."""

from enum import StrEnum
from typing import NamedTuple

from pitboard.parsers.base import Json
from pitboard.providers.plugin import KeptMessage


class RequestKind(StrEnum):
    PROMPT = "prompt"  # one is about to enter
    BEFORE_CALL = "before_call"  # a model call is about to be made
    LAUNCH = "launch"  # a subagent is about to start
    TOOL = "tool"  # a subagent's tool has run
    IDLE = "idle"  # a turn has ended, a dialog has closed, or the bridge asked to be asked
    REPLACED = "replaced"  # an order to replace the history was tried
    GUARDS = "guards"  # which are on?
    FAILED = "failed"  # a command has, with a long output
    HOOK = "hook"  # an event for which a command of ours is installed
    HINT = "hint"  # what should the line above the prompt say?
    END = "end"
    # The rest get no answer.
    STATE = "state"
    MEASURE = "measure"
    TELEMETRY = "telemetry"  # the figures of a call
    ANSWERED = "answered"  # a call has returned


class ComingCall(NamedTuple):
    thread: str  # a subagent's id, or ""
    begins_turn: bool
    model: str
    prompted: bool  # it may carry a prompt that no call has been given


class ToolUse(NamedTuple):
    thread: str
    id: str


class RecentMessage(NamedTuple):
    from_agent: bool
    text: str
    tools: tuple[str, ...] = ()  # each call with its result


class Recent(NamedTuple):
    """The end of the conversation."""

    messages: tuple[RecentMessage, ...]
    cut_short: bool  # its last turn was
    warm: bool  # its cache is
    last_message: str = ""  # its id, where the provider gives one


class Fork(NamedTuple):
    text: str
    failure: str


class Request(NamedTuple):
    kind: RequestKind
    session: str
    revision: int = 0  # changes whenever the conversation does
    replaced: int = 0  # the revision that was last replaced
    id: int = 0  # 0 if it wants no answer
    running: bool = False  # a turn of the main thread
    submitting: bool = False  # a prompt whose turn has yet to start
    dialog: bool = False
    forking: bool = False
    replacing: bool = False
    again: bool = False  # it has carried out an order, and asks once more
    call: ComingCall | None = None
    tool: ToolUse | None = None
    recent: Recent | None = None
    fork: Fork | None = None
    choice: str | None = None  # the answer to a question; "" if it was dismissed, or nobody could be asked
    was_shown: bool = False  # the question, to someone who then answered or dismissed it
    box_is_empty: bool = False  # the prompt box, so that a prompt can go back into it
    refusal: str = ""  # the provider's reason for not replacing the history
    expires_at: float = 0  # of a HOOK: from then on its command handles it
    command: str = ""  # the name under which the plugin offers a rotation


class Do(StrEnum):
    GO = "go"
    DROP = "drop"  # the prompt, saying `text`
    REPLACE = "replace"
    DIGEST = "digest"  # give the agent `text` as the failing command's error
    ANSWER = "answer"  # the hook has been handled, with `hook_result`
    # After one of these, the plugin asks again.
    WAIT = "wait"
    READ = "read"
    FORK = "fork"  # with `text` as the prompt
    ASK = "ask"  # the person, with `text` and `options`, for `seconds` at most unless that is 0


class GuardsInForce(NamedTuple):
    deferred_tools: tuple[str, ...]
    output_limit: int  # in characters; 0 if output is not bounded


class Order(NamedTuple):
    do: Do = Do.GO
    text: str = ""
    options: tuple[str, ...] = ()
    seconds: float = 0
    status: str = ""  # a line that stays under the prompt box
    notice: str = ""  # a line in the conversation, which the model does not see
    route: dict[str, str] | None = None  # the model and the effort, for this call alone
    wants_meters: bool = False  # the plan's, as soon as this call has returned
    guards: GuardsInForce | None = None
    hook_result: Json | None = None
    # For REPLACE. The plugin alone knows at the last moment whether the agent is idle, or was stopped in a task or at
    # a prompt, so it gets the words for each. It then needs nothing more from a bridge that may die.
    revision: int = 0
    dialogue: tuple[KeptMessage, ...] = ()
    lead_ins: dict[str, str] | None = None  # one of which goes before the handoff, which is in `text`
    nudges: dict[str, str] | None = None
    load: str = ""  # for an undo: the session to switch to, after which `text` is shown
