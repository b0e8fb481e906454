"""The guards' lines on the board. A guard that is off has none.

This runs at every refresh, so it keeps whatever has not changed.
"""

import os
import time
from collections.abc import Callable, Hashable
from contextlib import suppress
from functools import partial
from typing import Any, NamedTuple, TypeVar

from pitboard.board.model import ENDED, AgentView, Board
from pitboard.control.guards import opus_cap, work_kinds
from pitboard.ledger.database import Ledger
from pitboard.ledger.read import activity
from pitboard.ledger.workspace import Workspace
from pitboard.providers.interface import Ability
from pitboard.providers.registry import PROVIDERS
from pitboard.support import text
from pitboard.support.config import Guards, Opus, Routing

_CALLS_WHILE_FRESH = 3  # after these, a switch of model wastes more cache than the advice is worth
_ACT_SECONDS = 1800
_TOP_EFFORTS = ("xhigh", "max")
_Value = TypeVar("_Value")
_SLOW_SECONDS, _REST_PER_SECOND = 0.002, 500  # what is slow to work out may lag, so as to take 0.2% of a core
_kept: dict[Hashable, tuple[object, Any, float]] = {}


class GuardFindings(NamedTuple):
    """Changes only with the session's revision."""

    acts: tuple[tuple[float, str], ...]  # the latest first
    kept_out: str
    advice: str


def findings(ledger: Ledger, guards: Guards, agent: AgentView) -> GuardFindings:
    sessions = (agent.id, *(link.old for link in agent.links[-100:]))
    acts, outputs, tokens = activity.guard_record(ledger, sessions)
    return GuardFindings(
        tuple((at, text.one_line(words)) for at, words in acts),
        f"~{text.tokens(tokens)} tokens kept out of {text.count(outputs, 'long output')}" if outputs else "",
        _after_rotation(guards.routing, agent),
    )


def _after_rotation(routing: Routing, agent: AgentView) -> str:
    if not routing.enabled or not agent.links or not 0 < agent.usage.calls <= _CALLS_WHILE_FRESH:
        return ""
    route = work_kinds.for_handoff(routing, agent.links[-1].handoff)
    if not route or (agent.usage.model and work_kinds.is_a(route.choice.model, agent.usage.model)):
        return ""
    return f"next is {route.work}, which suits {route.choice.words}"


class Crowding(NamedTuple):
    summary: str
    notes: dict[str, str]  # by session


def annotate(workspace: Workspace, board: Board) -> Board:
    if len(_kept) > 1000 + 3 * len(board.agents):
        _kept.clear()
    cap = board.config.guards.opus
    if cap.cap and not workspace.detached:
        version = cap, int(board.now), _changed_at(workspace.home.path(opus_cap.FOLDER))
        crowding = _keep(("places", workspace.home.state), version, lambda: _against_cap(workspace, cap))
    else:
        crowding = Crowding("", {})
    agents = tuple(
        agent._replace(notes=_notes(workspace, board, agent, crowding))
        if PROVIDERS[agent.provider].can(Ability.GUARDS)
        else agent
        for agent in board.agents
    )
    return board._replace(agents=agents, opus=crowding.summary)


def _keep(key: Hashable, version: object, make: Callable[[], _Value], may_lag: bool = False) -> _Value:
    known = _kept.get(key)
    if known is None or (known[0] != version and time.monotonic() >= known[2]):
        began, made = time.thread_time(), make()
        took = time.thread_time() - began
        rest = min(30, took * _REST_PER_SECOND) if may_lag and took > _SLOW_SECONDS else 0
        known = _kept[key] = version, made, time.monotonic() + rest
    value: _Value = known[1]
    return value


def _changed_at(path: str) -> int:
    with suppress(OSError):
        return os.stat(path).st_mtime_ns
    return 0


def _notes(workspace: Workspace, board: Board, agent: AgentView, crowding: Crowding) -> tuple[str, ...]:
    """Return an agent's notes with the most pressing first, since a small pane shows only that."""
    guards, ledger = board.config.guards, workspace.ledger
    version = agent.revision, len(agent.links), guards, ledger
    make = partial(findings, ledger, guards, agent)
    found = _keep(("agent", agent.id, guards.output, ledger), version, make, may_lag=True)
    if agent.state == ENDED:
        return (found.kept_out,) if found.kept_out else ()
    notes = (
        crowding.notes.get(agent.id, ""),
        *(words for at, words in found.acts if board.now - at < _ACT_SECONDS),
        f"{agent.effort} effort on every call: high is enough for most work" if agent.effort in _TOP_EFFORTS else "",
        "guards.output is on, but needs `pitboard setup` again" if _output_lacks_hook(board, agent) else "",
        found.kept_out,
        found.advice,
    )
    return tuple(filter(None, notes))


def _output_lacks_hook(board: Board, agent: AgentView) -> bool:
    if not board.config.guards.output.enabled or not agent.process or agent.process.hosted:
        return False
    root = agent.process.root  # a file that is replaced, as set-up and editors do, changes its folder's time
    return _keep(
        ("output hook", root), _changed_at(root), lambda: PROVIDERS[agent.provider].setup.lacks_output_hook(root)
    )


def _against_cap(workspace: Workspace, opus: Opus) -> Crowding:
    everyone, notes = opus_cap.census(workspace.home), {}
    folders = {slot.workspace for slot in (*everyone.working, *everyone.waiting)}
    groups = [everyone.within(folder) for folder in sorted(folders)]
    for working, waiting in groups:
        count = f"{len(working)} of {opus.cap}"
        lines = [(slot, f"over the Opus cap: {count} at work here") for slot in working if len(working) > opus.cap]
        lines += [
            (slot, f"waiting for an Opus place: {count} at work, number {number} in line")
            for number, slot in enumerate(waiting, 1)
        ]
        for slot, line in lines:
            if entry := PROVIDERS[slot.provider].running_as(slot.root, slot.pid):
                notes[entry.session] = line
    queue = f", {len(everyone.waiting)} waiting" if everyone.waiting else ""
    return Crowding(f"Opus {max((len(group.working) for group in groups), default=0)} of {opus.cap}{queue}", notes)
