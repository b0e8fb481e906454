"""The Opus cap: who works on Opus in each workspace, and what becomes of one agent too many.

No file has to be removed for its slot to come free. A holder counts only while its provider's own records agree.
"""

import os
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from enum import Enum, StrEnum, auto
from typing import NamedTuple

from pitboard.providers.hooks import AgentProcess, HookEvent, HookKind, StartCause, SubagentLaunch
from pitboard.providers.interface import RunState
from pitboard.providers.registry import DEFAULT, PROVIDERS
from pitboard.support.home import Home
from pitboard.support.processes import pid_exists
from pitboard.support.state_files import StateFiles

FALLBACK = "sonnet"
_RECORDS_LAG_SECONDS = 5  # A provider's records trail the moment that they are about by less than this.
_LONGEST_LAUNCH_SECONDS = 600  # The user's own hooks get this long, if the hook that ends a launch never runs.
_LOCK_SECONDS = 12  # a little less than a hook may take
_LONGEST_PATH = 4096


class SlotState(StrEnum):
    WORKING = "working"
    RESTING = "resting"
    WAITING = "waiting"


class _Holder(Enum):
    BUSY = auto()
    IDLE = auto()
    GONE = auto()


class Slot(NamedTuple):
    pid: int
    root: str  # the provider's home folder
    workspace: str
    state: SlotState
    since: float
    model: str = ""
    hosted: bool = False  # the bounded client says when it works, because a rotation leaves it idle for a moment
    launch: str = ""  # for a subagent, the tool call that starts it
    transcript: str = ""  # for a subagent, its parent's
    is_launching: bool = False  # that tool call has not finished, so the subagent may have no records yet
    provider: str = DEFAULT.name

    @property
    def key(self) -> str:
        return f"{self.pid}-{self.launch}" if self.launch else str(self.pid)

    @property
    def wants_opus(self) -> bool:
        return self.state is not SlotState.RESTING and "opus" in self.model.lower()


class Census(NamedTuple):
    working: list[Slot]
    waiting: list[Slot]  # the one that has waited longest first

    def within(self, workspace: str) -> "Census":
        working = [slot for slot in self.working if slot.workspace == workspace]
        waiting = [slot for slot in self.waiting if slot.workspace == workspace]
        return Census(working, waiting)

    def has_room(self, cap: int, slot: Slot) -> bool:
        """Return whether the slot fits under the cap. Those who have waited longer come first."""
        ahead = [other for other in self.waiting if other.since < slot.since]
        others = [other for other in self.working + ahead if other.key != slot.key]
        return len(others) < cap


_STATE_AFTER = {
    HookKind.SESSION_START: SlotState.RESTING,
    HookKind.PROMPT: SlotState.WORKING,
    HookKind.BEFORE_TOOL: SlotState.WORKING,
    HookKind.TURN_END: SlotState.RESTING,
    HookKind.MODEL_SWITCH: SlotState.RESTING,
}
_FILES = StateFiles("places", Slot)
FOLDER = _FILES.folder


def workspace_of(cwd: str) -> str:
    """Return the folder that a repository shares with its worktrees, or else `cwd` itself."""
    start = os.path.realpath(cwd)
    folder = start
    while not os.path.exists(os.path.join(folder, ".git")):
        parent = os.path.dirname(folder)
        if parent == folder:
            return start
        folder = parent
    git = os.path.join(folder, ".git")
    # In a worktree, .git is a file that points to a folder, which in turn names the shared one.
    with suppress(OSError, ValueError):
        with open(git, encoding="utf-8") as pointer:
            git = os.path.join(folder, pointer.readline(_LONGEST_PATH).removeprefix("gitdir:").strip())
        with open(os.path.join(git, "commondir"), encoding="utf-8") as pointer:
            git = os.path.join(git, pointer.readline(_LONGEST_PATH).strip())
    return os.path.realpath(git).removesuffix("/.git")


def load(home: Home, pid: int) -> Slot | None:
    return _FILES.load(home, pid)


def save(home: Home, slot: Slot) -> None:
    _FILES.save(home, slot.key, slot)


def give_up(home: Home, pid: int) -> None:
    _FILES.remove(home, pid)


def note_launches_over(home: Home, pid: int, calls: Iterable[str]) -> None:
    """Record that those tool calls have ended.

    A launch that was refused leaves no records, so its slot comes free a moment from now.
    """
    for call in filter(None, calls):
        if slot := _FILES.load(home, f"{pid}-{call}"):
            save(home, slot._replace(is_launching=False, since=time.time()))


