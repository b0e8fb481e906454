"""The action that shortens each call's history: rotation, or the provider's own compaction."""

from collections.abc import Iterator
from typing import NamedTuple

from pitboard.advice.action import Action, nested
from pitboard.advice.situation import Situation, Tool, tools_in
from pitboard.ledger.read.queries import Scope
from pitboard.ledger.workspace import Workspace
from pitboard.providers.interface import Ability
from pitboard.reports.replay.outcomes import WORTH_IT, Replay, replay
from pitboard.reports.replay.policies import compaction_at
from pitboard.reports.threads import Coverage
from pitboard.support.text import tokens

_AS_GOOD = 0.95  # of what rotation saves


class Shortening(NamedTuple):
    action: Action | None = None  # with no saving yet
    part: float = 0  # that it saves, of the use of the tools that can be rotated


class Shortenings(NamedTuple):
    rotation: Shortening = Shortening()
    compaction: Shortening = Shortening()


def rotation_action(found: Replay, config_file: str, saves: float, notes: tuple[str, ...] = ()) -> Action:
    """Return the action that applies the policy which replay recommends."""
    moves = found.moves()
    if "budget.action" in moves:
        text = "Rotate long conversations automatically"
    elif list(moves) == ["rotation.on_cold_return"]:
        text = "Rotate before a prompt to a cold cache, without asking"
    else:
        text = "Move the budgets at which conversations are rotated"
    return Action(
        id="rotate",
        text=text,
        trade="Tool results are dropped, so files get read again. A rotation can be undone.",
        saves=saves,
        settings={config_file: nested({key: new for key, (_, new) in moves.items()})},
        notes=("The monitor and running agents follow it at once.", *notes),
    )


def _rotating(tools: list[Tool]) -> list[Tool]:
    return [tool for tool in tools if tool.provider.can(Ability.ROTATE)]


def shortenings(workspace: Workspace, scope: Scope) -> Shortenings:
    """Replay the period, and return the ways that would have saved something."""
    every_tool, _ = tools_in(workspace, Coverage(workspace, scope))
    tools = _rotating(every_tool)
    if not tools:
        return Shortenings()
    sessions = tuple(row.id for tool in tools for row in tool.sessions)
    found = replay(workspace, scope._replace(sessions=sessions), [], only_choices=True)
    trial = found.trial
    compacting = next((tool for tool in tools if tool.provider.auto_compaction), None)
    present = trial.use(found.current)
    if compacting and (window := compacting.levers.compaction_window()):
        present = min(present, trial.use(trial.of(compaction_at(window))))

    def saves(use: float) -> float:
        return (present - use) / (trial.use(trial.shipped) or 1)

    rotation = compaction = Shortening()
    if found.recommended:
        action = rotation_action(found, workspace.home.config_file, 0, tools[0].set_up_notes)
        rotation = Shortening(action, saves(trial.use(found.best)))
    rival = found.rival
    # Dollars are only a guess at what someone with no plan readings pays with, so a plan must not suffer either.
    if compacting and rival and rival.policy.window and rival.on_plan.weight <= trial.shipped.on_plan.weight:
        compaction = Shortening(_compaction_action(compacting, rival.policy.window), saves(trial.use(rival)))
    return Shortenings(rotation, compaction)


def _compaction_action(tool: Tool, window: int) -> Action | None:
    setting = tool.levers.compaction(window)
    if not setting:
        return None
    return Action(
        id="compact",
        text=f"Have {tool.provider.label} compact in a window of {tokens(window)} tokens",
        trade="A summary replaces the conversation sooner, your own words included.",
        saves=0,
        settings={tool.levers.file: setting},
        notes=("On this history it saves as much as rotation. `pitboard replay` has both.",),
    )


def shorter_history(situation: Situation, ways: Shortenings) -> Iterator[Action]:
    """Yield the provider's own compaction where that does as well as rotation, and otherwise rotation."""
    found = situation.found
    sessions = {row.id for tool in _rotating(situation.tools) for row in tool.sessions}
    share = found.share(sum(spend.cost.total for row, spend in found.covered.sessions if row.id in sessions))
    best = ways.rotation
    if ways.compaction.action and share * ways.compaction.part >= max(WORTH_IT, _AS_GOOD * share * best.part):
        best = ways.compaction
    if best.action:
        yield best.action._replace(saves=share * best.part)
