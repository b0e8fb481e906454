"""Every action that would pay for this user, the best first."""

from collections.abc import Iterator

from pitboard.advice import context, models
from pitboard.advice.action import Action
from pitboard.advice.history import Shortenings, shorter_history
from pitboard.advice.situation import Situation
from pitboard.providers.interface import Ability
from pitboard.reports.replay.outcomes import WORTH_IT

MOST_SHOWN = 3
_FOR_EACH_TOOL = (
    models.cheaper_default,
    models.lower_effort,
    models.normal_speed,
    models.routed_subagents,
    context.long_cache,
    context.deferred_tools,
    context.bounded_output,
)


def actions_for(situation: Situation, ways: Shortenings, limits_hit: int) -> list[Action]:
    """Return the actions that save enough, with the best one of each id. Each saving stands alone, and they overlap."""
    if not situation.found.cost:
        return []
    worthwhile = [action for action in _candidates(situation, ways) if (action.saves or 0) >= WORTH_IT]
    best: dict[str, Action] = {}
    for action in sorted(worthwhile, key=lambda action: -(action.saves or 0)):
        best.setdefault(action.id, action)
    ranked = list(best.values())
    if limits_hit and (pacing := _pacing(situation)):
        # It saves nothing, but someone who runs into the limit should always hear of it.
        ranked.insert(MOST_SHOWN - 1, pacing)
    return ranked


def _candidates(situation: Situation, ways: Shortenings) -> Iterator[Action]:
    yield from shorter_history(situation, ways)
    yield from context.without_unused(situation)
    for tool in situation.tools:
        for find in _FOR_EACH_TOOL:
            yield from find(situation, tool)


def _pacing(situation: Situation) -> Action | None:
    workspace = situation.workspace
    tool = next((tool for tool in situation.tools if tool.provider.can(Ability.HOLD)), None)
    if workspace.config.plan.pace or not tool:
        return None
    return Action(
        id="pace",
        text="Pace the agents, so that the plan lasts until it resets",
        trade="Agents wait between calls while the plan is short. It spreads the use, and saves none.",
        saves=None,
        settings={workspace.home.config_file: {"plan": {"pace": True}}},
        notes=("The monitor and running agents follow it at once.", *tool.set_up_notes),
    )