@contextmanager
def deciding(home: Home, workspace: str) -> Iterator[Census]:
    """Yield the workspace's census. Nobody else takes a slot until the block ends."""
    with _FILES.lock(home, patience=_LOCK_SECONDS):
        yield census(home, tidy=True).within(workspace)


def census(home: Home, tidy: bool = False) -> Census:
    """Return who works on Opus and who waits for it. With `tidy`, also remove the slots whose holders have gone."""
    found = Census([], [])
    for slot in _FILES.every(home):
        if slot.provider not in PROVIDERS or not (tidy or slot.wants_opus):
            continue
        holder = _holder_state(slot)
        if holder is _Holder.GONE and tidy:
            _FILES.remove(home, slot.key)
        if holder is not _Holder.BUSY or not slot.wants_opus:
            continue
        if slot.state is SlotState.WAITING:
            found.waiting.append(slot)
        else:
            found.working.append(slot)
    found.waiting.sort(key=lambda slot: slot.since)
    return found


def _holder_state(slot: Slot) -> _Holder:
    """Return what the provider's own records say of the slot's holder."""
    provider = PROVIDERS[slot.provider]
    age = abs(time.time() - slot.since)
    is_young = age < _RECORDS_LAG_SECONDS
    entry = provider.running_as(slot.root, slot.pid)
    # A registry file is briefly unreadable while it is rewritten, so a missing entry proves nothing.
    is_running = entry.process.is_running() if entry else pid_exists(slot.pid)
    if not is_running:
        return _Holder.GONE
    is_busy = is_young or slot.hosted or not entry or entry.state in (RunState.WORKING, RunState.WAITING)
    if not slot.launch:
        return _Holder.BUSY if is_busy else _Holder.IDLE
    # Until a subagent has its records, slow hooks or the user's permission may be holding up its launch.
    in_dialog = entry is not None and entry.state is RunState.WAITING
    may_be_starting = is_young or in_dialog or (slot.is_launching and age < _LONGEST_LAUNCH_SECONDS)
    runs = (run.running for run in provider.live.subagents(slot.transcript) if run.call == slot.launch)
    return _Holder.BUSY if is_busy and next(runs, may_be_starting) else _Holder.GONE


def session_slot(before: Slot | None, event: HookEvent, workspace: str, now: float) -> Slot | None:
    """Return the session's slot after this event, or None if it stays as it is."""
    if event.start is StartCause.STARTUP:
        before = None
    model = event.model
    if before and not model:  # A prompt names no model, so a resting slot remembers it.
        model = before.model
    keeps_state = event.kind is HookKind.MODEL_SWITCH or event.start is StartCause.COMPACTION
    state = before.state if before and keeps_state else _STATE_AFTER[event.kind]
    if before and event.kind is HookKind.BEFORE_TOOL and (before.state, before.model) == (state, model):
        return None
    process = event.process
    return Slot(process.pid, process.root, workspace, state, now, model, provider=process.provider)


def follow_session(home: Home, cap: int, event: HookEvent) -> str:
    """Keep the session's slot up to date. Return a warning for the user, or "" if there is none."""
    process = event.process
    if event.kind is HookKind.AFTER_TOOLS:
        note_launches_over(home, process.pid, event.tool_calls)
    if process.hosted or event.in_subagent:
        return ""  # The bounded client and a subagent's launch take their own slots.
    if event.kind is HookKind.SESSION_END:
        give_up(home, process.pid)
    if event.kind not in _STATE_AFTER:
        return ""
    workspace = workspace_of(process.cwd)
    slot = session_slot(load(home, process.pid), event, workspace, time.time())
    if not slot:
        return ""
    if not slot.wants_opus:
        save(home, slot)
        return ""
    with deciding(home, workspace) as census:
        save(home, slot)
    others = sum(other.key != slot.key for other in census.working)
    if others < cap:
        return ""
    return f"Pitboard: this makes {others + 1} Opus agents at work here, over your cap of {cap}. /model switches."


def admit_subagent(home: Home, cap: int, process: AgentProcess, launch: SubagentLaunch, model: str) -> bool:
    """Return whether the subagent may run on that model, and if so take its slot.

    It never waits: the slot that it lacks may be its own parent's.
    """
    workspace = workspace_of(process.cwd)
    slot = Slot(process.pid, process.root, workspace, SlotState.WORKING, time.time(), model, provider=process.provider)
    if not process.pid or not launch.call or not slot.wants_opus:
        return True
    slot = slot._replace(launch=launch.call, transcript=process.transcript, is_launching=True)
    with deciding(home, workspace) as census:
        admitted = launch.fixed or census.has_room(cap, slot)
        if admitted:
            save(home, slot)
    return admitted
