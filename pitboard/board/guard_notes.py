"""The guards' lines on the board. This runs at every refresh, so it keeps whatever has not changed."""

import os
import time
from collections import Counter
from collections.abc import Callable, Hashable
from contextlib import suppress
from functools import partial
from typing import Any, NamedTuple, TypeVar

from pitboard.board import guard_advice
from pitboard.board.model import ENDED, WORKING, AgentView, Board
from pitboard.control.guards import opus_slots
from pitboard.control.guards.work_kinds import is_a
from pitboard.ledger.workspace import Workspace
from pitboard.providers.interface import Ability
from pitboard.providers.registry import PROVIDERS
from pitboard.support.config import Opus

_ACT_SECONDS = 1800
_CROWD = 3  # Opus agents in one workspace that earn advice while there is no cap
_TOP_EFFORTS = ("xhigh", "max")
_Value = TypeVar("_Value")
_SLOW_SECONDS, _REST_PER_SECOND = 0.002, 500  # what is slow to work out may lag, so as to take 0.2% of a core
_kept: dict[Hashable, tuple[object, Any, float]] = {}


class Crowding(NamedTuple):
    summary: str
    notes: dict[str, str]  # by session


def annotate(workspace: Workspace, board: Board) -> Board:
    if len(_kept) > 1000 + 3 * len(board.agents):
        _kept.clear()
    cap = board.config.guards.opus
    if cap.cap and not workspace.detached:
        version = cap, int(board.now), _changed_at(workspace.home.path(opus_slots.FOLDER))
        crowding = _keep(("places", workspace.home.state), version, lambda: _against_cap(workspace, cap))
    else:
        crowding = _without_cap(board)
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
    """The most pressing first: a small pane shows only that."""
    guards, ledger = board.config.guards, workspace.ledger
    version = agent.revision, len(agent.links), guards, ledger
    make = partial(guard_advice.findings, ledger, guards, agent)
    found = _keep(("agent", agent.id, guards.output, ledger), version, make, may_lag=True)
    if agent.state == ENDED:
        return (found.kept_out,) if found.kept_out else ()
    notes = (
        crowding.notes.get(agent.id, ""),
        *(words for at, words in found.acts if board.now - at < _ACT_SECONDS),
        f"{agent.effort} effort on every call: high is enough for most work" if agent.effort in _TOP_EFFORTS else "",
        "guards.output is on, but needs `pitboard setup` again" if _output_lacks_hook(board, agent) else "",
        found.kept_out,
        *found.advice,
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
    everyone, notes = opus_slots.census(workspace.home), {}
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


def _without_cap(board: Board) -> Crowding:
    def folder(agent: AgentView) -> str:
        return _keep(("workspace", agent.cwd), None, lambda: opus_slots.workspace_of(agent.cwd))

    busy = {a.id: folder(a) for a in board.agents if a.state == WORKING and a.cwd and is_a("opus", a.usage.model)}
    counts = Counter(busy.values())
    notes = {
        session: f"{counts[where]} Opus agents at work here: see guards.opus"
        for session, where in busy.items()
        if counts[where] >= _CROWD
    }
    return Crowding(f"Opus {max(counts.values())}, no cap" if notes else "", notes)
