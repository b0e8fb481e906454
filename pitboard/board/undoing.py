"""Undoing an agent's last rotation: what that would cost and lose, and setting it off."""

import math
import shlex
import time
from typing import NamedTuple

from pitboard.board.model import AgentView
from pitboard.control import bridge_presence
from pitboard.control.rotation import records, restored, undo
from pitboard.control.rotation.state import Method, Rotation, Undo
from pitboard.ledger import plan_weights
from pitboard.ledger.live import live_usage
from pitboard.ledger.read import activity, queries, rotations
from pitboard.ledger.read.rotations import Link
from pitboard.ledger.workspace import Workspace
from pitboard.parsers.events import UNDO_CAUSE
from pitboard.providers.plugin import PROTOCOL, Audience
from pitboard.providers.registry import PROVIDERS
from pitboard.support import text
from pitboard.support.errors import PitboardError
from pitboard.usage.cache_lifetime import UNSTATED, lifetime_of_write
from pitboard.usage.plan import PlanAccount
from pitboard.usage.weights import DOLLARS

_LISTED_FILES = 5


class UndoPlan(NamedTuple):
    link: Link
    undo: Undo
    root: str
    is_by_plugin: bool  # or else the user has to open the old conversation
    preview: list[str]


def plan(workspace: Workspace, agent: AgentView) -> UndoPlan:
    """Work out the undo of the last rotation that still stands, or raise PitboardError. It changes nothing."""
    standing = rotations.standing(agent.links)
    if not standing:
        raise PitboardError(f"{agent.name} has no rotation to undo.")
    if agent.rotation and agent.rotation.active:
        raise PitboardError(f"{agent.name} is already {agent.rotation.words}.", "Call that off first.")
    link = standing[-1]
    old = queries.session(workspace.ledger, link.old)
    if not old or not old.path or workspace.detached:
        raise PitboardError("The conversation from before that rotation is not on this machine.")
    later = list(dict.fromkeys(each.new for each in agent.links if each.at >= link.at))
    rows = (queries.session(workspace.ledger, session) for session in later)
    asked = Undo(link.at, link.handoff, old.path, link.in_place, tuple(row.path for row in rows if row and row.path))
    bridge = bridge_presence.alive(workspace.home, agent.process.pid) if agent.process else None
    is_by_plugin = bool(bridge and bridge.audience is Audience.PERSON and bridge.protocol == PROTOCOL)
    preview = [
        f"It brings back the conversation as it was at {text.clock(link.at, time.time())}, before the last rotation.",
        _cost(workspace, agent, link),
        _unknown_work(workspace, agent, asked, later),
        _how(agent, is_by_plugin),
    ]
    return UndoPlan(link, asked, old.root, is_by_plugin, preview)


def start(workspace: Workspace, agent: AgentView, planned: UndoPlan) -> tuple[str, str]:
    """Set the undo off. Where the user must finish it, return the session to open and the command that does."""
    provider = PROVIDERS[agent.provider]
    if planned.is_by_plugin and agent.process:
        deadline = time.time() + workspace.config.rotation.expire_minutes * 60
        rotation = Rotation(agent.id, agent.process.pid, UNDO_CAUSE, deadline, Method.IN_PLACE, undo=planned.undo)
        if not records.begin(workspace.home, rotation):
            raise PitboardError(f"{agent.name} is already rotating.")
        return "", ""
    session = planned.link.old
    if provider.live.copies_conversations:
        session = undo.write_copy(workspace.home, provider, planned.root, agent.id, planned.undo)
    else:
        home, config = workspace.home, workspace.config
        usage, _ = live_usage(home.ledger, session, planned.undo.transcript, provider.log, config.rotation)
        restored.note_reopened(home, session, usage.calls if usage else 0)
    command = shlex.join(provider.live.reopen_command(session))
    return session, f"cd {shlex.quote(agent.cwd)} && {command}" if agent.cwd else command


def _cost(workspace: Workspace, agent: AgentView, link: Link) -> str:
    last = rotations.last_call_before(workspace.ledger, link)
    # Where one rotation followed another with no call between, the last call says nothing of what comes back.
    if not last or any(last.at < each.at < link.at for each in rotations.standing(agent.links)):
        return "Its size and cost are unknown."
    sizes = f"Context {text.tokens(agent.usage.context)} → {text.tokens(last.context)}."
    model = agent.usage.model or last.model
    rates = workspace.prices.rates_of(last._replace(model=model))
    if not rates.is_known:
        return sizes
    unit = DOLLARS
    account = PlanAccount(agent.provider, agent.account)
    weights = plan_weights.of_session(workspace.home, workspace.config, account, agent.id, time.time())
    if weights:
        rates = rates.weighed(weights.read.value)
        unit = weights.unit(rates.input)
    is_long = last.write_1h > 0
    later = unit.words(last.context * rates.read)
    if model == last.model and time.time() - last.at < (lifetime_of_write(agent.provider, is_long) or UNSTATED):
        return f"{sizes} Its cache is still warm, and each call pays {later} to read it."
    first = unit.words(last.context * rates.write(is_long))
    return f"{sizes} Its cache is cold, so the next call pays {first} for it, and each later one {later}."


def _unknown_work(workspace: Workspace, agent: AgentView, asked: Undo, sessions: list[str]) -> str:
    calls = sum(len(activity.main_calls(workspace.ledger, session, asked.at, math.inf)) for session in sessions)
    if not calls:
        return "Nothing has been done since."
    work = undo.later_work(PROVIDERS[agent.provider], asked)
    prompts = len({said.at for facts in work for said in facts.dialogue if said.is_prompt and said.at > asked.at})
    words = f"The agent will not know of the {text.count(prompts, 'prompt')} and {text.count(calls, 'call')} since."
    if not (files := undo.changed_files(work, asked.at)):
        return words
    names = [text.one_line(text.short_paths(path, agent.cwd), 60) for path in files[:_LISTED_FILES]]
    if len(files) > _LISTED_FILES:
        names.append(f"{len(files) - _LISTED_FILES} more")
    told = "is told which" if PROVIDERS[agent.provider].live.copies_conversations else "is not told that these"
    return f"{words} Files stay as they are, and it {told} changed: {', '.join(names)}."


def _how(agent: AgentView, is_by_plugin: bool) -> str:
    if is_by_plugin:
        return "It waits for a safe point, and then for your prompt. Your draft, its tasks and background work stay."
    return "Pitboard cannot switch this agent, so it gives you the command. Background work ends with the old process."
