"""Actions on what each call carries besides its history: the fixed start and long outputs."""

import os
from collections.abc import Iterator

from pitboard.advice import edits
from pitboard.advice.action import Action
from pitboard.advice.situation import Situation, Tool
from pitboard.control.guards.output import digest_room
from pitboard.ledger.read.analysis import start_token_costs, uses_in
from pitboard.ledger.read.queries import Scope
from pitboard.providers.interface import Ability
from pitboard.providers.loaded import LoadedKind
from pitboard.reports import unused
from pitboard.reports.replay.outcomes import WORTH_IT
from pitboard.support.errors import PitboardError
from pitboard.support.text import CHARACTERS_PER_TOKEN, count, tokens

_SMALLEST_PROJECT_SHARE = 0.002  # A project that would save less is not worth a file of settings.
_LOGS_FOR_TOOLS = 20


def long_cache(situation: Situation, tool: Tool) -> Iterator[Action]:
    found, setting = situation.found, tool.levers.long_cache()
    if setting and situation.workspace.config.budget.action != "rotate":
        by_key = [row.id for row in tool.sessions if row.id in found.paid_by_key]
        yield Action(
            id="cache",
            text="Keep the prompt cache for an hour, in place of five minutes",
            trade="Each write costs more. It pays through your pauses, and adds nothing to rotation.",
            saves=found.share(sum(found.habits.long_cache_gains.get(session, 0) for session in by_key)),
            settings={tool.levers.file: setting},
        )


def without_unused(situation: Situation) -> Iterator[Action]:
    found = situation.found
    settings = {}
    names = set()
    saving = 0.0
    for project in found.unused:
        if not os.path.isdir(project.folder):
            continue
        # Switching the memory off would also stop the agent from writing to it, which no log can speak for.
        items = [item for item in project.items if item.loaded.kind is not LoadedKind.MEMORY]
        items = [item for item in items if _is_still_on(project.settings_file, item)]
        cost = sum(item.cost_in_period for item in items)
        if found.share(cost) >= _SMALLEST_PROJECT_SHARE:
            settings[project.settings_file] = unused.setting_for(items)
            names |= {(item.loaded.kind, item.loaded.name) for item in items}
            saving += cost
    kinds = [kind for kind, _ in names]
    listing = ", ".join(count(kinds.count(kind), kind.label) for kind in LoadedKind if kind in kinds)
    yield Action(
        id="unused",
        text=f"Switch off what you never use: {listing}",
        trade=f"Agents in {count(len(settings), 'project')} no longer see them. A skill keeps its slash command.",
        saves=found.share(saving),
        settings=settings,
        notes=(f"None was used in its project in {unused.DAYS} days. It holds for sessions that start from now on.",),
    )


def _is_still_on(settings_file: str, item: unused.UnusedItem) -> bool:
    try:
        _, receipt = edits.plan(settings_file, item.loaded.setting)
    except PitboardError:
        return False  # No action may touch a file that cannot be read.
    return bool(receipt.values)


def deferred_tools(situation: Situation, tool: Tool) -> Iterator[Action]:
    workspace, found = situation.workspace, situation.found
    logs = [row.path for row in tool.sessions if row.path][:_LOGS_FOR_TOOLS]
    sizes = next(filter(None, map(tool.levers.deferrable_tools, logs)), {})
    if not sizes:
        return
    month = Scope((found.covered.last or 0) - unused.DAYS * 86_400, provider=tool.provider.name)
    used = uses_in(workspace.ledger, month).tools
    idle = sorted(sizes.keys() - used - set(workspace.config.guards.tools.deferred))
    calls = 0
    cost_of_a_token = 0.0
    for row in tool.sessions:
        runs = found.habits.runs.get(row.id)
        prices = runs[0].prices if runs else workspace.prices
        for _, part in start_token_costs(workspace.ledger, prices, situation.scope._replace(sessions=(row.id,))):
            calls += part.calls
            cost_of_a_token += part.dollars_a_token
    if calls < unused.FEWEST_CALLS:
        return
    size = sum(sizes[name] for name in idle) / CHARACTERS_PER_TOKEN
    notes = ["It holds for sessions that start from now on."]
    if not tool.levers.can_defer_tools():
        notes.append("It takes effect only with the present plugin. `pitboard doctor` says what is missing.")
    yield Action(
        id="defer",
        text=f"Defer {count(len(idle), 'built-in tool')} that you never call, ~{tokens(size)} tokens of every call",
        trade="The agent has to look one up first, and may think of it less often.",
        saves=found.share(size * cost_of_a_token),
        settings={workspace.home.config_file: {"guards": {"tools": {"deferred": idle}}}},
        notes=tuple(notes),
    )


def bounded_output(situation: Situation, tool: Tool) -> Iterator[Action]:
    workspace, found = situation.workspace, situation.found
    output = workspace.config.guards.output
    if output.enabled or not tool.provider.can(Ability.GUARDS):
        return
    long_ones = [each for row in tool.sessions for each in found.habits.long_outputs.get(row.id, ())]
    kept = digest_room(output.limit_chars)
    saves = found.share(sum(each.cost * (1 - kept / each.characters) for each in long_ones))
    if saves < WORTH_IT:  # Working out the hooks runs the provider, to ask its version.
        return
    yield Action(
        id="output",
        text=f"Give agents a digest of each output over {output.limit_chars:,} characters; you had {len(long_ones):,}",
        trade="The agent must search a log for the rest. Outputs that show a file stay whole, and save nothing.",
        saves=saves,
        settings={
            workspace.home.config_file: {"guards": {"output": {"enabled": True}}},
            tool.levers.file: tool.levers.output_hooks(),
        },
        notes=tool.set_up_notes,
    )
